"""The ways to get a workload's answer: Hotloop's routes and their rivals."""

import ctypes as c
import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path

import numpy as np
from timing import Caller, CallFailed, WrongResult, timer
from workload import TYPES, Workload

HL_ERROR_ROUTE = 4
OMP_PAUSE_SOFT = 1
AT_ONCE = 1e-9  # as the time for measuring, it stops prepare from tuning
CORES = len(os.sched_getaffinity(0))
MIB = 1 << 20


@dataclass(frozen=True)
class Traffic:
    """As hl_traffic."""

    to_gpu: int
    from_gpu: int
    staging_bytes: int

    def describe(self) -> str:
        if not self.staging_bytes:
            return ""
        return "{:.1f} MiB up, {:.1f} down, {:.1f} of staging".format(*(size / MIB for size in astuple(self)))


@dataclass(frozen=True)
class Timed:
    samples: np.ndarray
    how: str = ""
    traffic: Traffic | None = None
    server_us: float | None = None  # the median of a server's own time


class Unavailable(Exception):
    """The method does not apply here, which is no failure."""


@dataclass(frozen=True)
class Method(ABC):
    """Methods with one name are variants, and the fastest speaks for them all."""

    name: str
    workload: Workload

    @property
    def process(self) -> str:
        """Which worker process it runs in."""
        return "main"

    @property
    def library(self) -> str | None:
        """Which of the workload's compiled callers it needs."""
        return None

    @property
    def starter(self) -> Callable[[], None] | None:
        """What its process can do ahead of time, such as a slow import."""
        return None

    def check_limits(self) -> None:  # noqa: B027
        """May raise Unavailable, before the arrays are made."""

    def warm(self, caller: Caller) -> None:  # noqa: B027
        """Does ahead of time, and beside other work, whatever compiling it would wait for."""

    @abstractmethod
    def time(self, caller: Caller) -> Timed:
        """Sets up from nothing, times, and leaves nothing running."""


class BenchParam(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("type", c.c_char_p),
        ("number", c.c_char_p),
        ("data", c.c_void_p),
        ("count", c.c_size_t),
        ("bound", c.c_bool),
        ("largest", c.c_int64),
    )


class HlArg(c.Structure):
    _fields_ = (("words", c.c_uint64 * 11),)


class BenchChecked(c.Structure):
    _fields_ = (("handle", c.c_void_p), ("args", c.POINTER(HlArg)), ("count", c.c_size_t), ("result", c.c_void_p))


def as_argument(caller: Caller, param: BenchParam) -> HlArg:
    convert = timer(caller.parts).bench_argument
    convert.restype = HlArg
    argument: HlArg = convert(c.byref(param))
    return argument


class HlTraffic(c.Structure):
    _fields_ = (("counts", c.c_uint64 * 3),)


class BenchRoute(c.Structure):
    _fields_ = (
        ("entry", c.c_void_p),
        ("kernel", c.c_void_p),
        ("path", c.c_char_p),
        ("function", c.c_char_p),
        ("route", c.c_char_p),
        ("threads", c.c_int),
        ("no_checks", c.c_bool),
        ("rate_hz", c.c_double),
        ("seconds", c.c_double),
        ("params", c.POINTER(BenchParam)),
        ("param_count", c.c_size_t),
        ("taken", c.c_char_p),
        ("shape", c.c_char_p),
        ("prepare_ms", c.c_double),
    )


@dataclass(frozen=True)
class Route(Method):
    """Hotloop, through its typed entry."""

    route: str
    threads: int = 0
    no_checks: bool = False

    @property
    def library(self) -> str:
        return "entry"

    @property
    def path(self) -> Path:
        return self.workload.case.path

    def describe(self, name: str, value: np.ndarray) -> BenchParam:
        kind = next((kind for kind, dtype in TYPES.items() if dtype == value.dtype), "struct")
        number = None if value.ndim else repr(value.item() + 0).encode()
        bound = name in self.workload.case.bound
        return BenchParam(name.encode(), kind.encode(), number, value.ctypes.data, value.size, bound)

    def params(self, caller: Caller) -> list[BenchParam]:
        """What it is bound to and prepared with."""
        return [self.describe(argument.name, caller.values[argument.name]) for argument in self.workload.case.arguments]

    def checked_call(self, caller: Caller, handle: int | None) -> BenchChecked:
        args = [as_argument(caller, param) for param in self.params(caller) if not param.bound]
        result = caller.values["return"].ctypes.data if self.workload.case.returns else None
        return BenchChecked(handle, (HlArg * len(args))(*args), len(args), result)

    @contextmanager
    def opened(self, caller: Caller, measuring_seconds: float = 0) -> Iterator[BenchRoute]:
        case, hotloop = self.workload.case, timer(caller.parts)
        params = self.params(caller)
        route = BenchRoute(
            path=bytes(self.path),
            function=case.function.encode(),
            route=self.route.encode(),
            threads=self.threads,
            no_checks=self.no_checks,
            rate_hz=1 / caller.pace.sleep if caller.pace.sleep else 0,
            seconds=measuring_seconds,
            params=(BenchParam * len(params))(*params),
            param_count=len(params),
        )
        try:
            status = hotloop.bench_route_open(c.byref(route))
            if status:
                raise Unavailable(hotloop.hl_last_error().decode()) if status == HL_ERROR_ROUTE else CallFailed
            yield route
        except CallFailed:
            raise CallFailed(hotloop.hl_last_error().decode()) from None
        finally:
            hotloop.hl_kernel_close(c.c_void_p(route.kernel))

    def warm(self, caller: Caller) -> None:
        with self.opened(caller, AT_ONCE):
            pass

    def time_calls(self, caller: Caller, route: BenchRoute) -> np.ndarray:
        return caller.time(c.CDLL(str(self.workload.library("entry"))).bench_call, c.addressof(route))

    def time(self, caller: Caller) -> Timed:
        with self.opened(caller) as route:
            samples = self.time_calls(caller, route)
            hotloop = timer(caller.parts)
            hotloop.hl_route_name.restype = c.c_char_p
            taken = hotloop.hl_route_name(hotloop.hl_kernel_route(c.c_void_p(route.kernel)))
            words = [taken if self.route == "auto" else None, route.shape if taken == route.taken else None]
            traffic = hotloop.hl_kernel_traffic
            traffic.restype = HlTraffic
            how = b", ".join(word for word in words if word).decode()
            return Timed(samples, how, Traffic(*traffic(c.c_void_p(route.kernel)).counts))


@dataclass(frozen=True)
class Checked(Route):
    """Through hl_kernel_call, or through submit and wait."""

    in_halves: bool = False

    def time_calls(self, caller: Caller, route: BenchRoute) -> np.ndarray:
        hotloop, call = timer(caller.parts), self.checked_call(caller, route.kernel)
        return caller.time(
            hotloop.bench_call_halves if self.in_halves else hotloop.bench_call_checked, c.addressof(call)
        )


@dataclass(frozen=True)
class Crowded(Route):
    """Beside other processes, each of which keeps a core busy."""

    hogs: int = CORES

    def time(self, caller: Caller) -> Timed:
        with ExitStack() as running:
            for _ in range(self.hogs):
                hog = running.enter_context(subprocess.Popen(["sh", "-c", "while [ -e /proc/$PPID ]; do :; done"]))
                running.callback(hog.kill)
            return super().time(caller)


@dataclass(frozen=True)
class Direct(Method):
    """The function as cc compiles it, on the calling thread."""

    @property
    def library(self) -> str:
        return "direct"

    def time(self, caller: Caller) -> Timed:
        return Timed(caller.time(c.CDLL(str(self.workload.library("direct"))).bench_call))


@dataclass(frozen=True)
class OpenMP(Method):
    threads: int
    fast_math: bool

    @property
    def library(self) -> str:
        return "openmp-fast-math" if self.fast_math else "openmp"

    @property
    def process(self) -> str:
        """Loading libgomp pins the calling thread, and loading fast-math code may turn off subnormals."""
        return self.library

    def time(self, caller: Caller) -> Timed:
        os.environ["OMP_PROC_BIND"] = "true"
        library, gomp = c.CDLL(str(self.workload.library(self.library))), c.CDLL("libgomp.so.1")
        gomp.omp_set_num_threads(self.threads)
        try:
            return Timed(caller.time(library.bench_call), f"{self.threads} threads" + ", -ffast-math" * self.fast_math)
        except WrongResult:
            if self.fast_math:
                raise Unavailable("-ffast-math changes the result") from None
            raise
        finally:
            gomp.omp_pause_resource_all(OMP_PAUSE_SOFT)


def require_gpu() -> None:
    try:
        c.CDLL("libcuda.so.1")
    except OSError:
        raise Unavailable("no NVIDIA driver") from None


@dataclass(frozen=True)
class Cuda(Method):
    """One of rivals/*.cu."""

    variant: str

    @property
    def process(self) -> str:
        return "threaded" if "threaded" in self.variant else "main"

    def time(self, caller: Caller) -> Timed:
        require_gpu()
        if self.process == "threaded":
            os.environ["OMP_PROC_BIND"] = "true"
        path = caller.parts / "libbench_rivals.so"
        if not path.exists():
            raise Unavailable("built without nvcc")
        library, rival = c.CDLL(str(path)), c.c_void_p()
        library.rival_error.restype = c.c_char_p
        try:
            only_link = "link" in self.variant.split()
            function = "link" if only_link else self.workload.case.function
            if library.rival_open(function.encode(), self.variant.encode(), caller.addresses, c.byref(rival)):
                raise CallFailed
            return Timed(caller.time(library.rival_call, rival.value, checked=not only_link), self.variant)
        except CallFailed:
            raise CallFailed(f"{self.variant}: {library.rival_error().decode()}") from None
        finally:
            library.rival_close(rival)


@dataclass(frozen=True)
class PyTorch(Method):
    @property
    def process(self) -> str:
        return "pytorch"

    def time(self, caller: Caller) -> Timed:
        require_gpu()
        try:
            from torch_rivals import RIVALS
        except ImportError as error:
            raise Unavailable(str(error)) from None
        run = RIVALS[self.workload.case.function](caller.values)
        return Timed(caller.time(c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)(lambda *_: run() or 0)), "graph replay")


def routes(workload: Workload, names: list[str]) -> list[Method]:
    return [Route(name, workload, name) for name in names]


def fair_openmp(workload: Workload) -> list[Method]:
    counts = {CORES, CORES * 3 // 4 or 1} | {1 << power for power in range(CORES.bit_length())}
    return [OpenMP("OpenMP", workload, count, fast) for fast in (False, True) for count in sorted(counts)]


def wide_openmp(workload: Workload) -> list[Method]:
    """Jobs of milliseconds never do best on a few of the cores."""
    return [method for method in fair_openmp(workload) if isinstance(method, OpenMP) and method.threads >= CORES // 2]


def cuda_variants(name: str, workload: Workload, *choices: list[str]) -> list[Method]:
    """Every way to take one entry from each list, with and without streaming stores."""
    return [Cuda(name, workload, " ".join(filter(None, words))) for words in product(*choices, ["", "streaming"])]


def gpu_library(workload: Workload) -> list[Method]:
    """The GPU library that an expert would use for this example, in a CUDA graph."""
    function, transfers = workload.case.function, ["graph copies", "graph mapped flag"]
    if function == "matvec":
        return cuda_variants("cuBLAS", workload, transfers)
    if function == "mlp":
        return cuda_variants("cuBLAS", workload, transfers, ["", "epilogue"])
    if function == "fft":
        return cuda_variants("cuFFT", workload, transfers)
    return [PyTorch("PyTorch", workload)] if function in ("lstm", "reverb", "jacobi") else []
