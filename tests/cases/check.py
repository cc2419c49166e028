#!/usr/bin/env python3
"""Compare `hotloop run` with the same C file compiled by cc. README.md gives the case format."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from case_format import read_cases

CPU_ROUTES = {"serial", "threads", "auto"}
DOES_NOT_APPLY = 3


def save_arguments(case, folder):
    """The words that give `case` to the command."""
    words = [case.path, "--function", case.function, "--calls", str(case.calls)]
    words += ["--bind", ",".join(case.bound)] if case.bound else []
    for name, value in case.inputs.items():
        if value.ndim:
            np.save(folder / f"{name}.npy", value)
            words.append(f"{name}={folder / name}.npy")
        else:
            words.append(f"{name}={(value.astype(int) if value.dtype == bool else value).item()!r}")
    return words


def try_route(case, want, words, route, options):
    """The outcome, which is 'passed', 'failed' or 'skipped', and its reason."""
    if route == "openmp":
        if case.error:
            return "skipped", "cc cannot run a case that must fail"
        wrong = case.difference(want, case.by_cc("-O3 -march=native -fopenmp"))
        return ("failed", wrong) if wrong else ("passed", "")
    with tempfile.TemporaryDirectory() as out:
        command = [
            *shlex.split(options.under),
            options.hotloop,
            "run",
            *words,
            "--route",
            route,
            "--out",
            out,
            "--json",
        ]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=options.timeout, check=False
            )
        except subprocess.TimeoutExpired:
            return "failed", f"no answer in {options.timeout} s"
        got = case.inputs | {path.stem: np.load(path) for path in Path(out).glob("*.npy")}
    message = done.stderr.strip()[:1500]
    if done.returncode == DOES_NOT_APPLY and message and case.expect == "cpu" and route not in CPU_ROUTES:
        return "skipped", message
    if options.fail_on and re.search(options.fail_on, done.stderr):
        return "failed", message
    if case.error:
        if done.returncode in (1, 2) and case.error in done.stderr:
            return "passed", ""
        return "failed", f"should fail naming '{case.error}'; status {done.returncode}: {message}"
    if done.returncode:
        return "failed", f"status {done.returncode}: {message}"
    wrong = wrong_report(case, route, done.stdout, options) or case.difference(want, got)
    return ("failed", wrong) if wrong else ("passed", "")


def wrong_report(case, route, stdout, options):
    try:
        # The kernel may print before the report does.
        report, _ = json.JSONDecoder().raw_decode(stdout, stdout.rindex("{", 0, stdout.index('"route"')))
    except ValueError:
        return f"prints no JSON report: {stdout[:200]}"
    if route not in ("auto", report["route"]):
        return f"reports route {report['route']}"
    if options.no_fallback and case.expect != "cpu" and report["fallback"]:
        return f"took the CPU fallback: {report['fallback']}"
    return None


def try_case(options, case):
    routes = options.routes.split(",")
    if case.elements > options.max_elements:
        return [(route, "skipped", f"{case.elements} elements are over --max-elements") for route in routes]
    want = {} if case.error else case.by_cc()
    with tempfile.TemporaryDirectory() as folder:
        words = save_arguments(case, Path(folder)) + (["--deadline", options.deadline] if options.deadline else [])
        return [(route, *try_route(case, want, words, route, options)) for route in routes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--hotloop", default="build/hotloop", help="the command to test")
    parser.add_argument("--under", default="", metavar="WORDS", help="a checker to run the command under")
    parser.add_argument("--routes", default="serial,threads,auto", help="'openmp' checks the cases themselves with cc")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="`args` lines to try at once")
    parser.add_argument("--max-elements", type=float, default=float("inf"), help="skip `args` lines with more elements")
    parser.add_argument("--no-fallback", action="store_true", help="fail on the CPU fallback, unless `expect: cpu`")
    parser.add_argument("--fail-on", metavar="PATTERN", help="fail a run whose standard error has it, from a checker")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each run")
    parser.add_argument("--deadline", metavar="SECONDS", help="give each call one, which changes the code")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-v", "--verbose", action="store_true", help="list the passes too")
    options = parser.parse_args()

    paths = [path for given in options.cases for path in (sorted(given.rglob("*.c")) if given.is_dir() else [given])]
    cases = [case for path in paths for case in read_cases(path, options.seed)]
    counts = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        for case, outcomes in zip(cases, pool.map(partial(try_case, options), cases), strict=True):
            for route, outcome, reason in outcomes:
                counts[outcome] += 1
                if outcome != "passed" or options.verbose:
                    print(f"{outcome[:4].upper()} {case.path.name} args {case.number} on {route}: {reason}", flush=True)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
