"""A tensor that stands in for a NumPy array, so that the plain formulas carry gradients.

It takes NumPy's functions, and the filters of `image.filters`.
"""

from collections.abc import Callable, Sequence
from functools import partialmethod
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor
from torch.nn import functional as F

from tonewright.arrays import Array
from tonewright.image import filters
from tonewright.image.resample import area_shares
from tonewright.operators.layers import blur


class TensorArray(NDArrayOperatorsMixin):
    """Takes the NumPy calls that the tone formulas make. Numbers and arrays follow its device."""

    def __init__(self, tensor: Tensor, precision: torch.dtype | None = None) -> None:
        self.tensor, self.shape = tensor, tuple(tensor.shape)
        # What stands for float32 in a formula, so that light in doubles stays in doubles.
        self._precision = precision or tensor.dtype

    def holding(self, tensor: Tensor) -> "TensorArray":
        return TensorArray(tensor, self._precision)

    def __len__(self) -> int:
        return len(self.tensor)

    def __float__(self) -> float:
        return self.tensor.item()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        # `a += b` gives a new array, since the gradient may need the old one.
        if method != "__call__" or ufunc not in _ELEMENTWISE:
            return NotImplemented
        return self.holding(_ELEMENTWISE[ufunc](*map(self.operand, inputs)))

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function in _ELEMENTWISE:
            return self.__array_ufunc__(function, "__call__", *inputs, **options)
        if function not in _WHOLE_ARRAY:
            return NotImplemented
        return _WHOLE_ARRAY[function](*inputs, **options)

    def operand(self, value: Any) -> Tensor:
        if isinstance(value, TensorArray):
            return value.tensor
        dtype = self._precision if self.tensor.dtype == torch.bool else self.tensor.dtype
        if isinstance(value, np.ndarray):
            return torch.tensor(value, dtype=dtype, device=self.tensor.device)
        return self.tensor.new_full((), float(value), dtype=dtype)

    def astype(self, dtype: type, copy: bool = True) -> "TensorArray":
        if dtype is int:
            return self.holding(self.tensor.long())
        # Apple's GPUs have no doubles.
        is_double = dtype is np.float64 and self.tensor.device.type != "mps"
        return self.holding(self.tensor.to(torch.float64 if is_double else self._precision))

    def clip(self, low: float, high: float) -> Any:
        return np.clip(self, low, high)  # type: ignore[call-overload]

    def any(self) -> bool:
        return bool(self.tensor.any())

    def _call(self, method: str, *arguments: Any) -> "TensorArray":
        return self.holding(getattr(self.tensor, method)(*arguments))

    min = partialmethod(_call, "min")
    max = partialmethod(_call, "max")
    mean = partialmethod(_call, "mean")
    ravel = partialmethod(_call, "ravel")
    reshape = partialmethod(_call, "reshape")
    transpose = partialmethod(_call, "permute")
    __getitem__ = partialmethod(_call, "__getitem__")

    def take(self, places: Array, axis: int, mode: str = "raise") -> "TensorArray":
        """The places must lie inside the array, whatever the mode."""
        index = torch.tensor(places, device=self.tensor.device)
        return self.holding(self.tensor.index_select(axis, index))


class Table:
    """A kernel's table, read between its entries so that it has a slope."""

    def __init__(self, entries: Tensor) -> None:
        self._entries = entries

    def take(self, index: TensorArray) -> TensorArray:
        # A kernel rounds down, so its index is half an entry ahead.
        place = (index.tensor - 0.5).clamp(0, len(self._entries) - 1)
        before = place.detach().long().clamp(0, len(self._entries) - 2)
        return index.holding(self._entries[before].lerp(self._entries[before + 1], place - before))


def _sqrt(values: Tensor) -> Tensor:
    """With a slope of 0 at 0, where the true one is infinite."""
    is_lit = values > 0
    return torch.where(is_lit, torch.where(is_lit, values, 1).sqrt(), 0)


def _pad(array: TensorArray, widths: Sequence[tuple[int, int]], mode: Any) -> TensorArray:
    for axis, width in enumerate(widths):
        if any(width):
            array = array.take(np.pad(np.arange(array.shape[axis]), width, mode), axis)
    return array


def _bincount(places: TensorArray, weights: TensorArray, length: int) -> TensorArray:
    return weights.holding(
        weights.tensor.new_zeros(length).index_add(0, places.tensor, weights.tensor)
    )


def _einsum(subscripts: str, first: TensorArray, second: Array) -> TensorArray:
    return first.holding(torch.einsum(subscripts, first.tensor, first.operand(second)))


_ELEMENTWISE: dict[object, Callable[..., Tensor]] = {
    np.add: torch.add,
    np.subtract: torch.sub,
    np.multiply: torch.mul,
    np.divide: torch.div,
    np.less: torch.lt,
    np.greater: torch.gt,
    np.absolute: torch.abs,
    np.sqrt: _sqrt,
    np.floor: torch.floor,
    np.log: torch.log,
    np.exp: torch.exp,
    np.minimum: torch.minimum,
    np.maximum: torch.maximum,
    np.clip: torch.clamp,
    np.where: torch.where,
}
_WHOLE_ARRAY: dict[object, Callable[..., TensorArray]] = {
    np.bincount: _bincount,
    np.einsum: _einsum,
    np.pad: _pad,
    np.roll: lambda array, shift, axis: array.holding(array.tensor.roll(shift, axis)),
}


def _pooled(pool: Callable[..., Tensor], plane: TensorArray, side: int) -> TensorArray:
    padded = _pad(plane, [(side // 2, side // 2)] * 2, "reflect").tensor[None]
    return plane.holding(pool(pool(padded, (side, 1), 1), (1, side), 1)[0])


@filters.window_mean.register
def _window_mean(plane: TensorArray, side: int) -> TensorArray:
    return _pooled(F.avg_pool2d, plane, side)


@filters.window_sum.register
def _window_sum(plane: TensorArray, side: int) -> TensorArray:
    return _window_mean(plane, side) * side**2


@filters.window_max.register
def _window_max(plane: TensorArray, side: int) -> TensorArray:
    return _pooled(F.max_pool2d, plane, side)


@filters.window_min.register
def _window_min(plane: TensorArray, side: int) -> TensorArray:
    return -1 * _window_max(-1 * plane, side)


@filters.area_resize.register
def _area_resize(plane: TensorArray, rows: int, columns: int) -> TensorArray:
    # Not as a matrix product, which a GPU may be set to round to 10 bits.
    for axis, count in enumerate((rows, columns)):
        if count != (side := plane.shape[axis]):
            _, shares = area_shares(slice(0, side), side, count)
            taps = int(np.count_nonzero(shares, axis=1).max())
            places = np.minimum((shares > 0).argmax(axis=1), side - taps)[:, None] + np.arange(taps)
            weights = np.take_along_axis(shares, places, 1)
            taken = plane.take(places.ravel(), axis).tensor.unflatten(axis, places.shape)
            weighted = TensorArray(taken) * (weights if axis else weights[..., None])
            plane = TensorArray(weighted.tensor.sum(axis + 1))
    return plane


@filters.nearest_resize.register
def _nearest_resize(plane: TensorArray, rows: int, columns: int) -> TensorArray:
    for axis, count in enumerate((rows, columns)):
        places = np.arange(plane.shape[axis], dtype=np.float32)[None]
        plane = plane.take(filters.nearest_resize(places, 1, count)[0].astype(np.int64), axis)
    return plane


@filters.gaussian_blur.register
def _gaussian_blur(padded: TensorArray, reach: int, sigma: float) -> TensorArray:
    image = blur(padded.tensor.permute(2, 0, 1)[None], sigma, reach)[0].permute(1, 2, 0)
    return padded.holding(image[reach:-reach, reach:-reach])


@filters.sample.register
def _sample(plane: TensorArray, rows: TensorArray, columns: Array) -> TensorArray:
    places = zip((columns, rows), plane.shape[::-1], strict=True)
    grid = torch.stack([plane.operand(each) * (2 / (side - 1)) - 1 for each, side in places], -1)
    return plane.holding(
        F.grid_sample(plane.tensor[None, None], grid[None], align_corners=True)[0, 0]
    )
