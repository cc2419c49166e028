"""What the extension leaves to Python: unusual arguments, and raising exceptions."""

import math
import operator
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from hotloop._errors import CheckError, Error, RouteError, SourceError

EXCEPTIONS: dict[str, type[Exception]] = {
    "HL_ERROR_USAGE": ValueError,
    "HL_ERROR_ARGUMENT": ValueError,
    "HL_ERROR_SOURCE": SourceError,
    "HL_ERROR_ROUTE": RouteError,
    "HL_ERROR_CHECK": CheckError,
    "HL_ERROR_MEMORY": MemoryError,
    "HL_ERROR_DEADLINE": TimeoutError,
}

# A name, a number's dtype, an offset and a count, as in hl_field.
Field = tuple[str, np.dtype[Any], int, int]


def raise_failure(status: str, message: bytes) -> NoReturn:
    raise EXCEPTIONS.get(status, Error)(message.decode(errors="replace"))


def refuse_name(function: str, name: object, names: list[str]) -> NoReturn:
    raise TypeError(f"{function}() has no parameter or global {name!r}; it has {', '.join(names) or 'none'}")


def make_dtype(kind: str, size: int, fields: list[tuple[str, str, int, int]]) -> np.dtype[Any]:
    if kind != "struct":
        return number_dtype(kind)
    names = [name or f"f{index}" for index, (name, *_) in enumerate(fields)]
    formats = [np.dtype((number_dtype(kind), (count,) if count != 1 else ())) for _, kind, _, count in fields]
    return np.dtype({"names": names, "formats": formats, "offsets": [field[2] for field in fields], "itemsize": size})


def number_dtype(kind: str) -> np.dtype[Any]:
    return np.dtype(kind if kind == "bool" else f"{kind[0]}{int(kind[1:]) // 8}")


def flat_fields(dtype: np.dtype[Any], path: str = "", offset: int = 0) -> Iterator[Field]:
    if dtype.fields:
        for name in dtype.names or ():
            member, at = dtype.fields[name][:2]
            yield from flat_fields(member, f"{path}.{name}" if path else name, offset + at)
    elif dtype.base.fields:
        for number, index in enumerate(np.ndindex(dtype.shape)):
            subscripts = "".join(f"[{each}]" for each in index)
            yield from flat_fields(dtype.base, path + subscripts, offset + number * dtype.base.itemsize)
    else:
        yield path, dtype.base, offset, math.prod(dtype.shape)


def has_layout(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """A struct may be nested or flattened, and may leave out the other members of a union."""
    if given == wanted or not (given.fields and wanted.fields):
        return bool(given == wanted)
    return given.itemsize == wanted.itemsize and set(flat_fields(given)) <= set(flat_fields(wanted))


def as_number(name: str, value: Any) -> int | float:
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    with suppress(TypeError):
        return int(operator.index(value))
    if not hasattr(value, "__float__") or np.ndim(value):
        raise TypeError(f"'{name}' needs a real number, and was given {type(value).__name__}")
    return float(value)


def as_element(name: str, value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A struct or a complex number that is passed by value."""
    if not dtype.names:
        if np.asarray(value).dtype.kind not in "biufc":
            raise TypeError(f"'{name}' needs a complex number, and was given {type(value).__name__}")
        return np.array(value, dtype)
    if isinstance(value, np.void | np.ndarray):
        return as_array(name, np.asarray(value), dtype, is_written=False)
    if not isinstance(value, tuple) or len(value) != len(dtype.names):
        raise TypeError(f"'{name}' needs a record or a tuple of {dtype.names}, and was given {reprlib.repr(value)}")
    try:
        element = np.array(value, dtype)
    except OverflowError as error:
        raise ValueError(f"a member of '{name}' does not fit: {error}") from None
    for member, given, held in zip(dtype.names, value, element.item(), strict=True):
        if not is_faithful(given, held):
            raise ValueError(f"'{name}.{member}' is {dtype[member]}, and cannot be {given!r}")
    return element


def is_faithful(given: Any, held: Any) -> bool:
    """NumPy drops fractions, wraps integers, parses text and reads None as NaN. Rounding a float is as in C."""
    if isinstance(held, np.ndarray):
        return bool(np.all(held == given)) if held.dtype.kind in "biu" else np.asarray(given).dtype.kind in "biufc"
    if isinstance(held, int):
        return bool(held == given)
    return given is not None and not isinstance(given, (str, bytes))


def view(name: str, value: Any, dtype: np.dtype[Any], is_written: bool) -> NDArray[Any]:
    """The object's own memory."""
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"'{name}' is a masked array, whose mask would be ignored; pass its data, or filled()")
        return np.asarray(value)
    try:
        memory = memoryview(value)
    except (TypeError, BufferError):
        return view_tensor(name, value, is_written)
    # Python's bytes are unsigned, and C's char may not be.
    return np.asarray(memory).view(dtype) if memory.format == "B" and dtype == np.int8 else np.asarray(memory)


def view_tensor(name: str, value: Any, is_written: bool) -> NDArray[Any]:
    if not hasattr(value, "__dlpack__"):
        raise TypeError(f"'{name}' needs an array, a buffer or a DLPack tensor, and was given {type(value).__name__}")
    try:
        # Unless it is told not to, a tensor may export a copy. Older protocols have neither the copy nor the keyword.
        if is_written:
            with suppress(TypeError):
                return np.from_dlpack(value, copy=False)
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"'{name}' cannot be used as an array in the CPU's memory: {error}") from error


def aligned_zeros(like: NDArray[Any], alignment: int) -> NDArray[Any]:
    room = np.zeros(like.nbytes + alignment, np.uint8)
    return np.ndarray(like.shape, like.dtype, room.data, -room.ctypes.data % alignment)


def as_array(name: str, value: Any, dtype: np.dtype[Any], is_written: bool) -> NDArray[Any]:
    array = view(name, value, dtype, is_written)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if not has_layout(native, dtype):
        raise TypeError(f"'{name}' needs elements of {dtype}, and was given {array.dtype}; convert it with astype()")
    if not is_written:
        return np.asarray(array, native, "C") if array.flags.aligned else np.array(array, native, order="C")
    faults = {
        "is read-only": not array.flags.writeable,
        "is not contiguous in C order": not array.flags.c_contiguous,
        "is not aligned": not array.flags.aligned,
        "is not in this machine's byte order": not array.dtype.isnative,
    }
    for fault, applies in faults.items():
        if applies:
            raise ValueError(f"the function may write to '{name}', and the array that was given {fault}")
    return array
