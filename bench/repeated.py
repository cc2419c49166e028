"""Large workloads whose data costs little to make and to check, because it repeats."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from contest import Referee
from workload import REFERENCE, Arrays, Case, Workload

DRAWS = 2


@dataclass(frozen=True)
class Job:
    """An example whose first parameter counts iterations that are all alike. Any returned value is a sum over them."""

    call: str
    line: str  # an `args` line, with {n} for the count and {halo} for the count plus `halo`
    period: int  # the data repeats after this many iterations; a prime, so that a misplaced chunk shows
    bind: str = ""
    halo: int = 0
    random_bits: bool = False

    def case(self, examples: Path, n: int) -> Case:
        fields = {"call": self.call, "bind": self.bind, "calls": str(DRAWS)}
        if self.random_bits:
            fields["tolerance"] = "0"
        path = examples / f"{self.call.split()[0]}.c"
        return Case(path, fields, self.line.format(n=n, halo=n + self.halo), number=1, seed=1)

    def workload(self, referee: Referee, examples: Path, n: int, pinned: bool = False) -> Workload:
        plain = referee.workload(self.case(examples, n))
        return Repeated(plain.case, plain.folder, pinned, job=self)


@dataclass(frozen=True)
class Repeated(Workload):
    """Its draws hold one period of each array. The timed loop repeats them."""

    job: Job = field(kw_only=True)

    def make_data(self) -> None:
        job, count = self.job, self.case.arguments[0]
        n = int(count.values or 0)
        one, none = (job.case(self.case.path.parent, size) for size in (job.period, 0))
        lengths = {
            a.name: math.prod(a.shape) - math.prod(b.shape) for a, b in zip(one.arguments, none.arguments, strict=True)
        }
        for name in one.fresh:
            draws = one.inputs[name].reshape(DRAWS, -1)
            if job.random_bits:
                draws.view(np.uint8)[:] = np.random.default_rng(1).integers(256, size=(DRAWS, draws[0].nbytes))
            draws[:, lengths[name] :] = draws[:, : draws.shape[1] - lengths[name]]

        results = one.by_cc(REFERENCE)
        if one.returns:
            one.inputs[count.name][...] = n % job.period
            results["return"] = results["return"] * (n // job.period) + one.by_cc(REFERENCE)["return"]
        one.inputs[count.name][...] = n

        def periods(arrays: Arrays) -> Arrays:
            return arrays | {name: arrays[name].reshape(DRAWS, -1)[:, : lengths[name]].copy() for name in one.fresh}

        self.save(DRAWS, periods(one.inputs), periods(results))
