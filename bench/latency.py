#!/usr/bin/env python3
"""Measures Hotloop's overheads against hand-written rivals, and prints each figure beside its target."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from contest import Referee, Results, fastest, ratio, relate
from methods import CORES, Crowded, Cuda, Direct, Method, OpenMP, Route, cuda_variants, fair_openmp, gpu_library, routes
from rows import Figure, Row, run_rows
from timing import Pace
from workload import Case, Workload, read_cases

FLOATS_IN_LINE = 16


class Rows:
    """Makes the rows that ROWS names."""

    def __init__(self, referee: Referee, examples: Path):
        self.referee, self.examples = referee, examples

    def example(self, name: str) -> Workload:
        return self.referee.workload(read_cases(self.examples / f"{name}.c")[0])

    def scale(self, n: int) -> Workload:
        line = f"n:i32={n} x:f32[{n}] y:f32[{n}]"
        return self.referee.workload(Case(self.examples / "scale.c", {"call": "scale"}, line, number=1, seed=1))

    def paced(self, size: int, speed_up: float, pace: Pace) -> Row:
        scale = self.scale(size // 4)
        methods = routes(scale, ["resident", "launch"])
        methods += cuda_variants("zero-copy launch", scale, ["mapped flag", "mapped"])
        methods += cuda_variants("graph with copies", scale, ["graph copies"])
        methods += cuda_variants("zero-copy graph", scale, ["graph mapped flag"])
        if pace.sleep:
            methods.append(Cuda("floor", self.scale(1), "4 polling"))

        def figures(results: Results) -> list[Figure]:
            ours, usual = fastest(results, "resident"), ("zero-copy launch", "graph with copies")
            best = fastest(results, *usual, "zero-copy graph")
            return [
                Figure("best launch or graph / resident", ratio(best, ours), least=speed_up),
                Figure("  leaving out the zero-copy graph", ratio(fastest(results, *usual), ours)),
            ]

        return Row(methods, figures, pace)

    def back_to_back(self, size: int, speed_up: float) -> Row:
        row = self.paced(size, speed_up, Pace(1))
        scale = row.methods[0].workload
        others = [Cuda("cudaMemcpy", scale, "pageable"), *cuda_variants("persistent", scale, ["doorbell"])]
        return replace(row, methods=row.methods + others)

    def smallest(self) -> Row:
        row, word = self.back_to_back(64, 4), self.scale(1)

        def figures(results: Results) -> list[Figure]:
            ours, floor = fastest(results, "resident"), fastest(results, "floor")
            return [
                Figure("resident / floor", ratio(ours, floor), most=1.25),
                Figure("resident p99 / floor p99", relate(ours, floor, lambda a, b: a.p99_us / b.p99_us), most=2),
                *row.figures(results),
            ]

        return Row(row.methods + [Cuda("floor", word, f"{count} polling") for count in (1, 2, 4, 8, 32)], figures)

    def dense(self, name: str, speed_up: float | None) -> Row:
        workload = self.example(name)

        def figures(results: Results) -> list[Figure]:
            ours = fastest(results, "resident")
            return [
                Figure("cuBLAS in a graph / resident", ratio(fastest(results, "cuBLAS"), ours), least=speed_up),
                Figure("fair OpenMP / resident", ratio(fastest(results, "OpenMP"), ours)),
            ]

        methods = routes(workload, ["resident", "launch", "threads"]) + gpu_library(workload) + fair_openmp(workload)
        return Row(methods, figures)

    def empty(self) -> Row:
        scale = self.scale(FLOATS_IN_LINE * CORES)

        def figures(results: Results) -> list[Figure]:
            gain = ratio(fastest(results, "OpenMP"), fastest(results, "threads"))
            return [Figure(f"OpenMP / threads, on {CORES} cores", gain, least=4 if CORES >= 16 else None)]

        return Row([Route("threads", scale, "threads", CORES), OpenMP("OpenMP", scale, CORES, False)], figures)

    def serial(self) -> Row:
        scale = self.scale(FLOATS_IN_LINE)

        def figures(results: Results) -> list[Figure]:
            ours, direct = fastest(results, "serial"), fastest(results, "direct")
            extra = relate(ours, direct, lambda a, b: 1000 * (a.p50_us - b.p50_us))
            return [Figure("serial - direct call", extra, "ns", most=30)]

        return Row([*routes(scale, ["serial"]), Direct("direct", scale)], figures, Pace(1, batch=500))

    def checks(self) -> Row:
        decoder, names = self.example("decoder"), ["serial", "threads", "resident", "launch"]
        methods = routes(decoder, names) + [Route(f"{name} unchecked", decoder, name, no_checks=True) for name in names]

        def figures(results: Results) -> list[Figure]:
            costs = {name: ratio(fastest(results, name), fastest(results, f"{name} unchecked")) for name in names}
            return [Figure(f"checked / unchecked, {name}", cost, most=1.1) for name, cost in costs.items()]

        return Row(methods, figures)

    def crowded(self, name: str) -> Row:
        """By the mean, since a team that stalls may still have a good median."""
        workload, crowds = self.example(name), {"one busy core": 1, "all cores busy": CORES}
        methods: list[Method] = [
            Crowded(f"{route}, {crowd}", workload, route, hogs=hogs)
            for crowd, hogs in crowds.items()
            for route in ("serial", "threads")
        ]

        def cost(results: Results, crowd: str) -> float | None:
            threads, serial = (fastest(results, f"{route}, {crowd}") for route in ("threads", "serial"))
            return relate(threads, serial, lambda a, b: a.mean_us / b.mean_us)

        def figures(results: Results) -> list[Figure]:
            return [Figure(f"threads / serial, {crowd}", cost(results, crowd), most=1.5) for crowd in crowds]

        return Row(methods, figures, Pace(4), rounds=1)

    def startup(self) -> Row:
        return Row([], lambda _: [figure for route in ("serial", "threads") for figure in self.start(route)])

    def start(self, route: str) -> list[Figure]:
        command = [str(self.referee.parts / "bench_startup"), str(self.examples / "scale.c"), route]
        runs = [subprocess.run(command, capture_output=True, text=True, check=False) for _ in range(6)]
        failures = [f"startup, {route}: {run.stderr.strip() or 'crashed'}" for run in runs if run.returncode]
        self.referee.failures += failures

        def median(key: str) -> float | None:
            warm = runs[1:]
            return None if failures else statistics.median(float(json.loads(run.stdout)[key]) for run in warm)

        return [
            Figure(f"warm open and prepare, {route}", median("ms"), "ms", most=50),
            Figure(f"peak memory of the process, {route}", median("mb"), "MB", most=20),
        ]


ROWS: dict[str, Callable[[Rows], Row]] = {
    "scale-64": Rows.smallest,
    "scale-1k": partial(Rows.back_to_back, size=1 << 10, speed_up=3.5),
    "scale-16k": partial(Rows.back_to_back, size=16 << 10, speed_up=2),
    "scale-64k": partial(Rows.back_to_back, size=64 << 10, speed_up=1.7),
    "paced": partial(Rows.paced, size=1 << 10, speed_up=10, pace=Pace(2.5, sleep=0.02)),
    "mlp": partial(Rows.dense, name="mlp", speed_up=2),
    "matvec": partial(Rows.dense, name="matvec", speed_up=None),
    "empty": Rows.empty,
    "serial": Rows.serial,
    "startup": Rows.startup,
    "checks": Rows.checks,
    **{f"crowded-{name}": partial(Rows.crowded, name=name) for name in ("lstm", "mlp", "jacobi")},
}


def maker(make: Callable[[Rows], Row]) -> Callable[[Referee, Path], Row]:
    return lambda referee, examples: make(Rows(referee, examples))


if __name__ == "__main__":
    sys.exit(run_rows(__doc__, {name: maker(make) for name, make in ROWS.items()}))
