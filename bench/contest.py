"""Times methods against each other in interleaved rounds, one method at a time."""

import argparse
import itertools
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from methods import CORES, Method, Route, Timed, Traffic, Unavailable
from timing import Caller, Pace
from workload import Case, Workload

FINALISTS = 2
TRIAL_SHARE = 1 / 8
# Long enough for threads that spin after a call to go to sleep.
SETTLE_SECONDS = 0.005


@dataclass(frozen=True)
class Result:
    p50_us: float
    p99_us: float
    mean_us: float
    samples: int
    how: str
    traffic: Traffic | None
    server_us: float | None = None


# Where a method has no result, the reason.
Results = dict[str, Result | str]


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--build", type=Path, default=Path("build"), help="where the `benchmarks` target was built")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure here too")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--seconds", type=float, default=0.24, help="time for each method, over all rounds")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="one round, and a third of the time")
    parser.add_argument("--no-rivals", action="store_true", help="time Hotloop alone")
    parser.add_argument("--patience", type=int, default=60, help="seconds before a method counts as hung")


def time_method(method: Method, parts: Path, pace: Pace, patience: int) -> Timed:
    method.check_limits()
    signal.alarm(patience)
    try:
        with Caller(method.workload, parts, pace) as caller:
            return method.time(caller)
    finally:
        signal.alarm(0)


def fill_cache(methods: Sequence[Method], parts: Path, patience: int) -> None:
    """Whatever fails here fails again when it is timed, and is reported then."""
    for method in methods:
        signal.alarm(patience)
        with suppress(Exception), Caller(method.workload, parts, Pace(0)) as caller:
            method.warm(caller)
        signal.alarm(0)


def start(starter: Callable[[], None], patience: int) -> None:
    """Likewise."""
    signal.alarm(patience)
    try:
        starter()
    finally:
        signal.alarm(0)


def new_pool(size: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"))


class Referee:
    """Methods run in worker processes, so a crash or a hang costs only that method."""

    def __init__(self, options: argparse.Namespace):
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's own threads would spin in each new worker.
        self.options = options
        self.parts = (options.build / "bench").resolve()
        if not (self.parts / "libbench_timer.so").exists():
            sys.exit(f"{self.parts} has no benchmarks; run `make benchmarks`")
        self.rounds = 1 if options.quick else options.rounds
        self.seconds = options.seconds / (3 if options.quick else 1)
        self.folder = tempfile.TemporaryDirectory(prefix="hotloop-bench-")
        self.workers: dict[str, ProcessPoolExecutor] = {}
        self.failures: list[str] = []

    def workload(self, case: Case) -> Workload:
        return Workload(case, Path(tempfile.mkdtemp(dir=self.folder.name)))

    def entrants(self, methods: list[Method]) -> list[Method]:
        return [method for method in methods if isinstance(method, Route) or not self.options.no_rivals]

    def prepare(self, methods: list[Method]) -> None:
        """Does all the compiling, on every core, before anything is timed."""
        methods = self.entrants(methods)
        libraries = {(method.workload, method.library) for method in methods if method.library}
        starters = {method.process: method.starter for method in methods if method.starter}
        self.workers |= {process: new_pool(1) for process in starters}
        starts = [self.workers[name].submit(start, each, self.options.patience) for name, each in starters.items()]
        with new_pool(CORES) as pool:
            routes = {method.workload: list[Route]() for method in methods}
            jobs = [pool.submit(workload.make_data) for workload in routes]
            jobs += [pool.submit(workload.compile, kind) for workload, kind in libraries]
            for job in jobs:
                job.result()
            for method in methods:
                if isinstance(method, Route) and method.route != "auto" and not method.workload.pinned:
                    routes[method.workload].append(method)
            with suppress(BrokenProcessPool):
                for group in routes.values():
                    pool.submit(fill_cache, group, self.parts, self.options.patience)
        wait(starts)

    def warm(self, methods: Sequence[Method]) -> None:
        """For methods that cannot be made until after `prepare`."""
        with new_pool(CORES) as pool, suppress(BrokenProcessPool):
            for method in methods:
                pool.submit(fill_cache, [method], self.parts, self.options.patience)

    def attempt(self, method: Method, pace: Pace) -> Timed | str:
        if method.process not in self.workers:
            self.workers[method.process] = new_pool(1)
        try:
            job = self.workers[method.process].submit(time_method, method, self.parts, pace, self.options.patience)
            return job.result()
        except Unavailable as reason:
            return str(reason)
        except BrokenProcessPool:
            del self.workers[method.process]
            problem = "crashed or hung"
        except Exception as error:
            problem = str(error)
        finally:
            time.sleep(SETTLE_SECONDS)
        self.failures.append(f"{method.workload.case.path.name}, {method.name}: {problem}")
        return f"FAILED: {problem}"

    def finalists(self, variants: list[Method], pace: Pace) -> list[Method]:
        """The variants that did best in a short trial, whose samples are not kept."""
        if len(variants) <= FINALISTS:
            return variants

        def trial(method: Method) -> float:
            outcome = self.attempt(method, replace(pace, seconds=pace.seconds * TRIAL_SHARE))
            return np.inf if isinstance(outcome, str) else float(np.median(outcome.samples))

        return sorted(variants, key=trial)[:FINALISTS]

    def contest(self, title: str, methods: list[Method], pace: Pace, round_count: int | None = None) -> Results:
        round_count = round_count or self.rounds
        field = [
            finalist
            for _, variants in itertools.groupby(self.entrants(methods), key=lambda method: method.name)
            for finalist in self.finalists(list(variants), pace)
        ]
        rounds: dict[Method, list[Timed]] = {method: [] for method in field}
        results: Results = dict.fromkeys((method.name for method in field), "")
        for _, method in itertools.product(range(round_count), field):
            if method in rounds:
                outcome = self.attempt(method, replace(pace, seconds=pace.seconds / round_count))
                if isinstance(outcome, str):
                    results[method.name] = outcome
                    del rounds[method]
                else:
                    rounds[method].append(outcome)
        for method, timed in rounds.items():
            samples = np.concatenate([part.samples for part in timed])
            p50, p99 = np.percentile(samples, [50, 99])
            best = results[method.name]
            if isinstance(best, str) or p50 < best.p50_us:
                mean, last = float(samples.mean()), timed[-1]
                results[method.name] = Result(
                    float(p50), float(p99), mean, len(samples), last.how, last.traffic, last.server_us
                )
        show(title, results)
        return results

    def finish(self, report: object) -> int:
        for worker in self.workers.values():
            worker.shutdown()
        self.folder.cleanup()
        return conclude(report, self.failures, self.options.json)


def save(report: object, failures: list[str], json_file: Path | None) -> None:
    if json_file:
        text = json.dumps({"cores": CORES, "results": report, "failures": failures}, default=vars, indent=1)
        json_file.write_text(text + "\n")


def conclude(report: object, failures: list[str], json_file: Path | None) -> int:
    """Writes the JSON, lists the failures, and gives the exit status."""
    save(report, failures, json_file)
    for failure in dict.fromkeys(failures):
        print(f"FAILED {failure}", file=sys.stderr)
    return int(bool(failures))


def fastest(results: Results, *names: str) -> Result | None:
    found = [result for name in names if isinstance(result := results.get(name), Result)]
    return min(found, key=lambda result: result.p50_us, default=None)


def relate(first: Result | None, second: Result | None, how: Callable[[Result, Result], float]) -> float | None:
    return how(first, second) if first and second else None


def ratio(over: Result | None, under: Result | None) -> float | None:
    return relate(over, under, lambda a, b: a.p50_us / b.p50_us)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, int):
        return str(value)
    return f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 20 else 2 if abs(value) >= 0.1 else 3}f}"


def print_table(rows: list[list[str]], alignment: str) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignment, widths, strict=True))
        print("  ".join(cells).rstrip())
    print(flush=True)


def show(title: str, results: Results) -> None:
    rows = [[title, "p50 us", "p99 us", ""]]
    for name, result in results.items():
        if isinstance(result, Result):
            words = filter(None, [result.how, result.traffic.describe() if result.traffic else ""])
            rows.append([f"  {name}", number(result.p50_us), number(result.p99_us), "; ".join(words)])
        else:
            rows.append([f"  {name}", "-", "-", result])
    print_table(rows, "<>><")
