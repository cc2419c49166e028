"""What the extension leaves to Python: unusual arguments, and raising exceptions."""

import math
import operator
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
    if isinstance(value, np.void | np.ndarray) and dtype.fields:
        return as_array(name, np.asarray(value), dtype, is_written=False)
    if dtype.fields and not isinstance(value, tuple):
        raise TypeError(f"'{name}' needs a record or a tuple of {dtype.names}, and was given {type(value).__name__}")
    if not dtype.fields and np.asarray(value).dtype.kind not in "biufc":
        raise TypeError(f"'{name}' needs a complex number, and was given {type(value).__name__}")
    return np.array(value, dtype)


def view(name: str, value: Any) -> NDArray[Any]:
    """The object's own memory."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"'{name}' is a masked array, whose mask would be ignored; pass its data, or filled()")
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    with suppress(TypeError, BufferError):
        return np.asarray(memoryview(value))
    if not hasattr(value, "__dlpack__"):
        raise TypeError(f"'{name}' needs an array, a buffer or a DLPack tensor, and was given {type(value).__name__}")
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"'{name}' cannot be used as an array in the CPU's memory: {error}") from error


def as_array(name: str, value: Any, dtype: np.dtype[Any], is_written: bool) -> NDArray[Any]:
    array = view(name, value)
    if not has_layout(array.dtype.newbyteorder("="), dtype):
        raise TypeError(f"'{name}' needs elements of {dtype}, and was given {array.dtype}; convert it with astype()")
    if not is_written:
        return np.require(array, array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="), ["C", "A"])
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
