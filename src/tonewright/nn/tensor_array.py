"""A tensor that stands in for a NumPy array, so that the plain formulas carry gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor

from tonewright.arrays import Pixels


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

    def __getitem__(self, index: Any) -> "TensorArray":
        return self.holding(self.tensor[index])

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

    def min(self) -> "TensorArray":
        return self.holding(self.tensor.min())

    def max(self) -> "TensorArray":
        return self.holding(self.tensor.max())

    def mean(self) -> "TensorArray":
        return self.holding(self.tensor.mean())

    def ravel(self) -> "TensorArray":
        return self.reshape(-1)

    def reshape(self, *shape: int) -> "TensorArray":
        return self.holding(self.tensor.reshape(shape))

    def transpose(self, *axes: int) -> "TensorArray":
        return self.holding(self.tensor.permute(axes))

    def take(self, places: Pixels, axis: int, mode: str = "raise") -> "TensorArray":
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


def pad(array: TensorArray, widths: Sequence[tuple[int, int]], mode: Any) -> TensorArray:
    for axis, width in enumerate(widths):
        if any(width):
            array = array.take(np.pad(np.arange(array.shape[axis]), width, mode), axis)
    return array


def _bincount(places: TensorArray, weights: TensorArray, length: int) -> TensorArray:
    return weights.holding(
        weights.tensor.new_zeros(length).index_add(0, places.tensor, weights.tensor)
    )


def _einsum(subscripts: str, first: TensorArray, second: Pixels) -> TensorArray:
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
    np.pad: pad,
    np.roll: lambda array, shift, axis: array.holding(array.tensor.roll(shift, axis)),
}
