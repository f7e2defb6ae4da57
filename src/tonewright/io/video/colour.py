"""What a clip's tags say about its colours. The codes are those of ITU-T H.273."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from av.video import VideoFrame
from av.video.codeccontext import VideoCodecContext

from tonewright.image.scene import StatedExposure
from tonewright.io.colorspace import transfer
from tonewright.io.colorspace.encoding import CICP_HDR_TRANSFERS, Encoding, from_cicp
from tonewright.io.colorspace.names import from_name
from tonewright.io.colorspace.primaries import D65, to_rec709
from tonewright.io.refusals import Unreadable, Unsupported
from tonewright.io.video.container import DolbyVision
from tonewright.io.video.ycbcr import BT601, BT709, BT2020, Coding

_UNSPECIFIED, _FULL_RANGE = 2, 2
_REC709, _REC2020, _SRGB, _PQ, _HLG = 1, 9, 13, 16, 18
_WEIGHTS = {1: BT709, 4: (0.30, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020}
# A player shows all of these as it does a picture, whatever curve the camera used.
_SDR_TRANSFERS = (0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 14, 15)
_BASE_LAYER_TRANSFERS = {1: _PQ, 4: _HLG, 6: _PQ}
_STANDARD_DEFINITION = (1024, 576)
_RPU_PROFILE_OFFSET = 4
_APPLE_WIDE_GAMUT = (0.725, 0.301, 0.221, 0.814, 0.068, -0.076, *D65)


class Tags(NamedTuple):
    primaries: int
    transfer: int
    matrix: int
    full_range: bool

    @classmethod
    def of(cls, source: VideoCodecContext | VideoFrame) -> Self:
        codes = source.color_primaries, source.color_trc, source.colorspace
        return cls(*codes, source.color_range == _FULL_RANGE)

    def over(self, other: "Tags") -> "Tags":
        """With the other's tags where these are missing."""
        primaries, curve, matrix = (
            theirs if own == _UNSPECIFIED else own
            for own, theirs in zip(self[:3], other[:3], strict=True)
        )
        return Tags(primaries, curve, matrix, self.full_range or other.full_range)


def with_dolby_vision(tags: Tags, first: VideoFrame, record: DolbyVision | None) -> Tags:
    """The container's tags, completed by its Dolby Vision record. Refuses what only Dolby can show.

    Tools that copy or convert a clip lose the record, or keep a stale one, so the stream decides.
    """
    if first.format.components[0].bits <= 8:
        return tags
    if (metadata := first.side_data.get("DOVI_METADATA")) is not None:
        # FFmpeg's AVDOVIMetadata starts with the offset of its AVDOVIRpuDataHeader.
        header = bytes(metadata)[int(np.frombuffer(metadata, np.uintp, 1)[0]) :]
        has_base_layer = header[_RPU_PROFILE_OFFSET] != 0
    else:
        names_its_matrix = Tags.of(first).matrix in _WEIGHTS
        has_base_layer = record is None or record.base_layer != 0 or names_its_matrix
    if not has_base_layer:
        raise Unreadable(
            "Dolby Vision profile 5 has no HDR10 or HLG base layer, and only Dolby's decoder can "
            "show its colours; export it as HDR10, HLG or profile 8"
        )
    curve = _BASE_LAYER_TRANSFERS.get(record.base_layer if record else 0, _UNSPECIFIED)
    return tags.over(Tags(_UNSPECIFIED, curve, _UNSPECIFIED, False))


def is_always_full_range(colorspace: str) -> bool:
    """Sony, Panasonic, Canon and Fujifilm define their logs in code values, whatever is tagged."""
    return bool(re.search(r"(?<![a-z])(s|v|c|canon|f)[-_ ]?log", colorspace.lower()))


def apple_log(curve: str) -> Encoding:
    """From the name in a `logs` box. Apple Log 2 is the same curve in a wider gamut."""
    if curve == "com.apple.rec2020.apple-log":
        return from_name("apple-log")
    if curve == "com.apple.apple-wide-gamut.apple-log":
        return replace(from_name("apple-log"), matrix=to_rec709(_APPLE_WIDE_GAMUT))
    raise Unsupported(f"the log curve {curve!r}; name its colour space with --colorspace")


@lru_cache(8)
def coding_of(
    tags: Tags, size: tuple[int, int], bits: int, is_rgb: bool, named: Encoding | None
) -> Coding:
    """Missing tags are guessed as players do. `named` overrules the primaries and the curve."""
    is_hdr = named.is_hdr_signal if named else tags.transfer in CICP_HDR_TRANSFERS
    primaries = tags.primaries
    if primaries in (0, _UNSPECIFIED):
        primaries = _REC2020 if is_hdr or _WEIGHTS.get(tags.matrix) == BT2020 else _REC709
    # Players take the primaries of standard definition for Rec. 709 too.
    primaries = _REC709 if primaries in (4, 5, 6, 7) else primaries
    curve = _SRGB if tags.transfer in _SDR_TRANSFERS else tags.transfer
    encoding = named or from_cicp(primaries, curve)
    if is_rgb:
        return Coding(encoding, None, bits, True)
    if tags.matrix in (0, _UNSPECIFIED):
        is_small = all(side <= most for side, most in zip(size, _STANDARD_DEFINITION, strict=True))
        weights = BT2020 if primaries == _REC2020 else BT601 if is_small else BT709
    elif tags.matrix in _WEIGHTS:
        weights = _WEIGHTS[tags.matrix]
    else:
        raise Unsupported(f"the colour matrix {tags.matrix} of H.273")
    return Coding(encoding, weights, bits, tags.full_range)


def exposure_of(encoding: Encoding) -> StatedExposure | None:
    if encoding.is_hdr_signal:
        return StatedExposure("display")
    is_scene_light = encoding.is_log or encoding.transfer is transfer.linear
    return None if is_scene_light else StatedExposure("finished")
