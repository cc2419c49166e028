#!/usr/bin/env python3
"""Measures the opencl route against a hand-written write, launch and read on the same device."""

import ctypes as c
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from contest import Referee, Results, fastest, ratio
from latency import Rows
from methods import Method, Route, Timed, Unavailable
from rows import Figure, Row, run_rows
from timing import Caller, CallFailed, timer
from workload import Workload

RIVAL = "write, launch, read"


def default_device(parts: Path) -> int:
    """The number of the device that Hotloop takes."""
    hotloop, route, number = timer(parts), c.c_int(), c.c_size_t()
    if hotloop.hl_route_find(b"opencl", c.byref(route)) or hotloop.hl_route_device(route, None, c.byref(number)):
        raise Unavailable(hotloop.hl_last_error().decode())
    return number.value


@dataclass(frozen=True)
class OpenCL(Method):
    """rivals/opencl.c."""

    variant: str

    def time(self, caller: Caller) -> Timed:
        path, device = caller.parts / "libbench_opencl.so", default_device(caller.parts)
        if not path.exists():
            raise Unavailable("built without OpenCL's headers")
        library, rival, function = c.CDLL(str(path)), c.c_void_p(), self.workload.case.function
        library.rival_error.restype = c.c_char_p
        try:
            if library.rival_open(function.encode(), self.variant.encode(), device, caller.addresses, c.byref(rival)):
                raise CallFailed
            return Timed(caller.time(library.rival_call, rival.value), self.variant)
        except CallFailed:
            raise CallFailed(f"{self.variant}: {library.rival_error().decode()}") from None
        finally:
            library.rival_close(rival)


def figures(results: Results) -> list[Figure]:
    return [Figure(f"{RIVAL} / opencl", ratio(fastest(results, RIVAL), fastest(results, "opencl")), least=1.5)]


def row(choose: Callable[[Rows], Workload], referee: Referee, examples: Path) -> Row:
    workload = choose(Rows(referee, examples))
    rivals = [OpenCL(RIVAL, workload, variant) for variant in ("pageable", "pinned", "pinned output")]
    return Row([Route("opencl", workload, "opencl"), *rivals], figures)


ROWS = {
    "scale-4k": partial(row, lambda rows: rows.scale(1 << 10)),
    "scale-16m": partial(row, lambda rows: rows.scale(1 << 22)),
    "mlp": partial(row, lambda rows: rows.example("mlp")),
}

if __name__ == "__main__":
    sys.exit(run_rows(__doc__, ROWS))
