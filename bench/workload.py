"""One `args` line of a case file, made ready for timing: inputs, expected results, and the callers compiled for it."""

import math
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "cases"))
from case_format import SMALL_CASE_BYTES, TYPES, Arrays, Case, read_cases

__all__ = ["TYPES", "Arrays", "Case", "Data", "Workload", "read_cases"]

BASELINE = "-O3 -march=native -fno-math-errno"
FLAGS = {
    "entry": "-O2",
    "direct": f"{BASELINE} -fopenmp-simd",
    "openmp": f"{BASELINE} -fopenmp",
    "openmp-fast-math": f"{BASELINE} -fopenmp -ffast-math",
}
# The same arithmetic as -O0, sooner.
REFERENCE = "-O2 -ffp-contract=off"
# From here one core would take up to a minute over the reference.
THREADED_REFERENCE_BYTES = 128 << 20
MOST_SORTED = 1 << 20


@dataclass(frozen=True)
class Data:
    """An unbound array, and "return", have one more leading axis, with an entry for each draw."""

    draws: int
    inputs: Arrays
    expected: Arrays
    limits: dict[str, tuple[float, float]]
    has_state: bool


@dataclass(frozen=True)
class Workload:
    case: Case
    folder: Path
    pinned: bool = False  # the arrays are library buffers

    def library(self, kind: str) -> Path:
        return self.folder / f"{kind}.so"

    def data(self) -> Data:
        return load(self.folder / "data.pickle")

    def make_data(self) -> None:
        case = self.case
        case.calls = 8 if payload(case) < SMALL_CASE_BYTES else 2
        make_meaningful(case)
        flags = f"{REFERENCE} -fopenmp" if payload(case) >= THREADED_REFERENCE_BYTES else REFERENCE
        self.save(case.calls, case.inputs, case.by_cc(flags))

    def save(self, draws: int, inputs: Arrays, results: Arrays) -> None:
        case = self.case
        inputs = inputs | ({"return": flipped(results["return"])} if case.returns else {})
        written = [name for name in results if not np.array_equal(bits(results[name]), bits(inputs[name]))]
        expected = {name: results[name] for name in written if name not in case.bound}
        limits = {name: limits_for(value, case.tolerance) for name, value in expected.items()}
        data = Data(draws, inputs, expected, limits, has_state=len(expected) < len(written))
        with (self.folder / "data.pickle").open("wb") as file:
            pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)

    def compile(self, kind: str) -> None:
        """Builds `int bench_call(void *context, void *const *args)`, which the timed loop calls."""
        source = entry_caller(self.case) if kind == "entry" else direct_caller(self.case)
        command = ["cc", *FLAGS[kind].split(), "-shared", "-fPIC", "-Wl,-Bsymbolic", "-I", str(self.case.path.parent)]
        command += ["-xc", "-", "-o", str(self.library(kind)), "-lm"]
        subprocess.run(command, input=source, encoding="utf-8", check=True)


@lru_cache(maxsize=2)
def load(path: Path) -> Data:
    with path.open("rb") as file:
        data: Data = pickle.load(file)
    return data


def payload(case: Case) -> int:
    """The bytes of a call's unbound arrays."""
    return sum(math.prod(a.shape) * a.dtype.itemsize for a in case.arguments if a.name in case.fresh)


def bits(values: np.ndarray) -> np.ndarray:
    return values.ravel().view(np.uint8)


def flipped(values: np.ndarray) -> np.ndarray:
    """Differs in every bit, so that a result that was never stored is seen."""
    return np.invert(values.view(np.uint8)).view(values.dtype)


def make_meaningful(case: Case) -> None:
    """Random numbers are no table of twiddles, and no ring kept twice over. The library rivals need real ones."""
    inputs = case.inputs
    if case.function == "fft" and "twiddle" in inputs:
        angle = -np.pi * np.arange(len(inputs["twiddle"])) / len(inputs["twiddle"])
        inputs["twiddle"][:] = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    if case.function == "reverb" and "history" in inputs:
        first, second = np.hsplit(inputs["history"], 2)
        second[:] = first


def limits_for(want: np.ndarray, tolerance: float | None) -> tuple[float, float]:
    """The relative and absolute error that the case format allows."""
    if want.dtype.kind not in "fc" or tolerance == 0:
        return 0, 0
    relative = tolerance or (1e-4 if want.real.dtype == "f4" else 1e-10)
    some = want.ravel()[:: want.size // MOST_SORTED | 1]
    sizes = np.abs(some[np.isfinite(some) & (some != 0)])
    return relative, relative * float(np.percentile(sizes, 90)) if sizes.size else 0


def c_type(dtype: np.dtype) -> str:
    if dtype.kind in "iu":
        return f"__{dtype.name.upper()}_TYPE__"
    return {"float32": "float", "float64": "double", "bool": "_Bool"}[dtype.name]


def passing(case: Case, leave_out: list[str]) -> tuple[list[str], list[str]]:
    """The parameters' C types, and the expressions that fetch them from `args`."""
    types, values = [], []
    for index, argument in enumerate(case.arguments):
        if argument.name not in leave_out:
            types.append("void *" if argument.shape else c_type(argument.dtype))
            values.append(f"args[{index}]" if argument.shape else f"*({types[-1]} *)args[{index}]")
    return types, values


def entry_caller(case: Case) -> str:
    types, values = passing(case, case.bound)
    if case.returns:
        types, values = [*types, "void *"], [*values, f"args[{len(case.arguments)}]"]
    return f"""
        struct route {{ int (*entry)({", ".join(["void *", *types])}); void *kernel; }};
        int bench_call(struct route *route, void *const *args)
        {{ return route->entry({", ".join(["route->kernel", *values])}); }}
    """


def direct_caller(case: Case) -> str:
    """Calls through a pointer, so that the function is compiled as it would be in a file of its own."""
    _, values = passing(case, [])
    store = f"*({c_type(TYPES[case.returns])} *)args[{len(case.arguments)}] =" if case.returns else ""
    return f"""{without_target(case.path.read_text("utf-8-sig"))}
        static __typeof__({case.function}) *volatile bench_function = {case.function};
        int bench_call(void *unused, void *const *args) {{ {store} bench_function({", ".join(values)}); return 0; }}
    """


def without_target(source: str) -> str:
    """Reads each `target` loop as `parallel for`, and drops the directives that only move data."""

    def rewrite(directive: re.Match[str]) -> str:
        if not re.search(r"\b(distribute|for|loop)\b", directive[1]):
            return ""
        kept = r"\bsimd\b|\b(?:reduction|collapse|(?:first|last)?private|schedule)\s*\((?:[^()]|\([^()]*\))*\)"
        return " ".join(["#pragma omp parallel for", *re.findall(kept, directive[1].replace("\\\n", " "))])

    return re.sub(r"#\s*pragma\s+omp\s+(?:target|teams)\b((?:\\\n|.)*)", rewrite, source)
