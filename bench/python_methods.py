"""Methods that are called from Python, NumPy array to NumPy array."""

import ctypes as c
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import perf_counter_ns
from typing import Any

import numpy as np
from methods import Method, Route, Timed, Unavailable, require_gpu
from timing import Caller

# It gives the result, unless it has written that to the caller's array.
Call = Callable[[], np.ndarray | None]


def time_from_python(caller: Caller, call: Call) -> np.ndarray:
    """The timed loop fills and checks the arrays. Python reads the clock, so that the way into Python is left out."""
    (result,) = (caller.values[name] for name in caller.data.expected)
    samples: list[int] = []
    errors: list[Exception] = []

    def timed(*_: object) -> int:
        try:
            start = perf_counter_ns()
            given = call()
            samples.append(perf_counter_ns() - start)
            if given is not None and given is not result:
                np.copyto(result, given)
        except Exception as error:
            errors.append(error)
        return len(errors)

    try:
        count = len(caller.time(c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)(timed)))
    finally:
        if errors:
            raise errors[0]
    return np.array([sample / 1e3 for sample in samples[-count:]])


@dataclass(frozen=True)
class FromPython(Route):
    """The package, with one array in and one out. The arrays' shapes give the sizes."""

    allocates: bool = False

    def time(self, caller: Caller) -> Timed:
        sys.path.append(str(caller.parts.parent / "python"))
        import hotloop

        case = self.workload.case
        bound = {name: caller.values[name] for name in case.bound}
        passed = [name for name in case.fresh if not (self.allocates and name in caller.data.expected)]
        arrays = {name: caller.values[name] for name in passed}
        with hotloop.load(case.path, function=case.function, route=self.route, bind=bound) as kernel:
            try:
                kernel.prepare(arrays, one_size=True)
            except hotloop.RouteError as reason:
                raise Unavailable(str(reason)) from None
            # Written out as a user would, since kernel(**arrays) takes a slower way through the interpreter.
            call = eval(
                f"lambda: kernel({', '.join(f'{name}={name}' for name in arrays)})", {"kernel": kernel, **arrays}
            )
            return Timed(time_from_python(caller, call))


def load_rivals(framework: str) -> Any:
    require_gpu()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    try:
        return importlib.import_module(f"{framework}_rivals")
    except ImportError as error:
        raise Unavailable(str(error)) from None


def start_framework(framework: str) -> None:
    load_rivals(framework).start()


@dataclass(frozen=True)
class Framework(Method):
    """The function of the workload's name in torch_rivals.py, cupy_rivals.py or jax_rivals.py."""

    framework: str
    variant: str

    @property
    def process(self) -> str:
        return self.framework

    @property
    def starter(self) -> Callable[[], None]:
        return partial(start_framework, self.framework)

    def time(self, caller: Caller) -> Timed:
        make = getattr(load_rivals(self.framework), self.workload.case.function)
        return Timed(time_from_python(caller, make(caller.values, self.variant.split())), self.variant)
