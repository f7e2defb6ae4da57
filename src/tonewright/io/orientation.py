"""The eight ways to store a picture, numbered as in EXIF."""

from tonewright.arrays import Pixels

# Whether to swap the axes, and then the step along the rows and the columns.
_MOVES = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def is_upright(orientation: int) -> bool:
    return orientation not in _MOVES


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """A view of the pixels the right way up. An undefined orientation changes nothing."""
    swap, rows, columns = _MOVES.get(orientation, (False, 1, 1))
    return (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]
