#!/usr/bin/env python3
"""Compare Hotloop with cc on random programs. README.md says what they hold."""

import argparse
import contextlib
import ctypes
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cases"))

from generate import generate, render, walk
from statements import Removable
from worker import OTHER_BUILDS, Worker, prepare_environment


def reduce(worker, code, outcome):
    """Removes each part of `code` without which it fails in the same way. Returns the text and its outcome."""
    removed, tried, failure = set(), set(), outcome.failure

    def untried():
        parts = [part for part in walk(code, removed) if isinstance(part, Removable) and id(part) not in tried]
        return max(parts, key=lambda part: len(render(part, removed)), default=None)

    # A declaration can go only after its uses have, which takes a second pass.
    for _ in range(2):
        tried.clear()
        while part := untried():
            tried.add(id(part))
            smaller = worker.run(render(code, removed | {id(part)}), [failure.route])
            if smaller.failure and smaller.failure[:2] == failure[:2]:
                removed.add(id(part))
                outcome = smaller
    return render(code, removed), outcome


def as_case(text, name, outcome):
    """Notes go at the end, so that line numbers hold. Only the `args` line that reaches a fault expects it."""
    if outcome.failure.kind.endswith(" fault"):
        number, line = outcome.fault
        args = [row for row in text.splitlines() if row.startswith("// args:")][number - 1]
        text = text.replace("// args:", "// also:") + f"{args}\n// expect: error {name}:{line}\n"
    return text + "".join(f"// {row}\n" for row in ": ".join(outcome.failure).splitlines())


class Campaign:
    def __init__(self, options):
        self.options, self.counts, self.lock = options, Counter(), threading.Lock()
        self.seeds = iter(options.only or range(options.seed, options.seed + options.count))
        self.deadline = time.monotonic() + options.seconds

    def next_seed(self):
        with self.lock:
            return next(self.seeds, None) if time.monotonic() < self.deadline else None

    def work(self):
        options = self.options
        with contextlib.closing(Worker(options.library, options.timeout)) as worker:
            while (seed := self.next_seed()) is not None:
                code = generate(seed, options.max_size)
                text = render(code)
                outcome = worker.run(text, options.routes)
                if outcome.failure and outcome.failure.route != "cc" and options.reduce:
                    text, outcome = reduce(worker, code, outcome)
                with self.lock:
                    self.record(seed, text, outcome)

    def record(self, seed, text, outcome):
        self.counts["failed" if outcome.failure else "passed"] += 1
        self.counts["faults"] += bool(outcome.fault)
        if outcome.failure:
            path = self.options.out / f"seed_{seed}.c"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(as_case(text, path.name, outcome))
            print(f"FAIL {path} on {': '.join(outcome.failure)[:400]}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default="build/libhotloop.so", type=os.path.abspath)
    parser.add_argument("--routes", default="serial,threads", type=lambda text: text.split(","))
    parser.add_argument("--seed", type=int, default=1, help="of the first program")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED", help="try just these programs")
    parser.add_argument("--show", type=int, metavar="SEED", help="print this program, and run nothing")
    parser.add_argument("-j", "--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--max-size", type=int, default=sys.maxsize, help="limit on the sizes n and m")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no program after this long")
    parser.add_argument("--timeout", type=float, default=120, help="seconds after which a route has hung")
    parser.add_argument("--reduce", action="store_true", help="shrink each failing program")
    parser.add_argument("--out", type=Path, default=Path("build/random-failures"), help="folder for failing programs")
    options = parser.parse_args()
    if options.show is not None:
        print(render(generate(options.show, options.max_size)), end="")
        return 0

    if set(options.routes) - set(OTHER_BUILDS):
        try:
            ctypes.CDLL(options.library)
        except OSError as error:
            parser.error(str(error))
    prepare_environment(options.routes)
    campaign = Campaign(options)
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(options.jobs) as pool:
        os.environ["HOTLOOP_CACHE"] = cache
        for job in [pool.submit(campaign.work) for _ in range(options.jobs)]:
            job.result()
    counts = campaign.counts
    skipped = len(list(campaign.seeds))
    print(f"{counts['faults']} programs reached a planted fault")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {skipped} skipped")
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
