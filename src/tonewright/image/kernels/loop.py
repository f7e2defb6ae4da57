"""Run a formula over arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tonewright.arrays import Array
from tonewright.image.kernels.compiler import TABLE, loop_for
from tonewright.image.kernels.fallback import run_in_numpy
from tonewright.image.kernels.layout import Layout

# Above this, a float32 cannot hold a table's last index.
_LONGEST_TABLE = 1 << 24


@dataclass(frozen=True)
class Picked:
    """`array[rows]`, without the copy."""

    array: Array
    rows: Array


def run(formula: Callable[..., Any], out: Array, *arguments: Any) -> Array:
    """Fill `out` with `formula(*arguments)`, worked in float32 and without Python's lock.

    An HxW argument, or one that broadcasts to that, reaches the formula as one plane, and an HxWxC
    one as a list of planes; the result is likewise. Numbers are constant planes, a one-dimensional
    array is a `Table`, and None and booleans are passed as they are. `out` is float32, uint8 or
    uint16, with adjacent channels, and shares no memory with an argument.
    """
    height, width = out.shape[:2]
    if out.size == 0:
        return out
    is_plain = out.dtype in (np.float32, np.uint8, np.uint16) and Layout.of(out) is not None
    if not (is_plain and out[0].flags.c_contiguous and out.flags.writeable):
        raise ValueError("a kernel writes whole rows of float32, uint8 or uint16")
    kinds: list[object] = []
    arrays: list[tuple[Array, Array]] = []
    every_row = np.arange(height)
    for argument in (out, *arguments):
        if argument is None or isinstance(argument, bool):
            kinds.append(argument)
        elif isinstance(argument, np.ndarray) and argument.ndim == 1:
            if not 0 < len(argument) <= _LONGEST_TABLE:
                raise ValueError(f"a table cannot have {len(argument)} entries")
            kinds.append(TABLE)
            table = np.ascontiguousarray(argument, np.float32)[None]
            arrays += [(table, every_row * 0), (_number(table.size - 1), every_row * 0)]
        else:
            array, rows = _rows_of(argument, every_row, width)
            kinds.append(Layout.of(array))
            arrays.append((array, rows))
    loop = loop_for(formula, tuple(kinds), width)
    if loop is None:
        run_in_numpy(formula, out, kinds[1:], arrays[1:])
        return out
    addresses = np.empty((height, len(arrays)), np.int64)
    for column, (array, rows) in zip(addresses.T, arrays, strict=True):
        column[:] = array.ctypes.data + rows * array.strides[0]
    loop(addresses.ctypes.data, height, width)
    return out


def as_float32(pixels: Array) -> Array:
    """Of finite values. NumPy takes ten times as long over halves."""
    if pixels.dtype != np.float16:
        return pixels.astype(np.float32, copy=False)
    return run(_unchanged, np.empty(pixels.shape, np.float32), pixels)


def _unchanged(planes: Any) -> Any:
    return planes


def _number(value: float) -> Array:
    return np.array(value, np.float32, ndmin=2)


def _rows_of(argument: Any, every_row: Array, width: int) -> tuple[Array, Array]:
    """An array that a loop can read, and its row for each row of the result."""
    if isinstance(argument, Picked):
        array, rows = argument.array, np.arange(len(argument.array))[argument.rows]
    else:
        array = argument if isinstance(argument, np.ndarray) else _number(argument)
        rows = every_row * 0 if len(array) == 1 else np.arange(len(array))
    if rows.shape != every_row.shape or array.ndim > 3 or array.shape[1] not in (1, width):
        raise ValueError(f"shape {array.shape} does not fit {len(every_row)} rows of {width}")
    return np.ascontiguousarray(array, np.float32) if Layout.of(array) is None else array, rows
