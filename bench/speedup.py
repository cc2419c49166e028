#!/usr/bin/env python3
"""Measures `hotloop speedup` against its targets. Run it on an idle machine. A missed target is not a failure."""

import argparse
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
AMDAHL_STEPS, AMDAHL_ITEMS, AMDAHL_WORK = 4_000_000, 7680, 500  # the items divide evenly among the thread counts
DEFAULT_SECONDS = 30

Report = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str
    met: bool | None  # None where this machine cannot tell


@dataclass(frozen=True)
class Command:
    hotloop: Path
    quick: bool

    def report(self, *words: str, budget: float | None = None) -> Report:
        """Without a budget, a default report, unless --quick."""
        budget = budget or (2 if self.quick else None)
        line = [str(self.hotloop), "speedup", *words, "--json", *([f"--budget={budget}"] if budget else [])]
        start = time.monotonic()
        report: Report = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
        return report | {"seconds": time.monotonic() - start}

    def amdahl(self, chain: int, items: int, budget: float | None = None) -> Report:
        words = [f"chain={chain}", f"n={items}", f"work={AMDAHL_WORK}", "seed=1"]
        return self.report(str(EXAMPLES / "amdahl.c"), *words, budget=budget)


def one_core_us(report: Report) -> float:
    return next(float(row["time_us"]) for row in report["times"] if (row["name"], row["threads"]) == ("OpenMP", 1))


def duration(name: str, report: Report) -> Figure:
    seconds = report["seconds"]
    return Figure(f"{name}: the report takes", f"{seconds:.1f} s", f"< {DEFAULT_SECONDS} s", seconds < DEFAULT_SECONDS)


def largest_limit(name: str, report: Report, wanted: str) -> Figure:
    limit = report["limits"][0] if report["limits"] else {"cause": "none", "evidence": "no loss reaches 5%"}
    return Figure(f"{name}: largest loss", f"{limit['cause']} ({limit['evidence']})", wanted, limit["cause"] == wanted)


def winner(name: str, report: Report, wanted: str) -> Figure:
    headline = report["headline"]
    if headline["contender"]["on"] != "gpu":
        return Figure(f"{name}: winner", "there is no GPU", wanted, None)
    found = {"faster": "GPU", "slower": "CPU"}.get(headline["verdict"], headline["verdict"])
    return Figure(
        f"{name}: winner", f"{found}; the GPU's speed-up is {headline['speedup']:.3g}", wanted, found == wanted
    )


def amdahl(command: Command) -> Iterator[Figure]:
    """The two parts do not run at the same speed, so each is first timed alone on one core."""
    step_us = one_core_us(command.amdahl(AMDAHL_STEPS, 0, budget=1)) / AMDAHL_STEPS
    parallel_us = one_core_us(command.amdahl(0, AMDAHL_ITEMS, budget=1))
    for share in (0.05, 0.2, 0.5):
        report = command.amdahl(round(parallel_us * share / (1 - share) / step_us), AMDAHL_ITEMS)
        name, scaling = f"amdahl.c at {share:.0%}", report["scaling"]
        if scaling and scaling["amdahl"]:
            fitted, cores = scaling["amdahl"]["serial_share"], scaling["points"][-1]["threads"]
            yield Figure(
                f"{name}: fit on {cores} cores", f"{fitted:.1%}", "within 2 points", abs(fitted - share) <= 0.02
            )
        else:
            yield Figure(f"{name}: fit", "not determined", "within 2 points", False if scaling else None)
        yield largest_limit(name, report, "serial code")
        yield duration(name, report)


def itself(command: Command) -> Iterator[Figure]:
    line = "i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done"
    trials = 10 if command.quick else 100
    words = [f"--command={name}={line}" for name in "ab"]
    verdicts = [command.report(*words, f"--seed={seed}", budget=0.3)["headline"]["verdict"] for seed in range(trials)]
    same = verdicts.count("no difference")
    yield Figure("a program against itself: no difference", f"{same} of {trials}", "9 in 10", same >= 0.9 * trials)


def scale(command: Command) -> Iterator[Figure]:
    for size, count, limit in (("4 KiB", 1 << 10, "fork-join cost"), ("256 MiB", 1 << 26, "memory bandwidth")):
        name, report = f"scale.c at {size}", command.report(str(EXAMPLES / "scale.c"), f"n={count}")
        yield from (winner(name, report, "CPU"), largest_limit(name, report, limit), duration(name, report))


def nbody(command: Command) -> Iterator[Figure]:
    report = command.report(str(EXAMPLES / "nbody.c"), "n=8192", "dt=0.05", "softening=0.02", "--bind", "n,mass")
    yield from (winner("nbody.c", report, "GPU"), duration("nbody.c", report))


ROWS: dict[str, Callable[[Command], Iterator[Figure]]] = {row.__name__: row for row in (amdahl, itself, scale, nbody)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; the default is all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--quick", action="store_true", help="shorter reports, and fewer of them")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {', '.join(sorted(unknown))}")
    figures = []
    for row in options.rows or ROWS:
        for figure in ROWS[row](Command(options.build / "hotloop", options.quick)):
            outcome = {True: "met", False: "MISSED", None: "-"}[figure.met]
            print(f"{outcome:7}{figure.what:44}target {figure.target:18}{figure.measured}", flush=True)
            figures.append(asdict(figure))
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
