#!/usr/bin/env python3
"""Times a call through every interface, and the slow paths, each beside its best alternative."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from command import Bundled, Command
from contest import Referee, Results, fastest, ratio, relate
from large import SCALE
from latency import Rows, maker
from methods import CORES, MIB, Checked, Method, OpenMP, Route, fair_openmp, routes, wide_openmp
from python_methods import FromPython
from remote import Served
from rows import Figure, Row, run_rows
from slow_paths import Loading, LongInput, Memcpy, Moving, NumpyLoad, Opening, empty_cache
from timing import ONCE, Pace
from workload import Workload, read_cases

HERE = Path(__file__).resolve().parent
SIZES = {"16": 16, "4k": 4 << 10, "1m": MIB, "64m": 64 * MIB, "1g": 1024 * MIB}
AUTO_TAKES = ["serial", "threads", "resident", "launch", "pipeline", "packed"]
FORCED = [*AUTO_TAKES, "opencl", "gpu-serial"]
FORCED_SIZES = ("4k", "1m")
KERNELS = ("align", "cipher", "equaliser", "lidar", "stereo", "tracker")
TRANSPORTS = {"TCP": "tcp", "UDP": "udp", "Unix": "unix", "HTTP binary": "http", "HTTP JSON": "json"}
TYPED = "typed C"
LARGE_ELEMENTS, HUGE_ELEMENTS = 1 << 22, 1 << 28
STATE_BYTES, FILE_BYTES = 16 * MIB, 256 * MIB

# Rows share these, and with them their reference and their compiled callers.
scales: dict[int, Workload] = {}


def scale(rows: Rows, size: int) -> Workload:
    if size not in scales:
        n = size // 4
        scales[size] = rows.scale(n) if n < SCALE.period else SCALE.workload(rows.referee, rows.examples, n)
    return scales[size]


def in_process(workload: Workload, route: str) -> list[Method]:
    return [
        Route(TYPED, workload, route),
        Checked("checked C", workload, route),
        Checked("submit and wait", workload, route, in_halves=True),
        FromPython("Python", workload, route, gives_numbers=True),
        Bundled("bundle", workload, route),
    ]


def over_typed(results: Results) -> list[Figure]:
    """The worst of the interfaces that need no other process."""
    others = [fastest(results, name) for name in ("checked C", "submit and wait", "Python", "bundle")]
    worst = max(filter(None, others), key=lambda result: result.p50_us, default=None)
    extra = relate(worst, fastest(results, TYPED), lambda a, b: a.p50_us - b.p50_us)
    return [Figure("slowest in-process interface - typed C", extra, "us")]


def openmp(workload: Workload) -> list[Method]:
    """The longer a job, the fewer counts of threads are worth their trial."""
    if workload.case.elements >= HUGE_ELEMENTS:
        return [OpenMP("OpenMP", workload, count, fast_math=False) for count in {CORES, CORES // 2 or 1}]
    return (fair_openmp if workload.case.elements < LARGE_ELEMENTS else wide_openmp)(workload)


def under_auto(workload: Workload) -> Row:
    typed, *others = in_process(workload, "auto")
    methods = [typed, *openmp(workload), *others]
    methods.append(Command("command", workload, "auto"))
    for name, transport in TRANSPORTS.items():
        methods.append(Served(name, workload, "auto", transport=transport, leaves_running=transport != "json"))

    def figures(results: Results) -> list[Figure]:
        cost = ratio(fastest(results, TYPED), fastest(results, "OpenMP"))
        return [Figure("auto / fair OpenMP", cost, most=1.1), *over_typed(results)]

    return Row(
        methods,
        figures,
        Pace(0.5, least_warm_ups=1, least_samples=3 if workload.case.elements < HUGE_ELEMENTS else 2),
        1,
    )


def sized(rows: Rows, size: int) -> Row:
    return under_auto(scale(rows, size))


def example(rows: Rows, name: str) -> Row:
    return under_auto(rows.example(name))


def kernel(rows: Rows, name: str) -> Row:
    return under_auto(rows.referee.workload(read_cases(HERE / "kernels" / f"{name}.c")[0]))


def forced(rows: Rows, route: str, size: int) -> Row:
    workload = scale(rows, size)
    return Row([*in_process(workload, route), Served("TCP", workload, route)], over_typed, Pace(0.5), 1)


def times(results: Results, ours: str, rival: str, less: str | None = None) -> Figure:
    """`less` is a part of our time that the rival does not have."""
    time, other, part = (fastest(results, name) for name in (ours, rival, less or ours))
    measured = (time.p50_us - (part.p50_us if less else 0)) / other.p50_us if time and other and part else None
    return Figure(f"({ours} - {less}) / {rival}" if less else f"{ours} / {rival}", measured)


def slow(rows: Rows) -> Row:
    mlp, small, state = rows.example("mlp"), scale(rows, SIZES["16"]), scale(rows, STATE_BYTES)
    unbound = read_cases(mlp.case.path)[0]
    unbound.bound.remove("w")
    unbound.fresh.insert(0, "w")
    weights = rows.referee.workload(unbound)
    methods: list[Method] = [
        Loading("cc", mlp, CORES, fast_math=False, compiles=True),
        Loading("dlopen", mlp, CORES, fast_math=False),
        Memcpy("memcpy", weights, "w"),
        NumpyLoad("numpy.load", small, FILE_BYTES),
        Command("run", small, "serial"),
        LongInput("run with a large .npy", small, "serial", size=FILE_BYTES),
    ]
    pairs: list[tuple[str, str, str | None]] = [("run with a large .npy", "numpy.load", "run")]
    for route in ("threads", "resident", "auto"):
        cold, warm = f"{route}: cold {'prepare' if route == 'auto' else 'compile'}", f"{route}: warm prepare"
        methods += [Opening(cold, mlp, route, cold=True), Opening(warm, mlp, route)]
        pairs += [(cold, "cc", None), (warm, "dlopen", None)]
        if route != "auto":
            call, rebind, read = (f"{route}: {what}" for what in ("call", "rebind and call", "read state"))
            methods += [Route(call, mlp, route), Moving(rebind, weights, route, array="w")]
            methods.append(Moving(read, state, route, array="y"))
            pairs += [(rebind, "memcpy", call), (read, "memcpy", None)]
    return Row(methods, lambda results: [times(results, *pair) for pair in pairs], rounds=1)


def compiled_ahead(method: Route) -> list[Method]:
    """A forced route compiles what `auto` would. To prepare a huge call on every route would take longer than that."""
    names = [method.route] if method.route != "auto" else AUTO_TAKES
    if method.workload.case.elements >= HUGE_ELEMENTS:
        names = ["serial", "threads", "pipeline"]
    return routes(method.workload, names)


def prepare(referee: Referee, rows: dict[str, Row]) -> dict[str, Row]:
    """Compiles on all cores, but lets `auto` measure alone, once for each workload.

    A bundle and a server cannot use that plan, so they are given the route that it takes.
    """
    start = time.monotonic()

    def say(what: str) -> None:
        print(f"{time.monotonic() - start:.0f} s: {what}", flush=True)

    methods = [method for row in rows.values() for method in row.methods]
    ours = [method for method in methods if isinstance(method, Route)]
    ahead = dict.fromkeys(each for method in ours for each in compiled_ahead(method))
    referee.prepare([*ahead, *(method for method in methods if not isinstance(method, Route))])
    say("compiled")

    taken: dict[Workload, str] = {}
    for workload in dict.fromkeys(method.workload for method in ours if method.route == "auto"):
        outcome = referee.attempt(Opening("the first prepare", workload, "auto"), ONCE)
        taken[workload] = "auto" if isinstance(outcome, str) else outcome.how
        took = outcome if isinstance(outcome, str) else f"{outcome.how}, in {outcome.samples[0] / 1e3:.0f} ms"
        say(f"for {workload.case.path.name} with {workload.case.elements} elements, auto took {took}")

    def follow(method: Method) -> Method:
        if isinstance(method, Bundled | Served) and method.route == "auto":
            return replace(method, route=taken[method.workload])
        return method

    rows = {name: replace(row, methods=list(map(follow, row.methods))) for name, row in rows.items()}
    methods = [method for row in rows.values() for method in row.methods]
    firsts = [method for method in methods if isinstance(method, Route) and method.name in ("bundle", "TCP")]
    referee.warm(list({(method.name, method.workload, method.route): method for method in firsts}.values()))
    say("built the bundles, and compiled for the servers\n")
    return rows


EXAMPLES = sorted(path.stem for path in (HERE.parent / "examples").glob("*.c"))
MAKERS: dict[str, Callable[[Rows], Row]] = {
    **{f"size-{name}": partial(sized, size=size) for name, size in SIZES.items()},
    "slow": slow,
    **{f"kernel-{name}": partial(kernel, name=name) for name in KERNELS},
    **{f"example-{name}": partial(example, name=name) for name in EXAMPLES},
    **{
        f"route-{route}-{size}": partial(forced, route=route, size=SIZES[size])
        for route in FORCED
        for size in FORCED_SIZES
    },
}

if __name__ == "__main__":
    with empty_cache():
        sys.exit(run_rows(__doc__, {name: maker(make) for name, make in MAKERS.items()}, prepare))
