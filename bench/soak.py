#!/usr/bin/env python3
"""Very many checked calls to stateful kernels, across leases, idle gaps and rebinding, beside other CUDA code."""

import argparse
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from contest import add_paths, conclude, print_table
from driver import MIB, Driver
from methods import CORES, Unavailable
from rows import Figure, print_figures
from tenant import KINDS, Habits, Tenant
from timing import CallFailed

TARGETS = {"resident": 100_000_000, "threads": 10_000_000}
MIX = ("tiny", "small", "relayed", "long", "fixed")  # which fit on the GPU together
TEAM = 4
SPARE_CORES = 3  # for the keepers and the neighbour
WARM_SHARE = 0.1  # of the run, after which memory should stay as it is
MOST_GROWTH_MIB = 4
FILLS_A_WAIT = 250
PATIENCE_SECONDS = 5


def habits_of(kind: str, threads: int, calls: int) -> Habits:
    """The rare events are spaced for a handle that makes about that many calls."""
    return Habits(*KINDS[kind], threads, *(max(calls // events, 1) for events in (500, 5, 10)))


def cast(route: str, calls: int, mix: list[str], handles: int) -> list[tuple[str, Habits]]:
    if route == "threads":
        return [("small", habits_of("small", min(TEAM, CORES), calls))]
    kinds = [*mix, *["tiny"] * handles][:handles]
    share = calls // handles
    return [(kind, habits_of(kind, 0, share if kind in ("tiny", "small") else share // 4)) for kind in kinds]


def host_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / MIB


def read_all(gauges: dict[str, Callable[[], float]]) -> dict[str, float]:
    """The least of a few readings, as the neighbour and rebinding hold memory for a moment."""
    readings = []
    for _ in range(5):
        time.sleep(0.01)
        readings.append({name: gauge() for name, gauge in gauges.items()})
    return {name: min(reading[name] for reading in readings) for name in gauges}


@dataclass
class Neighbour:
    """Fills memory every 2 ms, and now and then does something that waits for the whole GPU."""

    actions: int = 0
    failure: str = ""
    done: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        try:
            driver = Driver()
            waits = (driver.allocate_and_free, driver.synchronise, driver.register_memory)
            while not self.done.wait(0.002):
                turn, fills = divmod(self.actions, FILLS_A_WAIT)
                (driver.fill_memory if fills else waits[turn % len(waits)])()
                self.actions += 1
        except CallFailed as failure:
            self.failure = str(failure)


def watch(tenants: list[Tenant], calls: int, seconds: float, cut: threading.Event, on_warm: Callable[[], None]) -> None:
    """Returns when the calls are made, the time is up, or something has failed."""
    start, shown, is_warm = time.monotonic(), 0.0, False
    while not cut.wait(0.05) and not any(tenant.failure for tenant in tenants):
        made, taken = sum(tenant.progress.calls for tenant in tenants), time.monotonic() - start
        if not is_warm and max(made / calls, taken / seconds) >= WARM_SHARE:
            is_warm = True
            on_warm()
        if made >= calls or taken >= seconds:
            return
        if taken >= shown + 10:
            shown = taken
            wrong = sum(tenant.progress.wrong + tenant.progress.missteps for tenant in tenants)
            print(f"{taken:.0f} s: {made} calls, {wrong} wrong, {host_mib():.1f} MiB", flush=True)


def soak(route: str, options: argparse.Namespace, cut: threading.Event, failures: list[str]) -> list[Figure]:
    calls = options.calls or TARGETS[route]
    kinds, habits = zip(*cast(route, calls, options.kinds, options.handles), strict=True)
    with ThreadPoolExecutor() as pool:
        tenants = list(pool.map(lambda seed: Tenant(options.build, route, habits[seed], seed), range(len(kinds))))
    gauges: dict[str, Callable[[], float]] = {"host": host_mib}
    neighbour = Neighbour()
    if route == "resident":
        gauges["GPU"] = Driver().used_mib
        threading.Thread(target=neighbour.run, daemon=True).start()

    warm: dict[str, float] = {}
    start = time.monotonic()
    for tenant in tenants:
        tenant.start()
    watch(tenants, calls, options.seconds, cut, lambda: warm.update(read_all(gauges)))
    for tenant in tenants:
        tenant.ask_to_stop()
    seconds = time.monotonic() - start
    neighbour.done.set()
    last = {} if any(tenant.failure for tenant in tenants) else read_all(gauges)

    total: Counter[str] = Counter()
    table = [[route, "calls", "us a call", "wrong", "missteps", "lost", ""]]
    for kind, tenant in zip(kinds, tenants, strict=True):
        counts = tenant.finish(PATIENCE_SECONDS)
        total.update(counts)
        pace = f"{seconds * 1e6 / max(counts['calls'], 1):.1f}"
        faults = [str(counts[name]) for name in ("wrong", "missteps", "lost")]
        table.append([f"  {kind}", str(counts["calls"]), pace, *faults, tenant.failure or tenant.shape])
        failures += [f"{route}, {kind}: {tenant.failure}"] if tenant.failure else []
    print_table(table, "<>>>>><")
    failures += [f"the neighbour: {neighbour.failure}"] if neighbour.failure else []
    growth = {name: last[name] - warm[name] if warm and last else None for name in gauges}
    return [
        Figure("calls", total["calls"], "", least=TARGETS[route]),
        Figure("wrong replies", total["wrong"], "", most=0),
        Figure("lost calls", total["lost"], "", most=0),
        Figure("steps not taken exactly once", total["missteps"], "", most=0),
        *(Figure(f"growth of {name} memory", mib, "MiB", most=MOST_GROWTH_MIB) for name, mib in growth.items()),
        *(Figure(name.replace("_", " "), total[name], "") for name in ("pauses", "idle_gaps", "rebindings")),
        *([Figure("the neighbour's actions", neighbour.actions, "")] if route == "resident" else []),
        Figure("time", seconds, "s"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", help=f"any of {', '.join(TARGETS)}; default both")
    parser.add_argument("--calls", type=int, help="in place of the target")
    parser.add_argument("--seconds", type=float, default=900, help="after which a route stops short")
    parser.add_argument("--handles", type=int, default=max(CORES - SPARE_CORES, len(MIX)), help="resident at once")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=MIX, help="of handles; any more are tiny")
    add_paths(parser)
    options = parser.parse_args()
    if unknown := set(options.routes) - set(TARGETS):
        parser.error(f"no route is called {unknown.pop()}")
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # a queue for each handle's streams
    cut = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: cut.set())

    figures, failures = {}, list[str]()
    for route in options.routes or TARGETS:
        try:
            figures[route] = soak(route, options, cut, failures)
        except Unavailable as reason:
            print(f"{route}: {reason}\n")
        except CallFailed as failure:
            failures.append(f"{route}: {failure}")
    print_figures(figures)
    return conclude(figures, failures, options.json)


if __name__ == "__main__":
    sys.exit(main())
