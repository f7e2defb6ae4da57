"""What a file's numbers mean, and how they become linear Rec. 709."""

from dataclasses import dataclass

from tonewright.arrays import Array
from tonewright.io.colorspace.transfer import Transfer, linear, srgb


@dataclass(frozen=True, eq=False)
class Encoding:
    """Stored values go through `transfer`, and then `matrix`, to become linear Rec. 709."""

    transfer: Transfer
    matrix: Array | None = None
    mixes_channels: bool = False
    """`transfer` needs whole RGB pixels, so it cannot be tabulated."""
    is_hdr_signal: bool = False
    """PQ, HLG or scRGB, whose reference white `transfer` takes to 1."""
    is_log: bool = False
    """A camera's or a working space's curve, which no display shows as it is."""
    system_gamma: float = 1.0
    """The power that a display then raises luminance to: HLG's OOTF."""
    digest: str = ""
    """Stands for the conversion where an OpenColorIO config, which can be edited, defines it."""


LINEAR = Encoding(linear)
SRGB = Encoding(srgb)
