"""Reads the comment lines that describe how to call a C file, and makes its arguments. README.md gives the format."""

import ctypes
import math
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

TYPES = {f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)}
TYPES.update(f32=np.dtype("f4"), f64=np.dtype("f8"), c64=np.dtype("c8"), c128=np.dtype("c16"), bool=np.dtype("?"))
SMALL_CASE_BYTES = 4 << 20

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Argument:
    """One word of an `args` line. A scalar has the shape ()."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    values: str | None

    @staticmethod
    def parse(word: str) -> "Argument":
        match = re.fullmatch(r"([\w.]+):(\w+|\{.+\})(?:\[([\d,]+)\])?(?:=(.+))?", word)
        if not match:
            raise ValueError(f"'{word}' is not NAME:TYPE=VALUE or NAME:TYPE[SHAPE]")
        name, kind, shape, values = match.groups()
        if kind.startswith("{"):
            members = [Argument.parse(member) for member in kind[1:-1].split(";")]
            dtype = np.dtype([(member.name, member.dtype, member.shape) for member in members], align=True)
        else:
            dtype = TYPES[kind]
        return Argument(name, dtype, tuple(map(int, shape.split(","))) if shape else (), values)

    def make(self, rng: np.random.Generator) -> np.ndarray:
        if self.shape:
            return random_array(rng, self.dtype, self.shape, self.values)
        if self.values is None:
            raise ValueError(f"the scalar {self.name} has no value")
        return np.array(float(self.values) if self.dtype.kind == "f" else int(self.values), self.dtype)


def random_array(rng: np.random.Generator, dtype: np.dtype, shape: tuple[int, ...], values: str | None) -> np.ndarray:
    if dtype.names:
        data = np.zeros(shape, dtype)
        for name in dtype.names:
            data[name] = random_array(rng, dtype[name].base, data[name].shape, values)
        return data
    low, high, *flags = re.split(
        r"\.\.|,", values or {"b": "0..1", "i": "0..100", "u": "0..100"}.get(dtype.kind, "-1..1")
    )
    if dtype.kind in "iub":
        data = rng.integers(int(low), int(high), shape, dtype, endpoint=True)
    else:
        data = rng.uniform(float(low), float(high), shape)
        if dtype.kind == "c":
            data = data + 1j * rng.uniform(float(low), float(high), shape)
    if "whole" in flags:
        data = np.rint(data)
    if "sorted" in flags:
        data = np.sort(data)
    if "permutation" in flags:
        data = rng.permutation(data.size).reshape(shape)
    if "special" in flags:
        odd = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal]
        data.flat[rng.permutation(data.size)[: len(odd)]] = odd[: data.size]
    return np.array(data, dtype)


class Case:
    """One `args` line of a case file. Its arrays are made when first asked for."""

    def __init__(self, path: Path, fields: dict[str, str], line: str, number: int, seed: int):
        self.path, self.number, self.seed = path, number, seed
        self.function, _, self.returns = fields["call"].partition(" -> ")
        self.arguments = [Argument.parse(word) for word in line.split()]
        self.bound = [name for name in fields.get("bind", "").split(",") if name]
        self.tolerance = float(fields["tolerance"]) if "tolerance" in fields else None
        self.expect, _, self.error = fields.get("expect", "").partition(" ")
        self.elements = sum(math.prod(a.shape) for a in self.arguments if a.shape)
        fresh = [a for a in self.arguments if a.shape and a.name not in self.bound]
        self.fresh = [a.name for a in fresh]
        small = sum(math.prod(a.shape) * a.dtype.itemsize for a in fresh) < SMALL_CASE_BYTES
        self.calls = int(fields.get("calls", 2 if small and not self.error else 1))

    def draw(self, call: int = 0) -> Arrays:
        """Every argument, for one call."""
        rng = np.random.default_rng(self.seed + 1000 * call)
        return {argument.name: argument.make(rng) for argument in self.arguments}

    @cached_property
    def inputs(self) -> Arrays:
        """Every argument, for all the calls: an unbound array has one more leading axis."""
        draws = [self.draw(call) for call in range(self.calls)]
        return draws[0] | {name: np.stack([d[name] for d in draws], dtype=draws[0][name].dtype) for name in self.fresh}

    def call_c(self, address: int) -> Arrays:
        """The arrays and the returned values that the C function at `address` makes of `inputs`."""
        function = ctypes.CFUNCTYPE(np.ctypeslib.as_ctypes_type(TYPES[self.returns]) if self.returns else None)(address)
        now = {name: value.copy() for name, value in self.inputs.items()}
        returned = [
            function(*(as_c(value[call] if name in self.fresh else value) for name, value in now.items()))
            for call in range(self.calls)
        ]
        arrays = {name: value for name, value in now.items() if value.ndim}
        return arrays | ({"return": np.array(returned, TYPES[self.returns])} if self.returns else {})

    def by_cc(self, flags: str = "-O0") -> Arrays:
        return self.call_c(Reference(self.path, self.function, flags).address)

    def difference(self, want: Arrays, got: Arrays) -> str | None:
        for name, array in want.items():
            if name not in got or got[name].shape != array.shape or got[name].dtype.names != array.dtype.names:
                return f"{name}: missing, or of another shape or type"
            members = [(f"{name}.{m}", array[m], got[name][m]) for m in array.dtype.names or ()]
            for label, a, b in members or [(name, array, got[name])]:
                if a.dtype != b.dtype:
                    return f"{label} is {b.dtype}, should be {a.dtype}"
                same = agree(a.ravel(), b.ravel(), self.tolerance)
                if not same.all():
                    at = int(np.argmin(same))
                    return f"{label}[{at}] is {b.flat[at]}, should be {a.flat[at]} ({(~same).sum()} of {a.size} differ)"
        return None


def read_cases(path: Path, seed: int = 1) -> list[Case]:
    found = re.findall(r"^// (call|args|bind|calls|tolerance|expect): (.*?)\s*$", path.read_text("utf-8"), re.MULTILINE)
    lines = [value for key, value in found if key == "args"]
    if not lines or "call" not in dict(found):
        raise ValueError(f"{path} needs a `// call:` line and an `// args:` line")
    return [Case(path, dict(found), line, number, seed) for number, line in enumerate(lines, 1)]


class Reference:
    """A fresh copy of a file as cc compiles it, and the address of a function in it, which may be static."""

    def __init__(self, path: Path, function: str, flags: str, quiet: bool = False):
        # The loader knows a library by its path, so each copy has a folder of its own.
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/reference.so"
            command = ["cc", *flags.split(), "-pipe", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", library]
            command += ["-include", str(path.resolve()), "-xc", "-", "-lm"]
            export = f"void *case_entry = (void *){function};\n"
            subprocess.run(command, input=export, text=True, check=True, capture_output=quiet)
            self.library = ctypes.CDLL(library)
        self.address = ctypes.c_size_t.in_dll(self.library, "case_entry").value


def as_c(value: np.ndarray) -> object:
    return ctypes.c_void_p(value.ctypes.data) if value.ndim else np.ctypeslib.as_ctypes_type(value.dtype)(value.item())


def agree(want: np.ndarray, got: np.ndarray, tolerance: float | None) -> np.ndarray:
    if want.dtype.kind in "iub":
        return want == got
    if tolerance == 0:
        return (want == got) & (np.signbit(want.real) == np.signbit(got.real)) | np.isnan(want) & np.isnan(got)
    allowed = tolerance or (1e-4 if want.real.dtype == "f4" else 1e-10)
    sizes = np.abs(want[np.isfinite(want) & (want != 0)])
    typical = float(np.percentile(sizes, 90)) if sizes.size else 0
    return np.isclose(got, want, rtol=allowed, atol=allowed * typical, equal_nan=True)
