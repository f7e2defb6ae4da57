"""A DNG's opcodes, which mend bad pixels, undo its coding curve and correct its lens.

Each works in place on an HxWxC image whose white level is 1 (DNG 1.7, chapter 7).
"""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.lens import FAULTS, Fault
from tonewright.image.strips import for_each_strip
from tonewright.io.refusals import Damaged

_WARP, _VIGNETTE, _GAIN_MAP = 1, 3, 9
# These give the same picture whatever the white level.
_PROPORTIONAL = (_WARP, _VIGNETTE, 5, _GAIN_MAP, 12, 13)
_UNSUPPORTED = {2: "WarpFisheye", 6: "TrimBounds", 14: "WarpRectilinear2"}
_AREA = struct.Struct(">4i4I")
_GRID = struct.Struct(">2I4dI")
_FULL = 65535
_NO_WARP = [1, 0, 0, 0, 0, 0]


class Opcode(NamedTuple):
    number: int
    is_optional: bool
    parameters: bytes


def parse(listing: bytes) -> list[Opcode]:
    """The opcodes of one list, which is big-endian whatever the file's byte order."""
    opcodes, position = [], 4
    for _ in range(int.from_bytes(listing[:4])):
        number, flags, length = struct.unpack_from(">I4xII", listing, position)
        position += 16 + length
        opcodes.append(Opcode(number, bool(flags & 1), listing[position - length : position]))
    return opcodes


def apply(opcodes: Sequence[Opcode], image: Array, white: float | Array = 1) -> None:
    """Run the opcodes in order, skipping unsupported ones. `white` may differ by channel."""
    known = [each for each in opcodes if each.number in _STEPS]
    scales = np.any(white != 1) and any(each.number not in _PROPORTIONAL for each in known)
    if scales:
        image /= white
    for opcode in known:
        _STEPS[opcode.number](image, opcode.parameters)
    if scales:
        image *= white


def unsupported(opcodes: Sequence[Opcode]) -> str:
    """The names of the mandatory opcodes that `apply` skips."""
    numbers = {each.number for each in opcodes if not each.is_optional} - _STEPS.keys()
    return ", ".join(_UNSUPPORTED.get(number, f"number {number}") for number in sorted(numbers))


def split_at_gains(opcodes: list[Opcode]) -> tuple[list[Opcode], list[Opcode]]:
    """The opcodes before the first that corrects the lens, and the rest."""
    lens = (at for at, each in enumerate(opcodes) if each.number in (_WARP, _VIGNETTE, _GAIN_MAP))
    first = next(lens, len(opcodes))
    return opcodes[:first], opcodes[first:]


def faults_left(opcodes: Sequence[Opcode]) -> frozenset[Fault]:
    """The faults of the lens that these opcodes do not correct."""
    corrected: set[Fault] = set()
    for number, _, parameters in opcodes:
        if number in (_VIGNETTE, _GAIN_MAP):
            corrected.add("vignetting")
        elif number == _WARP:
            terms, _ = _warp_terms(parameters)
            # Green is the plane that the others are brought to.
            if terms[len(terms) // 2] != _NO_WARP:
                corrected.add("distortion")
            if any(each != terms[0] for each in terms):
                corrected.add("fringes")
    return FAULTS - corrected


def _fix_constant_pixels(image: Array, parameters: bytes) -> None:
    (constant,) = struct.unpack_from(">I", parameters)
    _mend(image, np.rint(image[..., 0] * _FULL) == constant)


def _fix_listed_pixels(image: Array, parameters: bytes) -> None:
    points, rectangles = struct.unpack_from(">4xII", parameters)
    places = np.frombuffer(parameters, ">u4", 2 * points + 4 * rectangles, 12)
    bad, pairs = np.zeros(image.shape[:2], bool), places[: 2 * points].reshape(-1, 2)
    bad[*pairs[(pairs < bad.shape).all(axis=1)].T] = True
    for top, left, bottom, right in places[2 * points :].reshape(-1, 4):
        bad[top:bottom, left:right] = True
    _mend(image, bad)


def _mend(image: Array, bad: Array) -> None:
    """Fill bad pixels from the nearest good ones of the same colour in a Bayer mosaic."""
    for top, left, plane in np.ndindex(2, 2, image.shape[2]):
        part, mask = image[top::2, left::2, plane], bad[top::2, left::2]
        if mask.any():
            # OpenCV reads past an edge as if the bad pixels there were good.
            known, holes = (np.pad(each, 2, "reflect") for each in (part, mask.astype(np.uint8)))
            part[mask] = cv2.inpaint(known, holes, 1, cv2.INPAINT_NS)[2:-2, 2:-2][mask]


def _by_line(combine: np.ufunc, axis: int, image: Array, parameters: bytes) -> None:
    """Add to each row or column of an area its own number, or multiply it by that."""
    part = image[_area(parameters)].swapaxes(0, axis)
    combine(part, _numbers(parameters, ">f4")[: len(part), None, None], out=part)


def _area(parameters: bytes) -> tuple[slice, slice, slice]:
    """The rows, columns and planes that an opcode changes. An empty rectangle means all of them."""
    top, left, bottom, right, plane, planes, row_pitch, column_pitch = _AREA.unpack_from(parameters)
    if top >= bottom or left >= right:
        top, left, bottom, right = 0, 0, None, None
    return (
        slice(max(top, 0), bottom, row_pitch),
        slice(max(left, 0), right, column_pitch),
        slice(plane, plane + planes),
    )


def _numbers(parameters: bytes, dtype: str, more: int = 0) -> Array:
    """The list that follows an opcode's area, after its count."""
    (count,) = struct.unpack_from(">I", parameters, _AREA.size)
    return np.frombuffer(parameters, dtype, count + more, _AREA.size + 4)


def _map_values(image: Array, parameters: bytes, curve: Callable[[Array], Array]) -> None:
    part = image[_area(parameters)]
    if part.size:
        height, width = part.shape[:2]
        for_each_strip(height, width, lambda rows: np.copyto(part[rows], curve(part[rows])))


def _map_table(image: Array, parameters: bytes) -> None:
    table = _numbers(parameters, ">u2") / np.float32(_FULL)

    def look_up(values: Array) -> Array:
        return table.take(np.rint(values.clip(0, 1) * _FULL).astype(np.uint16), mode="clip")

    _map_values(image, parameters, look_up)


def _map_polynomial(image: Array, parameters: bytes) -> None:
    # The count is the degree, which is one less than the number of terms.
    _map_values(image, parameters, partial(_polynomial, _numbers(parameters, ">f8", 1).tolist()))


def _gain_map(image: Array, parameters: bytes) -> None:
    area = _area(parameters)
    down, across, *placement, planes = _GRID.unpack_from(parameters, _AREA.size)
    gains = np.frombuffer(parameters, ">f4", down * across * planes, _AREA.size + _GRID.size)
    if not (gains.size and np.isfinite(gains).all() and gains.min() >= 0):
        raise Damaged("its lens shading map holds no gains")
    if not (part := image[area]).size:
        return
    # A map with fewer planes than the image serves the rest with its last.
    plane_of = np.minimum(np.arange(image.shape[2])[area[2]], planes - 1)
    gains = gains.reshape(down, across, planes)[..., plane_of].astype(np.float32)

    def grid_places(axis: int) -> Array:
        """Each row's or column's place in the map, which spans the image and not only the area."""
        size, points = image.shape[axis], gains.shape[axis]
        spacing, origin = placement[axis::2]
        centres = (np.arange(size)[area[axis]] + 0.5) / size
        return np.interp(centres, origin + spacing * np.arange(points), np.arange(points))

    wide = _between(gains.swapaxes(0, 1), grid_places(1)).swapaxes(0, 1).copy()
    rows = grid_places(0)

    def brighten(strip: slice) -> None:
        part[strip] *= _between(wide, rows[strip])

    for_each_strip(len(part), part.shape[1], brighten)


def _between(grid: Array, places: Array) -> Array:
    """Linear interpolation along the first of three axes."""
    before = places.astype(int)
    share = (places - before).astype(np.float32)[:, None, None]
    return grid[before] * (1 - share) + grid[np.minimum(before + 1, len(grid) - 1)] * share


def _from_centre(image: Array, x: float, y: float) -> tuple[Array, Array, float]:
    """Each column's and row's offset from the optical centre, and their unit in pixels."""
    across, down = (
        np.arange(size) - share * (size - 1)
        for size, share in zip(image.shape[1::-1], (x, y), strict=True)
    )
    farthest = float(np.hypot(np.abs(across).max(), np.abs(down).max())) or 1.0
    return (across / farthest).astype(np.float32), (down / farthest).astype(np.float32), farthest


def _polynomial(terms: Sequence[float], x: Array) -> Array:
    return np.polyval(np.array(terms[::-1], np.float32), x)


def _vignette(image: Array, parameters: bytes) -> None:
    *terms, centre_x, centre_y = struct.unpack(">7d", parameters)
    across, down, _ = _from_centre(image, centre_x, centre_y)

    def brighten(strip: slice) -> None:
        image[strip] *= _polynomial([1, *terms], down[strip, None] ** 2 + across**2)[..., None]

    for_each_strip(len(down), len(across), brighten)


def _warp(image: Array, parameters: bytes) -> None:
    """Undo distortion and, where planes have their own terms, lateral chromatic aberration."""
    terms, centre = _warp_terms(parameters)
    for plane in range(image.shape[2]):
        if (own := terms[min(plane, len(terms) - 1)]) != _NO_WARP:
            _warp_plane(image[..., plane], own, centre)


def _warp_terms(parameters: bytes) -> tuple[list[list[float]], list[float]]:
    """Each plane's four radial and two tangential terms, and the optical centre."""
    numbers = np.frombuffer(parameters, ">f8", offset=4)
    return numbers[:-2].reshape(-1, 6).tolist(), numbers[-2:].tolist()


def _warp_plane(plane: Array, terms: list[float], centre: list[float]) -> None:
    *radial, first, second = terms
    source, (x, down, unit) = plane.copy(), _from_centre(plane, *centre)
    lowest = source.min()

    def resample(strip: slice) -> None:
        y = down[strip, None]
        squared = x**2 + y**2
        ratio = _polynomial(radial, squared)
        columns = x * ratio + 2 * first * x * y + second * (squared + 2 * x**2) - x[0]
        rows = y * ratio + 2 * second * x * y + first * (squared + 2 * y**2) - down[0]
        moved = cv2.remap(
            source, columns * unit, rows * unit, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        # The filter rings beside a highlight.
        plane[strip] = np.maximum(moved, lowest)

    for_each_strip(len(down), len(x), resample)


_STEPS: dict[int, Callable[[Array, bytes], None]] = {
    _WARP: _warp,
    _VIGNETTE: _vignette,
    4: _fix_constant_pixels,
    5: _fix_listed_pixels,
    7: _map_table,
    8: _map_polynomial,
    _GAIN_MAP: _gain_map,
    10: partial(_by_line, np.add, 0),
    11: partial(_by_line, np.add, 1),
    12: partial(_by_line, np.multiply, 0),
    13: partial(_by_line, np.multiply, 1),
}
