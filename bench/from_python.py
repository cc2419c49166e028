#!/usr/bin/env python3
"""Measures the Python package against the C call, PyTorch, CuPy and JAX, and prints each figure beside its target."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contest import Referee, Results, fastest, ratio, relate
from latency import Rows, maker
from methods import MIB, Method, Route
from python_methods import Framework, FromPython
from rows import Figure, Row, run_rows
from timing import Pace
from workload import Workload

# Each rival's framework and variants.
Rivals = dict[str, tuple[str, list[str]]]

JAX: Rivals = {"JAX": ("jax", ["jit", "compiled", "pinned"])}
SMALL: Rivals = {
    "PyTorch eager": ("torch", ["pageable", "pinned"]),
    "PyTorch graph": ("torch", ["pinned graph"]),
    "CuPy": ("cupy", ["pageable", "pinned", "pinned graph"]),
    **JAX,
    "PyTorch zero-copy": ("torch", ["mapped", "mapped graph"]),
    "CuPy zero-copy": ("cupy", ["mapped", "mapped graph"]),
}
LARGE: Rivals = {
    "PyTorch eager": ("torch", ["pageable", "pinned"]),
    "PyTorch graph": ("torch", ["pinned graph"]),
    "CuPy": ("cupy", ["pageable", "pinned"]),
    **JAX,
    "PyTorch zero-copy": ("torch", [f"{count} mapped chunks" for count in (2, 4, 8)]),
    "CuPy zero-copy": ("cupy", [f"{count} mapped chunks" for count in (4, 8, 16)]),
}
MLP: Rivals = {
    "PyTorch graph": ("torch", ["pinned", "pinned fused"]),
    "PyTorch graph, zero-copy": ("torch", ["mapped", "mapped fused"]),
}
LSTM: Rivals = {"PyTorch graph": ("torch", ["pinned"]), "PyTorch graph, zero-copy": ("torch", ["mapped"])}


def over_c(results: Results, name: str, most: float | None = None) -> Figure:
    extra = relate(fastest(results, name), fastest(results, "C"), lambda a, b: a.p50_us - b.p50_us)
    return Figure(f"{name} - C", extra, "us", most=most)


def overhead(rows: Rows) -> Row:
    scale = rows.scale(16)
    methods: list[Method] = [
        Route("C", scale, "serial"),
        FromPython("Python", scale, "serial"),
        FromPython("Python, allocating", scale, "serial", allocates=True),
    ]
    return Row(methods, lambda results: [over_c(results, "Python", 0.5), over_c(results, "Python, allocating")])


def against(rivals: Rivals, workload: Workload, route: str, speed_up: float, most_us: float | None, pace: Pace) -> Row:
    methods: list[Method] = [Route("C", workload, route), FromPython("Python", workload, route)]
    for name, (framework, variants) in rivals.items():
        methods += [Framework(name, workload, framework, variant) for variant in variants]

    def figures(results: Results) -> list[Figure]:
        ours, usual = fastest(results, "Python"), [name for name in rivals if "zero-copy" not in name]
        return [
            over_c(results, "Python", most_us),
            Figure(f"fastest rival / {route}", ratio(fastest(results, *rivals), ours), least=speed_up),
            Figure("  leaving out zero-copy rivals", ratio(fastest(results, *usual), ours)),
        ]

    return Row(methods, figures, pace)


def small(rows: Rows, size: int) -> Row:
    return against(SMALL, rows.scale(size // 4), "resident", 4, 0.5, Pace(1))


def large(rows: Rows) -> Row:
    return against(LARGE, rows.scale(16 * MIB // 4), "pipeline", 3, None, Pace(2))


def model(rows: Rows, name: str, rivals: Rivals) -> Row:
    return against(rivals, rows.example(name), "resident", 3, 0.5, Pace(1))


ROWS: dict[str, Callable[[Referee, Path], Row]] = {
    "serial": maker(overhead),
    "scale-64": maker(partial(small, size=64)),
    "scale-4k": maker(partial(small, size=4 << 10)),
    "mlp": maker(partial(model, name="mlp", rivals=MLP)),
    "lstm": maker(partial(model, name="lstm", rivals=LSTM)),
    "scale-16m": maker(large),
}

if __name__ == "__main__":
    sys.exit(run_rows(__doc__, ROWS))
