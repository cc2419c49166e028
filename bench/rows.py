"""A benchmark made of named rows, each of which prints its figures beside their targets."""

import argparse
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from contest import Referee, Results, add_options, number, print_table, save
from methods import Method
from timing import Pace


@dataclass(frozen=True)
class Figure:
    what: str
    measured: float | None
    unit: str = "x"
    least: float | None = None
    most: float | None = None

    def cells(self) -> list[str]:
        limit = f">= {self.least}" if self.least else "" if self.most is None else f"<= {round(self.most, 2)}"
        target = limit and f"{limit} {self.unit}"
        if self.measured is None:
            return [self.what, "-", target, "not measured"]
        met = (self.least or self.measured) <= self.measured and (self.most is None or self.measured <= self.most)
        return [self.what, f"{number(self.measured)} {self.unit}", target, limit and ("met" if met else "MISSED")]


@dataclass(frozen=True)
class Row:
    methods: list[Method]
    figures: Callable[[Results], list[Figure]]
    pace: Pace = field(default_factory=lambda: Pace(1))  # its seconds are a multiple of --seconds
    rounds: int | None = None  # in place of --rounds


def print_figures(figures: Mapping[str, list[Figure]]) -> None:
    cells = [[name, *figure.cells()] for name, row in figures.items() for figure in row]
    print_table([["row", "figure", "measured", "target", ""], *cells], "<<>><")


def compile_all(referee: Referee, rows: dict[str, Row]) -> dict[str, Row]:
    referee.prepare([method for row in rows.values() for method in row.methods])
    return rows


def run_rows(
    description: str | None,
    makers: Mapping[str, Callable[[Referee, Path], Row]],
    prepare: Callable[[Referee, dict[str, Row]], dict[str, Row]] = compile_all,
) -> int:
    """The whole command. A maker is given the folder of examples. The part of a name before "-" picks a group."""
    parser = argparse.ArgumentParser(description=description)
    groups = dict.fromkeys(name.partition("-")[0] for name in makers if "-" in name)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join([*makers, *groups])}; default all")
    parser.add_argument("--examples", type=Path, default=Path("examples"))
    parser.add_argument("--stop-after", type=float, default=math.inf, metavar="S", help="start no row later than this")
    add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.rows) - {*makers, *groups}:
        parser.error(f"no row is called {unknown.pop()}")
    if not (options.examples / "scale.c").exists():
        parser.error(f"{options.examples} has no scale.c; give --examples")

    end = time.monotonic() + options.stop_after
    referee, examples, wanted = Referee(options), options.examples.resolve(), set(options.rows or makers)
    rows = {name: make(referee, examples) for name, make in makers.items() if {name, name.partition("-")[0]} & wanted}
    rows = prepare(referee, rows)

    report, figures = {}, {}
    for name, row in rows.items():
        if time.monotonic() > end:
            print(f"{name}: no time is left", flush=True)
            continue
        start, pace = time.monotonic(), replace(row.pace, seconds=row.pace.seconds * referee.seconds)
        results = referee.contest(name, row.methods, pace, row.rounds) if row.methods else {}
        figures[name] = row.figures(results)
        report[name] = {"methods": results, "figures": figures[name], "seconds": time.monotonic() - start}
        save(report, referee.failures, options.json)
    print_figures(figures)
    return referee.finish(report)
