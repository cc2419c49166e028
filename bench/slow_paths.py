"""What a program does now and then, and the best way to do the same without Hotloop."""

import ctypes as c
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import numpy as np
from command import Command
from methods import BenchParam, BenchRoute, Method, OpenMP, Route, Timed, as_argument
from python_methods import time_from_python
from timing import ONCE, Caller, CallFailed, timer


@contextmanager
def empty_cache() -> Iterator[None]:
    """For this process, and those that it starts."""
    usual = os.environ.copy()
    with tempfile.TemporaryDirectory(prefix="hotloop-cache-") as os.environ["HOTLOOP_CACHE"]:
        try:
            yield
        finally:
            del os.environ["HOTLOOP_CACHE"]
            os.environ.update(usual)


def repeat(caller: Caller, set_up: Callable[[], tuple[float, str]]) -> Timed:
    """For what happens before the first call. `set_up` gives its seconds, and makes one call to check the result."""
    end, caller.pace = perf_counter() + caller.pace.seconds, ONCE
    turns = [set_up()]
    while perf_counter() < end:
        turns.append(set_up())
    return Timed(np.array([seconds * 1e6 for seconds, _ in turns]), turns[-1][1])


@dataclass(frozen=True)
class Opening(Route):
    """Open, bind and prepare, in a process that may have started the GPU's driver."""

    cold: bool = False

    def time(self, caller: Caller) -> Timed:
        def set_up() -> tuple[float, str]:
            with empty_cache() if self.cold else nullcontext():
                start = perf_counter()
                with self.opened(caller) as route:
                    seconds = perf_counter() - start
                    self.time_calls(caller, route)
                    return seconds, route.taken.decode()

        return repeat(caller, set_up)


@dataclass(frozen=True)
class Loading(OpenMP):
    """dlopen of a library that cc has made, or else both."""

    compiles: bool = False

    def time(self, caller: Caller) -> Timed:
        def set_up() -> tuple[float, str]:
            # The loader knows a library by its path.
            fresh = replace(self.workload, folder=Path(tempfile.mkdtemp(dir=self.workload.folder)))
            if not self.compiles:
                fresh.library(self.library).write_bytes(self.workload.library(self.library).read_bytes())
            start = perf_counter()
            if self.compiles:
                fresh.compile(self.library)
            c.CDLL(str(fresh.library(self.library)))
            seconds = perf_counter() - start
            OpenMP.time(replace(self, workload=fresh), caller)
            return seconds, ""

        os.environ["OMP_PROC_BIND"] = "true"
        return repeat(caller, set_up)


@dataclass(frozen=True)
class Moving(Route):
    """Binds an array that the workload passes on each call.

    Weights are bound again before each call, and the two are timed together, since the copy may wait for the call.
    Of state, only the reading after each call is timed.
    """

    array: str = ""

    def params(self, caller: Caller) -> list[BenchParam]:
        params = super().params(caller)
        for param in params:
            param.bound |= param.name == self.array.encode()
        return params

    def time_calls(self, caller: Caller, route: BenchRoute) -> np.ndarray:
        hotloop, checked = timer(caller.parts), self.checked_call(caller, route.kernel)
        array = as_argument(caller, self.describe(self.array, caller.values[self.array]))
        which = (c.c_void_p(route.kernel), self.array.encode(), array)

        def check(failed: int) -> None:
            if failed:
                raise CallFailed

        def call() -> int:
            return int(hotloop.bench_call_checked(c.byref(checked), None))

        if self.array in caller.data.expected:
            return time_from_python(caller, lambda: hotloop.hl_kernel_read(*which), lambda: check(call()), check)
        return time_from_python(caller, lambda: hotloop.hl_kernel_bind(*which) or call(), after=check)


@dataclass(frozen=True)
class Memcpy(Method):
    array: str

    def time(self, caller: Caller) -> Timed:
        source = caller.values[self.array]
        target = np.ones_like(source)
        words = (target.ctypes.data, source.ctypes.data, source.nbytes)
        return Timed(time_from_python(caller, lambda: c.memmove(*words), checked=False))


def lengthen(path: Path, size: int) -> None:
    """Pads a file of floats to `size` bytes."""
    start, values = np.load(path), np.ones(size // 4, np.float32)
    values[: len(start)] = start
    np.save(path, values)


@dataclass(frozen=True)
class LongInput(Command):
    """The function uses only the start of x, whose file has `size` bytes."""

    size: int = 0

    def save_inputs(self, caller: Caller, folder: Path) -> list[str]:
        words = super().save_inputs(caller, folder)
        lengthen(folder / "x.npy", self.size)
        return words


@dataclass(frozen=True)
class NumpyLoad(Method):
    size: int

    def time(self, caller: Caller) -> Timed:
        with tempfile.TemporaryDirectory(dir=self.workload.folder) as folder:
            path = Path(folder) / "x.npy"
            np.save(path, caller.values["x"])
            lengthen(path, self.size)
            return Timed(time_from_python(caller, lambda: np.load(path).size, checked=False))
