#!/usr/bin/env python3
"""How much longer other CUDA code in the process takes beside a resident kernel, and what an idle handle costs."""

import argparse
import random
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from contest import add_paths, conclude, new_pool, number, print_table
from driver import Driver
from methods import Unavailable
from neighbour_actions import LIBRARIES, ROUNDS, Actions
from rows import Figure, print_figures
from tenant import KINDS, Habits, Tenant

MOST_WAIT_MS = 10
SETTLE_SECONDS = 0.025  # for a kernel that has given way to come back
PATIENCE_SECONDS = 60

# The kind of handle, and whether it is called all the time. The first run only warms the file system's cache.
CONDITIONS = {
    "cold": (None, False),
    "alone": (None, False),
    "idle": ("tiny", False),
    "busy": ("tiny", True),
    "busy and wide": ("whole", True),
}
BESIDE = [name for name, (kind, _) in CONDITIONS.items() if kind]


@dataclass
class Worker:
    """A process's own. Each condition has a process, since a kernel is unused only once."""

    actions: Actions = field(default_factory=dict)
    tenant: Tenant | None = None


worker = Worker()


@dataclass
class Outcome:
    milliseconds: dict[str, list[float]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    calls: int = 0


def set_up(library: str, kind: str | None, build: Path) -> None:
    try:
        worker.actions = LIBRARIES[library]()
    except ImportError as reason:
        raise Unavailable(str(reason)) from reason
    worker.tenant = Tenant(build, "resident", Habits(*KINDS[kind])) if kind else None


def time_action(name: str, is_busy: bool) -> float:
    timed = worker.actions[name]()
    if worker.tenant:
        time.sleep(SETTLE_SECONDS)
        if not is_busy:
            worker.tenant.call(2)
    time.sleep(random.uniform(0.001, 0.003))
    start = time.perf_counter()
    timed()
    return (time.perf_counter() - start) * 1e3


def time_actions(is_busy: bool) -> Outcome:
    signal.alarm(PATIENCE_SECONDS)
    outcome, tenant = Outcome(), worker.tenant
    if tenant and is_busy:
        tenant.start()
    for name in worker.actions:
        try:
            outcome.milliseconds[name] = [time_action(name, is_busy) for _ in range(ROUNDS)]
        except Exception as error:
            outcome.failures.append(f"{name}: {error!r}")
    if tenant:
        outcome.calls = tenant.finish(PATIENCE_SECONDS)["calls"]
        outcome.failures += [tenant.failure] if tenant.failure else []
    signal.alarm(0)
    return outcome


def compare(library: str, processes: dict[str, ProcessPoolExecutor], failures: list[str]) -> list[Figure]:
    outcomes = {name: processes[name].submit(time_actions, busy).result() for name, (_, busy) in CONDITIONS.items()}
    failures += [f"{library}, {name}: {failure}" for name, outcome in outcomes.items() for failure in outcome.failures]
    table, figures = [[f"{library}: median / most ms", "alone", *BESIDE]], []
    for action, alone in outcomes["alone"].milliseconds.items():
        beside = [outcomes[name].milliseconds.get(action, [np.nan] * ROUNDS) for name in BESIDE]
        table.append([f"  {action}", *(f"{number(float(np.median(t)))} / {number(max(t))}" for t in [alone, *beside])])
        longest = float(np.max(np.array(beside) - np.array(alone)))
        figures.append(Figure(f"longest wait to {action}", longest, "ms", most=MOST_WAIT_MS))
    table.append(["  our checked calls", "", *(str(outcomes[name].calls) for name in BESIDE)])
    print_table(table, "<" + ">" * (len(table[0]) - 1))
    return figures


def idleness(build: Path) -> list[Figure]:
    """A kernel that still ran would keep a synchronisation waiting for a lease."""
    driver = Driver()
    tenants = [Tenant(build, route, Habits(*KINDS["relayed"])) for route in ("resident", "threads")]
    for tenant in tenants:
        tenant.call(100)
    time.sleep(1)
    used = time.process_time()
    time.sleep(0.5)
    used, start = time.process_time() - used, time.perf_counter()
    driver.synchronise()
    waited = time.perf_counter() - start
    for tenant in tenants:
        tenant.finish(PATIENCE_SECONDS)
    return [
        Figure("the process's CPU use, 1 s after the last call", used / 0.5 * 100, "%", most=1),
        Figure("synchronising then", waited * 1e3, "ms", most=0.5),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", help=f"any of {', '.join(LIBRARIES)}; default all")
    add_paths(parser)
    options = parser.parse_args()
    if unknown := set(options.libraries) - set(LIBRARIES):
        parser.error(f"no library is called {unknown.pop()}")

    # All get ready at once, and then take the GPU in turn.
    everyone = {library: {name: new_pool(1) for name in CONDITIONS} for library in options.libraries or LIBRARIES}
    ready = {
        library: [process.submit(set_up, library, CONDITIONS[name][0], options.build) for name, process in own.items()]
        for library, own in everyone.items()
    }
    problems = {library: [problem for job in jobs if (problem := job.exception())] for library, jobs in ready.items()}
    figures, failures = {}, list[str]()
    for library, processes in everyone.items():
        try:
            if problems[library]:
                raise problems[library][0]
            figures[library] = compare(library, processes, failures)
        except Unavailable as reason:
            print(f"{library}: {reason}\n")
        except Exception as error:
            failures.append(f"{library}: {error!r}")
    with suppress(Unavailable):
        figures["idle"] = idleness(options.build)
    print_figures(figures)
    return conclude(figures, failures, options.json)


if __name__ == "__main__":
    sys.exit(main())
