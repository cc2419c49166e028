"""Failures that no built-in exception describes."""


class Error(RuntimeError):
    """The system, a compiler or the GPU failed; and the base of the others."""


class SourceError(Error):
    """The source file or the bundle cannot be used."""


class RouteError(Error):
    """A forced route does not apply here."""


class CheckError(Error):
    """The kernel failed a check while it ran, so its results and state may be partly written."""
