"""How a row of an array lies in memory, and the code that loads and stores its pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tonewright.arrays import Array
from tonewright.image.kernels.tracing import Code, Traced, where

_ELEMENTS = {
    np.dtype(np.uint8): "i8",
    np.dtype(np.uint16): "i16",
    np.dtype(np.float16): "i16",
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
}
# In elements, from one pixel or channel to the next: RGB within RGBA is still read in place.
_LONGEST_STEP = 4


@dataclass(frozen=True)
class Layout:
    dtype: np.dtype
    step: int
    """Elements from one pixel to the next. 0 repeats one pixel along the row."""
    channels: tuple[int, ...] | None
    """Each channel's place in its pixel, or None for a plane."""

    @classmethod
    def of(cls, array: Array) -> "Layout | None":
        """None if the array must be copied before a loop can read it."""
        return _layout(array.dtype, array.shape[1:], array.strides[1:])

    def load(self, code: Code, row: str) -> Traced | list[Traced]:
        """The pixels from column %x, as floats. No byte past the last of them is read."""
        places = self.channels or (0,)
        run = f"<{(code.count - 1) * self.step + places[-1] + 1} x {_ELEMENTS[self.dtype]}>"
        loaded = code.emit(f"load {run}, ptr {self._address(code, row)}, align 1")
        planes = []
        for place in places:
            order = _order(place + lane * self.step for lane in range(code.count))
            plane = code.emit(f"shufflevector {run} {loaded}, {run} poison, {order}")
            planes.append(self._as_floats(code, plane))
        return planes if self.channels else planes[0]

    def store(self, code: Code, row: str, planes: Sequence[Traced]) -> None:
        """Integers are rounded down, and must be in range. The channels must be adjacent."""
        element, count = _ELEMENTS[self.dtype], code.count
        names = [plane.name for plane in planes]
        if self.dtype.kind == "u":
            names = [code.cast("fptosi", name, "float", "i32") for name in names]
            names = [code.cast("trunc", name, "i32", element) for name in names]
        names += ["poison"] * (_LONGEST_STEP - len(names))
        single, double = code.vector(element), f"<{2 * count} x {element}>"
        first, second = (
            code.emit(f"shufflevector {single} {a}, {single} {b}, {_order(range(2 * count))}")
            for a, b in (names[:2], names[2:])
        )
        order = _order(c * count + lane for lane in range(count) for c in range(len(planes)))
        merged = code.emit(f"shufflevector {double} {first}, {double} {second}, {order}")
        address = self._address(code, row)
        code.lines.append(
            f"store <{len(planes) * count} x {element}> {merged}, ptr {address}, align 1"
        )

    def _address(self, code: Code, row: str) -> str:
        offset = code.emit(f"mul i64 %x, {self.step}")
        return code.emit(f"getelementptr {_ELEMENTS[self.dtype]}, ptr {row}, i64 {offset}")

    def _as_floats(self, code: Code, name: str) -> Traced:
        if self.dtype == np.float16:
            return _from_half(code, name)
        if self.dtype == np.float64:
            name = code.cast("fptrunc", name, "double", "float")
        elif self.dtype.kind == "u":
            name = code.cast("uitofp", name, _ELEMENTS[self.dtype], "float")
        return Traced(code, name)


@lru_cache
def _layout(dtype: np.dtype, sides: tuple[int, ...], strides: tuple[int, ...]) -> Layout | None:
    steps = [
        stride / dtype.itemsize if side > 1 else 0
        for side, stride in zip(sides, strides, strict=True)
    ]
    if dtype not in _ELEMENTS or any(step not in range(_LONGEST_STEP + 1) for step in steps):
        return None
    places = tuple(each * int(steps[1]) for each in range(sides[1])) if sides[1:] else None
    return Layout(dtype, int(steps[0]), places)


def _from_half(code: Code, name: str) -> Traced:
    """Finite halves, by their bits: not every processor has an instruction for this."""
    bits = code.cast("sext", name, "i16", "i32")
    size = code.integers("and", bits, 0x7FFF)
    rebiased = code.integers("add", code.integers("shl", size, 13), (127 - 15) << 23)
    normal = Traced(code, code.cast("bitcast", rebiased, "i32", "float"))
    subnormal = Traced(code, code.cast("sitofp", size, "i32", "float")) * 2.0**-24
    magnitude = where(normal < 2.0**-14, subnormal, normal)
    unsigned = code.cast("bitcast", magnitude.name, "float", "i32")
    sign = code.integers("and", bits, -(1 << 31))
    signed = code.emit(f"or {code.vector('i32')} {unsigned}, {sign}")
    return Traced(code, code.cast("bitcast", signed, "i32", "float"))


def _order(indices: Iterable[int]) -> str:
    entries = [f"i32 {index}" for index in indices]
    return f"<{len(entries)} x i32> <{', '.join(entries)}>"
