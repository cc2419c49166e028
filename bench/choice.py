#!/usr/bin/env python3
"""Times `auto` against every forced route and three rules of thumb, at sizes that `prepare` did not measure."""

import argparse
import copy
import ctypes as c
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from contest import Referee, Result, Results, add_options, fastest, number, print_table, ratio
from methods import CORES, BenchParam, Route, Timed, routes
from rows import Figure
from timing import Caller, Pace, timer
from workload import Arrays, Case, Workload, payload, read_cases

CPU, GPU = ("serial", "threads"), ("resident", "launch", "pipeline", "packed")
SMALLEST_BYTES = 16
SAMPLE_BYTES = 64 << 10
BATCH_BYTES = (64 << 20) * CORES
# Filling and checking more than this takes longer than the pause, so such calls are paced already.
PACED_BYTES = 64 << 20
PACED_CALLS = 7
HALO = 1024
# `prepare` measures the sample times powers of two, so sizes this far from one are as unseen as any can be.
OFF_RUNG = math.sqrt(2)


@dataclass(frozen=True)
class Family:
    """A case, and the unbound number that its arrays' first axes follow, if there is one."""

    case: Case
    size: str | None = None
    items: int = 0

    @staticmethod
    def of(case: Case) -> "Family":
        lengths = [a.shape[0] for a in case.arguments if a.name in case.fresh]
        for a in case.arguments:
            if not a.shape and a.dtype.kind in "iu" and a.name not in case.bound and int(a.values or 0) in lengths:
                return Family(case, a.name, int(a.values or 0))
        return Family(case, None, max((math.prod(a.shape) for a in case.arguments if a.name in case.fresh), default=1))

    def at(self, items: int) -> Case:
        def follows(name: str, shape: tuple[int, ...]) -> bool:
            return name in self.case.fresh and 0 <= shape[0] - self.items < HALO

        if not self.size:
            return self.case
        case = copy.copy(self.case)
        case.arguments = [
            replace(a, values=str(items))
            if a.name == self.size
            else replace(a, shape=(a.shape[0] - self.items + items, *a.shape[1:]))
            if follows(a.name, a.shape)
            else a
            for a in case.arguments
        ]
        return case

    def items_in(self, size: int) -> int:
        return max(size // (payload(self.at(2)) - payload(self.at(1))), 1)

    def counts(self, most_bytes: int, step: int) -> list[int]:
        if not self.size:
            return [self.items]
        sample, low, high = (self.items_in(size) for size in (SAMPLE_BYTES, SMALLEST_BYTES, most_bytes))
        stepped = {round(sample * OFF_RUNG * step**k) for k in range(-20, 20)}
        return [*sorted(n for n in stepped if low <= n <= high / 4), round(high / OFF_RUNG)]


@lru_cache(maxsize=1)
def sample_of(family: Family) -> Arrays:
    return family.at(family.items_in(SAMPLE_BYTES)).draw()


@dataclass(frozen=True)
class Auto(Route):
    """Prepared with the same sample and largest size, whatever the size that it is called with."""

    family: Family | None = None
    largest: int = 0

    def params(self, caller: Caller) -> list[BenchParam]:
        if not self.family or not self.family.size:
            return super().params(caller)
        case, sample = self.workload.case, sample_of(self.family)
        values = {a.name: (caller.values if a.name in case.bound else sample)[a.name] for a in case.arguments}
        params = [self.describe(name, value) for name, value in values.items()]
        params[list(values).index(self.family.size)].largest = self.largest
        return params


@dataclass(frozen=True)
class Preparing(Auto):
    """Its one sample is the time that `prepare` takes."""

    def time(self, caller: Caller) -> Timed:
        with self.opened(caller) as route:
            return Timed(np.array([route.prepare_ms]))


@dataclass(frozen=True)
class Cell:
    workload: str
    rate_hz: float
    items: int
    payload: int
    results: Results
    rematch: Results  # `auto` and the best forced route, afresh: the least of several noisy times is too low
    predicted_us: dict[str, float]

    def behind(self, *names: str) -> float | None:
        """How many times as long as the best forced route the best of these takes."""
        return ratio(fastest(self.results, *names), fastest(self.results, *CPU, *GPU))

    @property
    def best(self) -> str:
        return next((name for name in self.rematch if name != "auto"), "-")

    @property
    def taken(self) -> str:
        auto = fastest(self.rematch, "auto")
        return auto.how.partition(",")[0] if auto else "-"

    def errors(self) -> list[float]:
        pairs = ((self.results.get(name), us) for name, us in self.predicted_us.items())
        return [max(us / found.p50_us, found.p50_us / us) for found, us in pairs if isinstance(found, Result)]


# Each rule of thumb is given the best route on its side, which flatters it.
POLICIES: dict[str, Callable[[Cell], float | None]] = {
    "auto": lambda cell: ratio(fastest(cell.rematch, "auto"), fastest(cell.rematch, *CPU, *GPU)),
    "auto's route, forced": lambda cell: cell.behind(cell.taken),
    "always GPU": lambda cell: cell.behind(*GPU),
    "always CPU": lambda cell: cell.behind(*CPU),
    "GPU above 256 items": lambda cell: cell.behind(*(GPU if cell.items > 256 else CPU)) if cell.behind(*GPU) else None,
}


def predict(workload: Workload, parts: Path, pace: Pace) -> dict[str, float]:
    function = timer(parts).bench_route_predict
    function.restype = c.c_double
    with Caller(workload, parts, pace) as caller, Route("serial", workload, "serial").opened(caller) as route:
        return {name: us for name in (*CPU, *GPU) if (us := function(c.byref(route), name.encode()))}


class Survey:
    def __init__(self, options: argparse.Namespace):
        self.options, self.referee = options, Referee(options)
        self.cells: list[Cell] = []
        self.prepare_ms: dict[str, list[float]] = {}

    def batches(self, families: list[Family]) -> list[list[tuple[Family, int]]]:
        """Calls that are compiled together. Large ones come a few at a time, for the sake of memory."""
        calls = [(f, n) for f in families for n in f.counts(self.options.most_mib << 20, self.options.step)]
        batches: list[list[tuple[Family, int]]] = [[]]
        for call in sorted(calls, key=lambda call: payload(call[0].at(call[1]))):
            if sum(payload(family.at(n)) for family, n in batches[-1]) > BATCH_BYTES:
                batches.append([])
            batches[-1].append(call)
        return batches

    def time_cell(self, family: Family, items: int, workload: Workload, rate: float) -> None:
        referee, name = self.referee, family.case.path.stem
        largest = family.items_in(self.options.most_mib << 20) if family.size else 0
        title = f"{name} at {rate:g} Hz" if rate else name
        pace = (
            Pace(max(referee.seconds, PACED_CALLS * referee.rounds / rate), 1 / rate) if rate else Pace(referee.seconds)
        )
        if title not in self.prepare_ms:
            preparing = Preparing("prepare", workload, "auto", family=family, largest=largest)
            outcomes = [referee.attempt(preparing, pace) for _ in ("first", "second")]
            self.prepare_ms[title] = [float(each.samples[0]) for each in outcomes if isinstance(each, Timed)]
        forced = routes(workload, [*CPU, *GPU])
        results = referee.contest(f"{title}, {items} items", forced, pace)
        pair = [method for method in forced if results[method.name] is fastest(results, *results)]
        pair.append(Auto("auto", workload, "auto", family=family, largest=largest))
        rematch = referee.contest("  afresh", pair, replace(pace, seconds=2 * pace.seconds), 2 * referee.rounds)
        predicted_us = predict(workload, referee.parts, pace)
        self.cells.append(Cell(name, rate, items, payload(workload.case), results, rematch, predicted_us))
        self.save()

    def run(self, families: list[Family]) -> None:
        for batch in self.batches(families):
            workloads = [self.referee.workload(family.at(items)) for family, items in batch]
            self.referee.prepare([method for workload in workloads for method in routes(workload, [*CPU, *GPU])])
            for rate in self.options.rates:
                for (family, items), workload in zip(batch, workloads, strict=True):
                    if not rate or payload(workload.case) <= PACED_BYTES:
                        self.time_cell(family, items, workload, rate)
            for workload in workloads:
                shutil.rmtree(workload.folder)
        self.cells.sort(key=lambda cell: (cell.workload, cell.rate_hz, cell.items))

    def save(self) -> None:
        """So that a run that is cut short leaves what it has."""
        if self.options.json:
            self.options.json.write_text(
                json.dumps({"results": {"cells": self.cells, "prepare_ms": self.prepare_ms}}, default=vars)
            )


def share(values: list[float], most: float) -> float | None:
    return 100 * sum(value <= most for value in values) / len(values) if values else None


def print_cells(cells: list[Cell]) -> None:
    table = [["workload", "Hz", "bytes", "best route", "p50 us", "predicted", "auto took", *POLICIES]]
    for cell in cells:
        best = fastest(cell.results, cell.best)
        row = [cell.workload, f"{cell.rate_hz:g}", str(cell.payload), cell.best, number(best.p50_us if best else None)]
        row += [number(cell.predicted_us.get(cell.best)), cell.taken]
        table.append(row + [number(policy(cell)) for policy in POLICIES.values()])
    print_table(table, "<>><>><" + ">" * len(POLICIES))


def policy_figures(cells: list[Cell]) -> Iterator[Figure]:
    for name, policy in POLICIES.items():
        behind, ours = [value for cell in cells if (value := policy(cell))], name == "auto"
        yield Figure(f"{name}: cells within 10% of the best", share(behind, 1.1), "%", least=95 if ours else None)
        yield Figure(f"{name}: worst cell / the best", max(behind, default=None), most=1.5 if ours else None)
    errors = [error for cell in cells for error in cell.errors()]
    yield Figure("predictions within 2x, over cells and routes", share(errors, 2), "%", least=80)


def overhead_figures(survey: Survey, scale: Path) -> Iterator[Figure]:
    for turn, (what, most) in enumerate([("first", 3000), ("second", 100)]):
        slowest = max((times[turn] for times in survey.prepare_ms.values() if len(times) == 2), default=None)
        yield Figure(f"slowest {what} prepare", slowest, "ms", most=most)
    if not scale.exists():
        return
    run = subprocess.run([survey.referee.parts / "bench_dispatch", scale], capture_output=True, text=True, check=False)
    if run.returncode:
        survey.referee.failures.append(f"dispatch: {run.stderr.strip() or 'crashed'}")
        return
    found = json.loads(run.stdout)
    for what, key in ("the size stays", "same_ns"), ("each call has a new size", "resized_ns"):
        yield Figure(f"auto - serial with {found['bands']} bands, where {what}", found[key], "ns", most=10)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument(
        "--rates",
        type=lambda text: list(map(float, text.split(","))),
        default=[0, 100],
        help="in Hz; 0 is back to back",
    )
    parser.add_argument("--most-mib", type=int, default=256, help="of a call's unbound arrays")
    parser.add_argument("--step", type=int, choices=[4, 8, 16, 32], default=4, help="from one size to the next")
    parser.add_argument("--profile", type=Path, help="this machine's, in place of probing it now")
    add_options(parser)
    options = parser.parse_args()
    try:
        families = [Family.of(read_cases(path.resolve())[0]) for path in options.files]
    except (OSError, ValueError) as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory(prefix="hotloop-cache-") as cache:
        os.environ["HOTLOOP_CACHE"] = cache
        survey = Survey(options)
        if options.profile:
            shutil.copy(options.profile, Path(cache) / "profile.json")
        else:
            subprocess.run([options.build / "hotloop", "probe"], check=True)
        survey.run(families)
        scale = options.files[0].with_name("scale.c")
        figures = [*policy_figures(survey.cells), *overhead_figures(survey, scale)]
    print_cells(survey.cells)
    times = [[title, *map(number, both)] for title, both in survey.prepare_ms.items() if len(both) == 2]
    print_table([["prepare, ms", "first", "second"], *times], "<>>")
    print_table([["figure", "measured", "target", ""], *(figure.cells() for figure in figures)], "<>><")
    return survey.referee.finish({"cells": survey.cells, "prepare_ms": survey.prepare_ms, "figures": figures})


if __name__ == "__main__":
    sys.exit(main())
