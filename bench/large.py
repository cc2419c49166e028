#!/usr/bin/env python3
"""Measures large payloads against hand-written rivals, and prints each figure beside its target."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from contest import Referee, Result, Results, fastest, ratio
from methods import MIB, Cuda, Method, Route, routes, wide_openmp
from repeated import Job
from rows import Figure, Row, run_rows
from workload import Workload

SCALE = Job("scale", "n:i32={n} x:f32[{n}] y:f32[{n}]", period=65521)
FIR = Job("fir", "n:i32={n} taps:i32=128 h:f32[128]=-0.1..0.1 x:f32[{halo}] y:f32[{n}]", 65521, "taps,h", halo=127)
TRIGGER = Job(
    "trigger -> i32",
    "windows:i32={n} length:i32=1024 taps:i32=32 threshold:i32=52000 shape:i32[32]=-60..60"
    " adc:i32[{n},1024]=0..255 peak:i32[{n}]",
    period=127,
    bind="length,taps,shape",
)
FLOATS_IN_MIB = MIB // 4


def against_copies(workload: Workload, speed_up: float) -> Row:
    size = workload.case.elements * 2  # bytes each way
    chunks = [kib for kib in (64, 128, 256, 512, 1024, 2048) if size // 1024 <= kib << 10 <= size // 4]
    methods = [*routes(workload, ["pipeline"]), Cuda("cudaMemcpy", workload, "pageable")]
    methods += [Cuda("threaded pipeline", workload, f"{kib} KiB threaded") for kib in chunks]

    def figures(results: Results) -> list[Figure]:
        targets = {"cudaMemcpy": speed_up, "threaded pipeline": 1.2}
        return [gain(results, rival, "pipeline", least) for rival, least in targets.items()]

    return Row(methods, figures)


def against_pinned(workload: Workload) -> Row:
    variants = [f"{blocks} blocks pinned mapped" for blocks in (32, 528, 65536)] + ["8192 KiB pinned copies"]
    methods = routes(workload, ["pipeline"]) + [Cuda("pinned to pinned", workload, variant) for variant in variants]
    return Row(methods, lambda results: [cost(results, "pipeline", "pinned to pinned", 1.1)])


def against_openmp(workload: Workload) -> Row:
    methods = routes(workload, ["pipeline"]) + wide_openmp(workload)
    return Row(methods, lambda results: [gain(results, "OpenMP", "pipeline", 3)])


def against_link(workload: Workload) -> Row:
    raw = next(4 * a.shape[0] * a.shape[1] for a in workload.case.arguments if a.name == "adc")
    methods = [*routes(workload, ["pipeline", "packed"]), Cuda("bare link", workload, f"{raw} bytes link")]

    def figures(results: Results) -> list[Figure]:
        link, packed = fastest(results, "bare link"), fastest(results, "packed")
        return [
            gain(results, "pipeline", "packed", 2),
            gain(results, "bare link", "packed", 1.5),
            gain(results, "OpenMP", "packed", None),
            Figure("the bare link's rate", raw / link.p50_us / 1000 if link else None, "GB/s"),
            Figure("raw bytes / bytes sent", raw / packed.traffic.to_gpu if packed and packed.traffic else None),
        ]

    return Row(methods + wide_openmp(workload), figures)


def against_pipeline(workload: Workload) -> Row:
    return Row(routes(workload, ["pipeline", "packed"]), lambda results: [cost(results, "packed", "pipeline", 1.05)])


def gain(results: Results, rival: str, ours: str, least: float | None) -> Figure:
    return Figure(f"{rival} / {ours}", ratio(fastest(results, rival), fastest(results, ours)), least=least)


def cost(results: Results, ours: str, rival: str, most: float) -> Figure:
    return Figure(f"{ours} / {rival}", ratio(fastest(results, ours), fastest(results, rival)), most=most)


def staging_mib(result: Result | None) -> float | None:
    return result.traffic.staging_bytes / MIB if result and result.traffic else None


@dataclass(frozen=True)
class Payload:
    job: Job
    n: int
    contest: Callable[[Workload], Row]
    route: str = "pipeline"
    pinned: bool = False

    def workload(self, referee: Referee, examples: Path, times: int) -> Workload:
        return self.job.workload(referee, examples, self.n * times, self.pinned)

    def row(self, referee: Referee, examples: Path) -> Row:
        return self.contest(self.workload(referee, examples, 1))

    def tenfold(self, referee: Referee, examples: Path) -> Row:
        sizes = {"once": 1, "ten times": 10}

        def figures(results: Results) -> list[Figure]:
            once, tenfold = (staging_mib(fastest(results, name)) for name in sizes)
            return [
                cost(results, "ten times", "once", 10),
                Figure("staging memory, once", once, "MiB"),
                Figure("staging memory, ten times", tenfold, "MiB", most=once),
            ]

        methods: list[Method] = [
            Route(name, self.workload(referee, examples, sizes[name]), self.route) for name in sizes
        ]
        return Row(methods, figures, rounds=1)


PAYLOADS = {
    "scale-1m": Payload(SCALE, FLOATS_IN_MIB, partial(against_copies, speed_up=2.5)),
    "scale-16m": Payload(SCALE, 16 * FLOATS_IN_MIB, partial(against_copies, speed_up=5)),
    "scale-256m": Payload(SCALE, 256 * FLOATS_IN_MIB, partial(against_copies, speed_up=6)),
    "buffers": Payload(SCALE, 256 * FLOATS_IN_MIB, against_pinned, pinned=True),
    "fir": Payload(FIR, 16 * FLOATS_IN_MIB, against_openmp),
    "trigger": Payload(TRIGGER, 16384, against_link, "packed"),
    "random": Payload(replace(SCALE, random_bits=True), 16 * FLOATS_IN_MIB, against_pipeline, "packed"),
}
ROWS = {name: payload.row for name, payload in PAYLOADS.items()}
ROWS |= {f"tenfold-{name}": payload.tenfold for name, payload in PAYLOADS.items()}

if __name__ == "__main__":
    sys.exit(run_rows(__doc__, ROWS))
