"""Runs a plain C function with OpenMP loops on whichever of one core, all cores or the GPU answers first."""

from hotloop._errors import CheckError, Error, RouteError, SourceError
from hotloop._kernel import Kernel, Options, Parameter, load, load_source
from hotloop._native import VERSION

__all__ = ["CheckError", "Error", "Kernel", "Options", "Parameter", "RouteError", "SourceError", "load", "load_source"]
__version__ = VERSION
