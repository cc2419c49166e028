"""Drives the timed loop in timer.c."""

import ctypes as c
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from workload import Arrays, Workload

MOST_SAMPLES = 200_000
CACHE_LINE = 64
FAILED, WRONG = 1, 2


class BenchArray(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("bytes", c.c_size_t),
        ("draw_bytes", c.c_size_t),
        ("inputs", c.c_void_p),
        ("expected", c.c_void_p),
        ("float_bytes", c.c_size_t),
        ("relative", c.c_double),
        ("absolute", c.c_double),
    )


class BenchPlan(c.Structure):
    _fields_ = (
        ("call", c.c_void_p),
        ("context", c.c_void_p),
        ("args", c.c_void_p),
        ("arrays", c.POINTER(BenchArray)),
        ("array_count", c.c_size_t),
        ("draws", c.c_size_t),
        ("has_state", c.c_bool),
        ("batch", c.c_size_t),
        ("sleep_ns", c.c_int64),
        ("duration_ns", c.c_int64),
        ("least_warm_ups", c.c_size_t),
        ("least_samples", c.c_size_t),
        ("samples_us", c.c_void_p),
        ("capacity", c.c_size_t),
        ("count", c.c_size_t),
        ("wrong_array", c.c_size_t),
    )


class CallFailed(Exception):
    pass


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Pace:
    seconds: float
    sleep: float = 0
    batch: int = 1
    least_warm_ups: int = 2
    least_samples: int = 3


ONCE = Pace(0, least_warm_ups=0, least_samples=1)


@cache
def timer(parts: Path) -> c.CDLL:
    """The timed loop, with Hotloop linked in."""
    library = c.CDLL(str(parts / "libbench_timer.so"))
    library.hl_last_error.restype = c.c_char_p
    return library


class Caller:
    """A caller's arguments, for use in a `with` statement."""

    def __init__(self, workload: Workload, parts: Path, pace: Pace):
        self.workload, self.parts, self.pace, self.data = workload, parts, pace, workload.data()
        case = workload.case
        self.fresh = case.fresh + (["return"] if case.returns else [])
        self.buffers: list[c.c_void_p] = []
        self.values: Arrays = {}
        shapes = {argument.name: argument.shape for argument in case.arguments}
        for name, value in self.data.inputs.items():
            self.values[name] = self.allocate(shapes.get(name, ()), value.dtype, workload.pinned and name in case.fresh)
            if name in self.fresh:
                timer(parts).bench_fill(c.byref(self.describe(name)), c.c_size_t(0))
            else:
                self.values[name][...] = value
        self.addresses = (c.c_void_p * len(self.values))(*(value.ctypes.data for value in self.values.values()))

    def __enter__(self) -> "Caller":
        return self

    def __exit__(self, *_: object) -> None:
        for buffer in self.buffers:
            timer(self.parts).hl_buffer_free(buffer)

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype, pinned: bool) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if pinned:
            hotloop, buffer = timer(self.parts), c.c_void_p()
            if hotloop.hl_buffer_alloc(c.c_size_t(size), c.byref(buffer)):
                raise CallFailed(hotloop.hl_last_error().decode())
            self.buffers.append(buffer)
            memory = np.ctypeslib.as_array(c.cast(buffer, c.POINTER(c.c_uint8)), (size,))
        else:
            memory = np.empty(size + CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % CACHE_LINE
        return memory[start : start + size].view(dtype).reshape(shape)

    def describe(self, name: str, checked: bool = True) -> BenchArray:
        value, expected = self.values[name], self.data.expected.get(name)
        return BenchArray(
            value.ctypes.data,
            value.nbytes,
            self.data.inputs[name].nbytes // self.data.draws,
            self.data.inputs[name].ctypes.data,
            expected.ctypes.data if checked and expected is not None else None,
            value.real.itemsize if value.dtype.kind in "fc" else 0,
            *self.data.limits.get(name, (0, 0)),
        )

    def time(self, call: Any, context: int | None = None, checked: bool = True) -> np.ndarray:
        """Latencies of `int call(void *context, void *const *args)`, in microseconds."""
        samples = np.empty(MOST_SAMPLES)
        plan = BenchPlan(
            call=c.cast(call, c.c_void_p),
            context=context,
            args=c.addressof(self.addresses),
            arrays=(BenchArray * len(self.fresh))(*(self.describe(name, checked) for name in self.fresh)),
            array_count=len(self.fresh),
            draws=self.data.draws,
            has_state=self.data.has_state,
            batch=self.pace.batch,
            sleep_ns=int(self.pace.sleep * 1e9),
            duration_ns=int(self.pace.seconds * 1e9),
            least_warm_ups=self.pace.least_warm_ups,
            least_samples=self.pace.least_samples,
            samples_us=samples.ctypes.data,
            capacity=len(samples),
        )
        outcome = timer(self.parts).bench_time(c.byref(plan))
        if outcome == FAILED:
            raise CallFailed("a call failed")
        if outcome == WRONG:
            raise WrongResult(f"'{self.fresh[plan.wrong_array]}' is wrong, after {plan.count} timed calls")
        return samples[: plan.count]
