"""Calls a case through libhotloop.so."""

import ctypes as c

import numpy as np
from case_format import TYPES

ELEMENT_TYPES = ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "c64", "c128"]
HL_TYPE = {TYPES[tag]: number for number, tag in enumerate(ELEMENT_TYPES, 1)}
HL_STRUCT = len(ELEMENT_TYPES) + 1
HL_ERROR_ROUTE, HL_ERROR_CHECK = 4, 5
MARGIN, MARGIN_BYTE = 64, 0xA5


class Number(c.Union):
    _fields_ = (("i64", c.c_int64), ("u64", c.c_uint64), ("f64", c.c_double))


class Arg(c.Structure):
    _fields_ = (
        ("type", c.c_int),
        ("rank", c.c_int),
        ("data", c.c_void_p),
        ("number", Number),
        ("shape", c.c_size_t * 8),
    )


class Options(c.Structure):
    _fields_ = (
        ("function", c.c_char_p),
        ("route", c.c_int),
        ("preprocessor", c.c_void_p),
        ("link", c.c_void_p),
        ("threads", c.c_int),
        ("rest", c.c_char * 512),  # zero is the default for every later field, however many there are
    )


class Param(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("type", c.c_int),
        ("element_size", c.c_size_t),
        ("rank", c.c_int),
        ("direction", c.c_int),
        ("steers", c.c_bool),
        ("fields", c.c_void_p),
        ("field_count", c.c_size_t),
    )


class Function(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("params", c.c_void_p),
        ("param_count", c.c_size_t),
        ("result", Param),
        ("fallback", c.c_char_p),
        ("has_effects", c.c_bool),
    )


class HotloopError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def as_arg(value):
    if value.ndim:
        return Arg(HL_TYPE.get(value.dtype, HL_STRUCT), value.ndim, value.ctypes.data, Number(), value.shape)
    tag = {"f": "f64", "u": "u64"}.get(value.dtype.kind, "i64")
    return Arg(HL_TYPE[TYPES[tag]], 0, None, Number(**{tag: value.item()}))


class Fenced:
    """A copy of an array between margins that show a stray store."""

    def __init__(self, array):
        self.memory = np.full(array.nbytes + 2 * MARGIN, MARGIN_BYTE, np.uint8)
        self.array = np.ndarray(array.shape, array.dtype, self.memory, MARGIN)
        self.array[...] = array

    def intact(self):
        return (self.memory[:MARGIN] == MARGIN_BYTE).all() and (self.memory[-MARGIN:] == MARGIN_BYTE).all()


class Kernel:
    def __init__(self, library, path, function, route, threads):
        self.hl, self.handle = c.CDLL(library), c.c_void_p()
        self.hl.hl_last_error.restype = c.c_char_p
        self.hl.hl_kernel_function.restype = c.POINTER(Function)
        number = c.c_int()
        self.check(self.hl.hl_route_find(route.encode(), c.byref(number)))
        options = Options(function=function.encode(), route=number, threads=threads)
        self.check(self.hl.hl_kernel_open(bytes(path), c.byref(options), c.byref(self.handle)))

    def close(self):
        self.hl.hl_kernel_close(self.handle)

    def check(self, status):
        if status:
            raise HotloopError(status, self.hl.hl_last_error().decode(errors="replace"))

    def fallback(self):
        reason = self.hl.hl_kernel_function(self.handle).contents.fallback
        return reason and reason.decode()

    def run(self, case):
        """The counterpart of Case.call_c."""
        got = {name: value.copy() for name, value in case.inputs.items()}
        for name in case.bound:
            self.check(self.hl.hl_kernel_bind(self.handle, name.encode(), as_arg(got[name])))
        returned = np.zeros(case.calls, TYPES[case.returns or "u64"])
        for call in range(case.calls):
            fenced = {name: Fenced(got[name][call]) for name in case.fresh}
            args = [as_arg(fenced[k].array if k in fenced else v) for k, v in got.items() if k not in case.bound]
            result = c.c_void_p(returned[call:].ctypes.data)
            self.check(self.hl.hl_kernel_call(self.handle, (Arg * len(args))(*args), c.c_size_t(len(args)), result))
            for name, copy in fenced.items():
                if not copy.intact():
                    raise HotloopError(0, f"stored outside {name}")
                got[name][call] = copy.array
        for name in case.bound:
            if got[name].ndim:
                self.check(self.hl.hl_kernel_read(self.handle, name.encode(), as_arg(got[name])))
        return got | {"return": returned}
