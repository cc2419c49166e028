#!/usr/bin/env python3
"""Measures `hotloop serve` on loopback against hand-written servers, and under load."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contest import Referee, Results, fastest, ratio, relate
from latency import Rows
from load import kill_a_replica, overload
from methods import Direct, Method, PyTorch, Route, gpu_library
from remote import AiohttpHost, Behind, EchoHost, Host, Served
from rows import Figure, Row, run_rows
from servers import why_no_haproxy
from timing import Pace
from workload import Workload

SOCKETS = ("tcp", "udp", "unix")


def extra_us(results: Results, name: str, base: str) -> float | None:
    return relate(fastest(results, name), fastest(results, base), lambda a, b: a.p50_us - b.p50_us)


def echo_of(workload: Workload, kind: str) -> Method:
    return Behind(f"echo, {kind}", workload, Direct("direct", workload), EchoHost, kind)


def small(referee: Referee, examples: Path) -> Row:
    scale = Rows(referee, examples).scale(256)
    methods: list[Method] = [Served("http", scale, "serial", transport="http")]
    for kind in SOCKETS:
        methods += [Served(kind, scale, "serial", transport=kind), echo_of(scale, kind)]

    def figures(results: Results) -> list[Figure]:
        return [
            *(Figure(f"{kind} - echo", extra_us(results, kind, f"echo, {kind}"), "us", most=1.5) for kind in SOCKETS),
            Figure("http - tcp", extra_us(results, "http", "tcp"), "us", most=20),
        ]

    return Row(methods, figures, Pace(2), rounds=2 * referee.rounds)


def gain(results: Results, rival: str, ours: str, least: float | None = None) -> Figure:
    return Figure(f"{rival} / {ours}", ratio(fastest(results, rival), fastest(results, ours)), least=least)


def split(results: Results, kind: str) -> list[Figure]:
    """No server can beat the sum of a bare echo and the call."""
    ours, echo, call, rival = (fastest(results, name) for name in (kind, f"echo, {kind}", "call", f"cuBLAS, {kind}"))
    bound_us = relate(echo, call, lambda a, b: a.p50_us + b.p50_us)
    inside_us, beyond_echo_us = ours.server_us if ours else None, extra_us(results, kind, f"echo, {kind}")
    return [
        gain(results, f"cuBLAS, {kind}", kind, 2),
        Figure("  the bound: cuBLAS / (echo + call)", rival.p50_us / bound_us if rival and bound_us else None),
        Figure("  the echo", echo.p50_us if echo else None, "us"),
        Figure("  the server's own time", inside_us, "us"),
        Figure("  the rest", beyond_echo_us - inside_us if beyond_echo_us and inside_us else None, "us"),
    ]


def against_cublas(referee: Referee, examples: Path) -> Row:
    mlp = Rows(referee, examples).example("mlp")
    methods: list[Method] = [Route("call", mlp, "resident")]
    for kind in SOCKETS:
        methods += [Served(kind, mlp, "resident", transport=kind), echo_of(mlp, kind)]
        methods += [Behind(f"cuBLAS, {kind}", mlp, variant, Host, kind) for variant in gpu_library(mlp)]
    return Row(methods, lambda results: [figure for kind in SOCKETS for figure in split(results, kind)], Pace(2))


def against_pytorch(referee: Referee, examples: Path) -> Row:
    mlp, rival = Rows(referee, examples).example("mlp"), "PyTorch, aiohttp"
    methods: list[Method] = [Served(kind, mlp, "resident", transport=kind) for kind in ("tcp", "http")]
    methods.append(Behind(rival, mlp, PyTorch("PyTorch", mlp), AiohttpHost, "http"))
    return Row(methods, lambda results: [gain(results, rival, "tcp", 10), gain(results, rival, "http")], Pace(2))


def overloaded(referee: Referee, examples: Path) -> list[Figure]:
    """The kernel is slow enough for one core to offer twice the load that another can serve."""
    kernel = [examples / "mlp.c", "n=400", "w=random", "--bind", "n,w"]
    requests = 100_000 if referee.options.quick else 1_000_000
    run = overload(referee.parts.parent / "hotloop", kernel, 1000, requests, 4 * referee.seconds)
    report, settled = run.report, run.resident_mb[len(run.resident_mb) // 4 :]
    return [
        Figure("sustainable rate", run.sustainable_hz, "Hz"),
        Figure("rate sent / sustainable", report["sent_hz"] / run.sustainable_hz, least=1.98),
        Figure("answered, and right", report["checked"], "requests"),
        Figure("refused", report["refused"], "requests"),
        Figure("neither", report["sent"] - report["checked"] - report["refused"], "requests", most=0),
        Figure("p99 of the answered, from when due", report["routes"][0]["p99_us"] / 1000, "ms"),
        Figure("the worker's memory", max(settled), "MB"),
        Figure("  its growth after the first quarter", max(settled) - settled[0], "MB", most=1),
    ]


def replicas(referee: Referee, examples: Path) -> list[Figure]:
    if reason := why_no_haproxy():
        return [Figure(f"wrong or lost; {reason}", None, "requests", most=0)]
    outcomes = kill_a_replica(referee.parts.parent / "hotloop", examples, 3000 if referee.options.quick else 30_000)
    return [
        Figure("answered, and right", outcomes["right"], "requests"),
        *(Figure(outcome, outcomes[outcome], "requests", most=0) for outcome in ("wrong", "lost")),
    ]


def under_load(measure: Callable[[Referee, Path], list[Figure]], referee: Referee, examples: Path) -> Row:
    def figures(_: Results) -> list[Figure]:
        try:
            return measure(referee, examples)
        except Exception as error:
            referee.failures.append(f"{measure.__name__}: {error}")
            return [Figure("failed", None)]

    return Row([], figures)


ROWS: dict[str, Callable[[Referee, Path], Row]] = {
    "small": small,
    "mlp-cublas": against_cublas,
    "mlp-pytorch": against_pytorch,
    "overload": partial(under_load, overloaded),
    "replicas": partial(under_load, replicas),
}

if __name__ == "__main__":
    sys.exit(run_rows(__doc__, ROWS))
