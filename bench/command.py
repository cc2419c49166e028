"""Methods that use the command: `hotloop run`, and a bundle from `hotloop build`."""

import shutil
import subprocess
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from methods import BenchParam, Route, Timed, Unavailable, require_gpu
from python_methods import package, time_from_python
from timing import Caller, CallFailed

DECLINED = 3
CUDA_ROUTES = ("resident", "launch", "pipeline", "packed", "gpu-serial")


def failure_for(status: int, message: str) -> Exception:
    return (Unavailable if status == DECLINED else CallFailed)(message)


def hotloop(caller: Caller, *words: object) -> str:
    command = [str(caller.parts.parent / "hotloop"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise failure_for(done.returncode, done.stderr.strip())
    return done.stdout


def saved_words(method: Route, caller: Caller, folder: Path, zeroed: Collection[str] = ()) -> list[str]:
    """Saves the arrays as they are now, and gives the words for a call with them."""
    case = method.workload.case
    words = [str(case.path), "--function", case.function, "--route", method.route]
    words += ["--bind", ",".join(case.bound)] if case.bound else []
    for name in (argument.name for argument in case.arguments):
        value = caller.values[name]
        if not value.ndim:
            words.append(f"{name}={value.item()!r}")
        elif name in zeroed:
            words.append(f"{name}=zeros:{','.join(map(str, value.shape))}")
        else:
            np.save(folder / f"{name}.npy", value)
            words.append(f"{name}={folder / name}.npy")
    return words


@dataclass(frozen=True)
class Command(Route):
    """A process for each call, from files to files. It carries state on from one to the next."""

    def save_inputs(self, caller: Caller, folder: Path) -> list[str]:
        return saved_words(self, caller, folder, self.only_written(caller))

    def only_written(self, caller: Caller) -> list[str]:
        """A user gives no file for these."""
        case = self.workload.case
        with package(caller).load(case.path, function=case.function) as kernel:
            known = kernel.parameters
        return [name for name in case.fresh if known[name].direction == "out"]

    def time(self, caller: Caller) -> Timed:
        # One run can take a second, and finds nothing warm that the run before has left.
        caller.pace = replace(caller.pace, least_warm_ups=0, least_samples=1)
        words: list[str] = []
        printed: list[str] = []
        with tempfile.TemporaryDirectory(dir=self.workload.folder) as folder:
            out = Path(folder) / "out"

            def write() -> None:
                words[:] = self.save_inputs(caller, Path(folder))

            def read(text: str) -> None:
                printed[:] = text.split()
                for path in out.iterdir():
                    value = caller.values[path.stem]
                    value[...] = np.load(path, mmap_mode="r").reshape(value.shape)
                shutil.rmtree(out)

            samples = time_from_python(caller, lambda: hotloop(caller, "run", *words, "--out", out), write, read)
        return Timed(samples, printed[printed.index("on") + 1])


@dataclass(frozen=True)
class Bundled(Route):
    """Through the typed entry of a bundle, which is built for the default processors and this machine's GPU."""

    @property
    def path(self) -> Path:
        return self.workload.folder / f"{self.route}.hotloop"

    def params(self, caller: Caller) -> list[BenchParam]:
        return [param for param in super().params(caller) if not param.bound]

    def warm(self, caller: Caller) -> None:
        with tempfile.TemporaryDirectory(dir=self.workload.folder) as folder:
            words = saved_words(self, caller, Path(folder), zeroed=self.workload.case.fresh)
            if self.route in CUDA_ROUTES:
                require_gpu()
                words += ["--gpu", "native"]
            hotloop(caller, "build", *words, "-o", self.path, "--header", f"{folder}/entry.h")

    def time(self, caller: Caller) -> Timed:
        if not self.path.exists():
            self.warm(caller)
        return super().time(caller)
