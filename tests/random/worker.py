"""A long-lived process that tries programs, and whose crashes and hangs are results like any other."""

import contextlib
import ctypes
import multiprocessing
import os
import re
import signal
import subprocess
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from case_format import Reference, read_cases
from library import HL_ERROR_CHECK, HL_ERROR_ROUTE, HotloopError, Kernel
from statements import PLANTED

# Routes that test the generator: every build of a program must agree, and none may have undefined behaviour.
OTHER_BUILDS = {
    "openmp": "-O2 -fopenmp -w",
    "sanitize": "-O0 -w -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vla-bound -fno-sanitize-recover",
}
MAY_DECLINE = ("pipeline", "packed")


class Failure(NamedTuple):
    route: str  # "cc" if the program itself is at fault
    kind: str
    detail: str


class Outcome(NamedTuple):
    failure: Failure | None
    fault: tuple[int, int] | None = None  # the `args` line that reaches a planted fault, and the fault's line


class Trial:
    """One program. All its `args` lines run on one handle, up to the first that reaches a planted fault."""

    def __init__(self, text, folder):
        self.path, self.probe = folder / "program.c", folder / "probe.c"
        self.path.write_text(text)
        flagged = re.sub(f"(.*){PLANTED}(.*)", r"if (\2) fault_line = __LINE__; else \1", text)
        self.probe.write_text("int fault_line; " + flagged)
        self.threads = (0, 2, 3, 5)[zlib.crc32(text.partition("\n")[0].encode()) % 4]
        self.cases, self.wanted, self.fault = read_cases(self.path), [], None
        reference = Reference(self.probe, "kernel", "-O0 -w -Wl,-z,defs", quiet=True)
        for case in self.cases:
            want = case.call_c(reference.address)
            line = ctypes.c_int.in_dll(reference.library, "fault_line").value
            if line:
                self.fault = (case.number, line)
                break
            self.wanted.append(want)

    def compare(self, route, run):
        for case, want in zip(self.cases, self.wanted, strict=False):
            wrong = case.difference(want, run(case))
            if wrong:
                return Failure(route, "wrong result", f"args {case.number}: {wrong}")
        return None

    def on_cc(self, route):
        build = Reference(self.probe, "kernel", OTHER_BUILDS[route])
        return self.compare(route, lambda case: case.call_c(build.address))

    def on_hotloop(self, route, library):
        try:
            with contextlib.closing(Kernel(library, self.path, "kernel", route, self.threads)) as kernel:
                failure = self.compare(route, kernel.run) or (self.fault and self.misses_fault(route, kernel))
                return Failure(route, "fallback", kernel.fallback()) if kernel.fallback() else failure
        except HotloopError as error:
            if error.status == HL_ERROR_ROUTE and route in MAY_DECLINE:
                return None
            return Failure(route, f"status {error.status}", str(error)[:1000])

    def misses_fault(self, route, kernel):
        number, line = self.fault
        if kernel.fallback():
            return None
        try:
            kernel.run(self.cases[number - 1])
        except HotloopError as error:
            if error.status == HL_ERROR_CHECK and f"{self.path.name}:{line}:" in str(error):
                return None
            if error.status == HL_ERROR_ROUTE:
                raise
            return Failure(route, "wrong fault", f"args {number} should fail at line {line}: {error}")
        return Failure(route, "missed fault", f"args {number} should fail at line {line}")


def serve(pipe, library, folder):
    """Sends the name of each route as it starts, and then the Outcome."""
    while True:
        try:
            text, routes = pipe.recv()
        except EOFError:
            return
        try:
            trial, failure = Trial(text, Path(folder)), None
            for route in routes:
                pipe.send(route)
                failure = trial.on_cc(route) if route in OTHER_BUILDS else trial.on_hotloop(route, library)
                if failure:
                    break
            pipe.send(Outcome(failure, trial.fault))
        except subprocess.CalledProcessError as error:
            pipe.send(Outcome(Failure("cc", "does not compile", error.stderr or "")))


class Worker:
    def __init__(self, library, timeout):
        self.library, self.timeout, self.process = library, timeout, None

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.folder = tempfile.TemporaryDirectory()
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.library, self.folder.name), daemon=True)
        self.process.start()
        theirs.close()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.folder.cleanup()
        self.process = None

    def run(self, text, routes):
        if not self.process:
            self.start()
        self.pipe.send((text, routes))
        message = "cc"
        while isinstance(message, str):
            message = self.receive(message)
        # A failure may have damaged the process, or left the GPU's context unusable.
        if message.failure and message.failure.kind not in ("does not compile", "fallback"):
            self.close()
        return message

    def receive(self, route):
        if not self.pipe.poll(self.timeout):
            return Outcome(Failure(route, "hang", f"no answer in {self.timeout} s"))
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode or 0
            return Outcome(Failure(route, "crash", signal.strsignal(-code) if code < 0 else f"exit status {code}"))


def prepare_environment(routes):
    """Workers inherit it."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="3", OMP_WAIT_POLICY="passive")
    if "sanitize" in routes:
        runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
        os.environ.update(LD_PRELOAD=runtime, ASAN_OPTIONS="detect_leaks=0")
