"""Find the borders that an earlier alignment filled with black or a marker colour.

A shift leaves a band along a side, and a turn leaves a wedge that starts in a corner.
"""

import numpy as np

from tonewright.arrays import Floats, Pixels

# Shares of a side.
_WIDEST, _SHORTEST = 0.06, 0.1
# Resizing and JPEG smear a border over this many more lines.
_SMEAR = 2
# Levels. A marker is a red, green or blue with one channel this far above the other two.
_MARKER = 0.2
_BLACK, _NOT_BLACK = 0.008, 0.06
_MOST = 0.8  # of a border's columns
_STRIDE, _FEWEST_COLUMNS = 4, 4


def clear_padding(opaque: Pixels, codes: Pixels, levels: Floats) -> None:
    """Set `opaque` to 0 in the padding of `codes`, whose levels are in a table."""
    for turns in range(4):
        turned = np.rot90(codes, turns)
        band = np.rot90(opaque, turns)[: int(_WIDEST * len(turned)) + 1]
        depths = _depths(levels[turned[: len(band), ::_STRIDE]])
        lines = np.maximum(_from_the_corner(depths), _from_the_corner(depths[::-1])[::-1])
        band[np.arange(len(band))[:, None] < lines.repeat(_STRIDE)[: band.shape[1]]] = 0


def _depths(edge: Floats) -> Pixels:
    """How many rows of each column look like padding, at the top of `edge`'s RGB levels."""
    _, middle, highest = np.moveaxis(np.sort(edge, axis=2), 2, 0)
    is_marker = (highest - middle > _MARKER) & (edge.argmax(axis=2) == edge[0].argmax(axis=1))
    is_black = highest[0] < _BLACK
    depths = np.where(is_black, highest < _BLACK, is_marker).argmin(axis=0)
    # Unlike a blue sky, a marker is pure wherever it is more than a smear.
    is_pure = is_black | (middle[0] < _MARKER * highest[0]) | (depths <= _SMEAR)
    # Shadows and vivid walls do not end abruptly.
    beyond = edge[np.minimum(depths + _SMEAR, len(edge) - 1), np.arange(len(depths))]
    ends = np.abs(beyond - edge[0]).max(axis=1) > np.where(is_black, _NOT_BLACK, _MARKER)
    return depths * (is_pure & ends & (depths + _SMEAR < len(edge)))


def _from_the_corner(depths: Pixels) -> Floats:
    """The rows to leave out in each column, for a straight border that starts in the first."""
    columns, found = np.arange(len(depths)), depths > 0
    ends = np.flatnonzero(found & (found.cumsum() > _MOST * (columns + 1)))
    length = ends[-1] + 1 if ends.size else 0
    if length < max(_SHORTEST * len(depths), _FEWEST_COLUMNS):
        return np.zeros(len(depths))
    found &= columns < length
    line = np.polyval(np.polyfit(columns[found], depths[found], 1), columns)
    is_straight = np.mean(np.abs(line - depths)[found] <= 1) > _MOST
    # A wedge runs on, too thin to be found, but still tinting the first row.
    return (line + _SMEAR).round() * (is_straight & (columns < 2 * length))
