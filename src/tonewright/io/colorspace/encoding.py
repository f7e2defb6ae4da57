"""How stored values become light, and the encodings that CICP's code points stand for."""

from dataclasses import dataclass

from tonewright.arrays import Floats
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.transfer import Transfer
from tonewright.io.refusals import UnknownColorspace


@dataclass(frozen=True, eq=False)
class Encoding:
    """Stored values go through `transfer`, and then `matrix`, to become linear Rec. 709."""

    transfer: Transfer
    matrix: Floats | None = None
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


LINEAR = Encoding(transfer.linear)
SRGB = Encoding(transfer.srgb)
SCRGB = Encoding(transfer.scrgb, is_hdr_signal=True)
_ILLUMINANT_C = (0.310, 0.316)
# ITU-T H.273. Code 2, "unspecified", is taken as sRGB, and so is libjxl's 0 for grey primaries.
_CICP_PRIMARIES = {
    0: primaries.REC709,
    1: primaries.REC709,
    2: primaries.REC709,
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, *_ILLUMINANT_C),
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *primaries.D65),
    6: (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *primaries.D65),
    7: (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *primaries.D65),
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, *_ILLUMINANT_C),
    9: primaries.REC2020,
    10: primaries.XYZ,
    11: primaries.DCI_P3,
    12: primaries.DISPLAY_P3,
    22: (0.630, 0.340, 0.295, 0.605, 0.155, 0.077, *primaries.D65),
}
_CICP_TRANSFERS = {
    # Viewers show video's camera curves as sRGB. Undoing the curve itself would wash them out.
    **dict.fromkeys((1, 6, 7, 11, 12, 14, 15), transfer.srgb),
    2: transfer.srgb,
    4: transfer.power(2.2),
    5: transfer.power(2.8),
    8: transfer.linear,
    9: transfer.logarithmic(2),
    10: transfer.logarithmic(2.5),
    13: transfer.srgb,
    16: transfer.pq,
    17: transfer.power(2.6),
    18: transfer.hlg,
}
CICP_HDR_TRANSFERS = (16, 18)


def from_cicp(primaries_code: int, transfer_code: int, *, full_range: bool = True) -> Encoding:
    """The encoding that these code points of ITU-T H.273 stand for."""
    if primaries_code not in _CICP_PRIMARIES or transfer_code not in _CICP_TRANSFERS:
        raise UnknownColorspace(f"unsupported: the CICP tag {primaries_code}/{transfer_code}")
    curve = _CICP_TRANSFERS[transfer_code]
    return Encoding(
        curve if full_range else transfer.narrow_range(curve),
        primaries.to_rec709(_CICP_PRIMARIES[primaries_code]),
        is_hdr_signal=transfer_code in CICP_HDR_TRANSFERS,
        system_gamma=transfer.HLG_SYSTEM_GAMMA if curve is transfer.hlg else 1,
    )
