#!/usr/bin/env python3
"""Times Hotloop's routes against fair OpenMP and the GPU libraries, at the first `args` line of each case file."""

import argparse
import statistics
import sys
from pathlib import Path

from contest import Referee, Results, add_options, fastest, number, print_table, ratio
from methods import fair_openmp, gpu_library, routes
from timing import Pace
from workload import read_cases

LIBRARIES = ("cuBLAS", "cuFFT", "PyTorch")
RIVALS = ("OpenMP", *LIBRARIES)
GAINS = ("OpenMP/CPU", "OpenMP/best", "library/best")


def gains(results: Results, names: list[str]) -> dict[str, float | None]:
    best, openmp = fastest(results, *names), fastest(results, "OpenMP")
    over_cpu = ratio(openmp, fastest(results, "serial", "threads"))
    return dict(zip(GAINS, [over_cpu, ratio(openmp, best), ratio(fastest(results, *LIBRARIES), best)], strict=True))


def print_summary(everything: dict[str, Results], names: list[str]) -> None:
    table = [["p50 us", *names, "OpenMP", "library", *GAINS, "best p99/p50"]]
    for title, results in everything.items():
        found = [*(fastest(results, name) for name in [*names, "OpenMP"]), fastest(results, *LIBRARIES)]
        best = fastest(results, *names)
        figures = [result.p50_us if result else None for result in found]
        figures += [*gains(results, names).values(), best.p99_us / best.p50_us if best else None]
        table.append([title, *map(number, figures)])
    columns = [[gain for results in everything.values() if (gain := gains(results, names)[key])] for key in GAINS]
    means = [number(statistics.geometric_mean(column) if column else None) for column in columns]
    table.append(["geometric mean", *[""] * (len(names) + 2), *means, ""])
    print_table(table, "<" + ">" * (len(table[0]) - 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--routes", default="serial,threads,resident,launch,pipeline,packed")
    parser.add_argument("--rivals", default="OpenMP,cuBLAS,cuFFT", help=f"any of {','.join(RIVALS)}, or all")
    parser.add_argument("--rate", type=float, metavar="HZ", help="sleep 1/HZ seconds before each call")
    add_options(parser)
    options = parser.parse_args()
    names = list(filter(None, options.routes.split(",")))
    rivals = {rival.lower() for rival in (RIVALS if options.rivals == "all" else options.rivals.split(","))}
    if unknown := rivals - {rival.lower() for rival in RIVALS}:
        parser.error(f"no rival is called '{unknown.pop()}'")
    try:
        cases = {path.stem: read_cases(path.resolve())[0] for path in options.files}
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if len(cases) < len(options.files):
        parser.error("two of the files have the same name")

    referee = Referee(options)
    fields = {}
    for title, case in cases.items():
        workload = referee.workload(case)
        others = fair_openmp(workload) + gpu_library(workload)
        fields[title] = routes(workload, names) + [method for method in others if method.name.lower() in rivals]
    referee.prepare([method for methods in fields.values() for method in methods])

    pace = Pace(referee.seconds, sleep=1 / options.rate if options.rate else 0)
    everything = {title: referee.contest(title, methods, pace) for title, methods in fields.items()}
    print_summary(everything, names)
    return referee.finish({title: {"methods": r, "gains": gains(r, names)} for title, r in everything.items()})


if __name__ == "__main__":
    sys.exit(main())
