"""The public form of a kernel."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from hotloop import _command, _values
from hotloop._native import Handle, with_direct_calls

AnyPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """As hl_options."""

    function: str | None
    route: str
    device: str | int | None
    preprocessor: Iterable[str]
    link: Iterable[AnyPath]
    threads: int
    max_cores: int
    staging_bytes: int
    local_bytes: int
    deadline_seconds: float
    no_checks: bool
    no_fma: bool
    no_resident: bool
    p99: bool
    remeasure: bool
    recompile: bool
    reference: bool


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    rank: int
    direction: Literal["unused", "in", "out", "inout"]
    bound: bool
    may_be_written: bool  # also by a call with NULL or overlapping arrays


@with_direct_calls
class Kernel(Handle):
    """A C function. Call it with arguments by name; it returns the arrays that it writes, and then its value."""

    _file: str
    _options: dict[str, Any]

    @property
    def name(self) -> str:
        return self._describe()[0]

    @property
    def fallback(self) -> str | None:
        """Why it runs on the CPU from the original file, if it does."""
        reason = self._describe()[1]
        return reason.decode(errors="replace") if reason else None

    @property
    def route(self) -> str:
        """The one that the last call took; "auto" before the first."""
        return self._describe()[2]

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The function's, and then the globals that it uses."""
        known: dict[str, Parameter] = {}
        for fields in self._describe()[3]:
            known.setdefault(fields[0], Parameter(*fields))
        return known

    @property
    def state(self) -> dict[str, Any]:
        """Copies of what is bound and written. bind(**state) goes back to this point."""
        if self.fallback:
            self._save()  # which refuses if globals that are out of reach have changed
        state, names = {}, set()
        for name, _, _, _, bound, may_be_written in self._describe()[3]:
            if bound and may_be_written:
                if name in names:
                    raise ValueError(f"several variables are called '{name}'; keep the state with clone() or a pickle")
                state[name] = self.read(name)
            names.add(name)
        return state

    def prepare(
        self,
        sample: Mapping[str, Any],
        *,
        largest: Mapping[str, int] | None = None,
        rate_hz: float = 0,
        seconds: float = 0,
        one_size: bool = False,
    ) -> None:
        """Compiles and picks the route now, and not in the first call. Neither the sample nor the state is written."""
        self._prepare(dict(sample), dict(largest or {}), rate_hz, seconds, one_size)

    def explain(self, /, *options: str, **arguments: Any) -> str:
        """What `hotloop explain` prints for this call, given these options of the command."""
        return self._report("explain", options, arguments)

    def bench(self, /, *options: str, **arguments: Any) -> dict[str, Any]:
        """The object that `hotloop bench --json` prints for this call, given these options of the command."""
        return dict(json.loads(self._report("bench", ("--json", *options), arguments)))

    def _report(self, command: str, options: tuple[str, ...], arguments: dict[str, Any]) -> str:
        known = self.parameters
        for name in arguments.keys() - known:
            _values.refuse_name(self.name, name, list(known))
        arrays = {name: as_saved(known[name], value) for name, value in arguments.items()}
        names_route = any(option.startswith("--route") for option in options)
        own = _command.spell_options(self._options | ({"route": None} if names_route else {}))
        self.rest()
        return _command.report(command, self._file, self._save(), [*own, *options], arrays)

    def clone(self) -> Self:
        """Shares code and weights, starts with a copy of the state, and can be called at the same time."""
        clone = self._clone()
        clone._file, clone._options = self._file, self._options
        return clone

    def __reduce__(self) -> tuple[Callable[..., "Kernel"], tuple[Any, ...]]:
        return unpickle, (self._file, self._save(), self._options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<hotloop.Kernel from {self._file}>"


def as_saved(parameter: Parameter, value: Any) -> NDArray[Any] | None:
    if parameter.rank:
        return None if value is None else _values.as_array(parameter.name, value, parameter.dtype, is_written=False)
    if parameter.dtype.kind in "cV":
        return _values.as_element(parameter.name, value, parameter.dtype)
    return np.array(_values.as_number(parameter.name, value))


def words(option: str, given: Iterable[AnyPath]) -> list[str]:
    if isinstance(given, str | os.PathLike):
        raise TypeError(f"{option} needs a list")
    return [os.fspath(word) for word in given]


def anchored(word: str) -> bytes:
    """With any path made absolute, so that it means the same after a pickle or a change of folder."""
    flag = word[:2] if word.startswith("-") else ""
    return os.fsencode(flag + os.path.abspath(word[len(flag) :]) if flag in ("", "-I", "-L") else word)


def open_kernel(file: str, contents: dict[str, bytes], bind: Mapping[str, Any], options: Mapping[str, Any]) -> Kernel:
    if isinstance(options.get("device"), int):
        options = {**options, "device": str(options["device"])}
    lists = {name: tuple(map(anchored, words(name, options.get(name, ())))) for name in ("link", "preprocessor")}
    kernel = Kernel(os.fsencode(file), **contents, **{**options, **lists})
    # Once the file has been read, the preprocessor's options matter only to the files that are linked.
    kept = {name: list(map(os.fsdecode, each)) if lists["link"] else [] for name, each in lists.items()}
    kernel._file, kernel._options = file, {**options, **kept}
    if bind:
        kernel.bind(**bind)
    return kernel


def unpickle(file: str, bundle: bytes, options: Mapping[str, Any]) -> Kernel:
    return open_kernel(file, {"bundle": bundle}, {}, options)


def load(path: AnyPath, /, *, bind: Mapping[str, Any] | None = None, **options: Unpack[Options]) -> Kernel:
    """Opens a C file or a bundle."""
    os.stat(path)  # for the usual OSError
    return open_kernel(os.fsdecode(path), {}, bind or {}, options)


def load_source(
    source: str, /, *, name: str = "source.c", bind: Mapping[str, Any] | None = None, **options: Unpack[Options]
) -> Kernel:
    """Opens the text of a C file. `name` stands for the file in messages."""
    return open_kernel(name, {"source": source.encode()}, bind or {}, options)
