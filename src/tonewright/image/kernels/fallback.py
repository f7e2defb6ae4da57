"""The same formulas in NumPy, for a machine that llvmlite cannot compile for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tonewright.arrays import Array
from tonewright.image.kernels.compiler import TABLE
from tonewright.image.kernels.layout import Layout
from tonewright.image.kernels.tracing import EXP_RANGE

# A formula makes about a hundred planes, which should stay in cache.
_BAND_PIXELS = 32_000
_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


def run_in_numpy(
    formula: Callable[..., Any],
    out: Array,
    kinds: Sequence[object],
    arrays: Sequence[tuple[Array, Array]],
) -> None:
    """`arrays` holds each array with its row for each row of `out`, as a compiled loop has them."""
    height, width = out.shape[:2]
    step = max(1, _BAND_PIXELS // width)
    for top in range(0, height, step):
        band, unread = slice(top, top + step), iter(arrays)
        # A loop works out both sides of a `where`, and overflows, in silence.
        with np.errstate(all="ignore"):
            result = formula(*[_argument(kind, unread, band) for kind in kinds])
            channels = np.moveaxis(np.atleast_3d(out[band]), 2, 0)
            for channel, plane in zip(channels, result if out.ndim == 3 else [result], strict=True):
                channel[:] = _values(plane)


def _argument(kind: object, unread: Iterator[tuple[Array, Array]], band: slice) -> object:
    if kind == TABLE:
        (table, _), _last_index = next(unread), next(unread)
        return _Table(table[0])
    if not isinstance(kind, Layout):
        return kind
    array, rows = next(unread)
    pixels = array if len(array) == 1 else array[rows[band]]
    if pixels.ndim == 2:
        return _Plane(pixels.astype(np.float32, copy=False))
    return [_Plane(plane.astype(np.float32)) for plane in np.moveaxis(pixels, 2, 0)]


class _Plane(NDArrayOperatorsMixin):
    """An array that stays float32, and treats NaN and overflow as a compiled loop does."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "_Plane":
        return _call(ufunc, inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> "_Plane":
        return _call(function, inputs)


@dataclass(frozen=True)
class _Table:
    entries: Array

    def take(self, index: _Plane) -> _Plane:
        places = _clip(index.values, 0, len(self.entries) - 1).astype(np.intp)
        return _Plane(self.entries.take(places))


def _call(function: Callable[..., Array], inputs: Sequence[Any]) -> _Plane:
    return _Plane(_AS_COMPILED.get(function, function)(*map(_values, inputs)))


def _values(operand: Any) -> Any:
    return operand.values if isinstance(operand, _Plane) else np.float32(operand)


def _clip(values: Array, low: Any, high: Any) -> Array:
    return np.fmin(np.fmax(values, low), high)


_AS_COMPILED: dict[object, Callable[..., Any]] = {
    np.maximum: lambda first, second: np.where(first > second, first, second),
    np.minimum: lambda first, second: np.where(first < second, first, second),
    np.clip: _clip,
    np.log: lambda values: np.log(np.fmax(values, _SMALLEST_NORMAL)),
    np.exp: lambda values: np.exp(_clip(values, *EXP_RANGE)),
}
