"""Methods that are called from Python, NumPy array to NumPy array."""

import ctypes as c
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from keyword import iskeyword
from time import perf_counter_ns
from typing import Any

import numpy as np
from methods import Method, Route, Timed, Unavailable, require_gpu
from timing import Caller

# It gives the result, unless it has written that to the caller's array.
Call = Callable[[], np.ndarray | None]


def time_from_python(
    caller: Caller,
    call: Callable[[], Any],
    before: Callable[[], object] = lambda: None,
    after: Callable[[Any], object] = lambda _: None,
    checked: bool = True,
) -> np.ndarray:
    """The timed loop fills and checks the arrays. Python reads the clock, so that the way into Python is left out.

    So are `before`, and `after`, which is given what the call returned.
    """
    samples: list[int] = []
    errors: list[Exception] = []

    def timed(*_: object) -> int:
        try:
            before()
            start = perf_counter_ns()
            given = call()
            samples.append(perf_counter_ns() - start)
            after(given)
        except Exception as error:
            errors.append(error)
        return len(errors)

    try:
        count = len(caller.time(c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)(timed), checked=checked))
    finally:
        if errors:
            raise errors[0]
    return np.array([sample / 1e3 for sample in samples[-count:]])


def package(caller: Caller) -> Any:
    if (folder := str(caller.parts.parent / "python")) not in sys.path:
        sys.path.insert(0, folder)
        # The extension would look for it where it was built, and under its versioned name.
        c.CDLL(str(caller.parts.parent / "libhotloop.so"))
    return importlib.import_module("hotloop")


def keep_result(caller: Caller, given: np.ndarray | None) -> None:
    (result,) = (caller.values[name] for name in caller.data.expected)
    if given is not None and given is not result:
        np.copyto(result, given)


def keep_returned(caller: Caller, given: Any) -> None:
    if caller.workload.case.returns:
        caller.values["return"][...] = given[-1] if isinstance(given, tuple) else given


@dataclass(frozen=True)
class FromPython(Route):
    """The package."""

    allocates: bool = False  # its one result
    gives_numbers: bool = False  # or else the arrays' shapes do

    def time(self, caller: Caller) -> Timed:
        hotloop, case = package(caller), self.workload.case
        bound = {name: caller.values[name] for name in case.bound}
        passed = [name for name in case.fresh if not (self.allocates and name in caller.data.expected)]
        numbers = [a.name for a in case.arguments if self.gives_numbers and not a.shape and a.name not in bound]
        given = {name: caller.values[name].item() for name in numbers} | {name: caller.values[name] for name in passed}
        with hotloop.load(case.path, function=case.function, route=self.route, bind=bound) as kernel:
            try:
                kernel.prepare(given, one_size=True)
            except hotloop.RouteError as reason:
                raise Unavailable(str(reason)) from None
            # Written out as a user would, since kernel(**given) takes a slower way through the interpreter.
            words = "**given" if any(map(iskeyword, given)) else ", ".join(f"{name}={name}" for name in given)
            call = eval(f"lambda: kernel({words})", {"kernel": kernel, "given": given, **given})
            keep = partial(keep_result if self.allocates else keep_returned, caller)
            return Timed(time_from_python(caller, call, after=keep), kernel.route if self.route == "auto" else "")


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
        call: Call = make(caller.values, self.variant.split())
        return Timed(time_from_python(caller, call, after=partial(keep_result, caller)), self.variant)
