"""How a clip's code values stand for light, and how its tags say so."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import luminance_of
from tonewright.image.rows import Rows
from tonewright.image.scene import StatedExposure
from tonewright.io.colorspace import Encoding, transfer
from tonewright.io.colorspace.names import CICP_HDR_TRANSFERS, from_cicp, from_name
from tonewright.io.colorspace.primaries import D65, to_rec709
from tonewright.io.refusals import Unreadable, Unsupported

if TYPE_CHECKING:
    from av.video import VideoFrame
    from av.video.codeccontext import VideoCodecContext

Weights = tuple[float, float]
"""The shares of red and of blue in luma."""
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)

_TABLE_SIZE = 1 << 13
# Limited range goes on above white, to code 1019 of 10 bits, and cameras use that.
_SUPERWHITE = (1019 - 64) / 876
_UNSPECIFIED, _FULL_RANGE = 2, 2
_REC709, _REC2020, _SRGB, _PQ, _HLG = 1, 9, 13, 16, 18
_WEIGHTS = {1: BT709, 4: (0.30, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020}
# A player shows all of these as it does a picture, whatever curve the camera used.
_SDR_TRANSFERS = (0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 14, 15)
_BASE_LAYER_TRANSFERS = {1: _PQ, 4: _HLG, 6: _PQ}
_STANDARD_DEFINITION = (1024, 576)
_RPU_PROFILE_OFFSET = 4
_APPLE_WIDE_GAMUT = (0.725, 0.301, 0.221, 0.814, 0.068, -0.076, *D65)


def to_ycbcr(weights: Weights) -> Array:
    """The matrix from RGB to Y, Cb and Cr."""
    red, blue = weights
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])


def code_levels(bits: int, full_range: bool) -> tuple[Array, Array]:
    """The code values of black, and the span of each component."""
    step = 2.0 ** (bits - 8)
    if full_range:
        return np.array([0, 128, 128]) * step, np.full(3, 2.0**bits - 1)
    return np.array([16, 128, 128]) * step, np.array([219, 224, 224]) * step


def mixed(rows: Any, planes: Sequence[Array]) -> list[Array]:
    """A matrix times a pixel, as a kernel can run it. An extra column is added as it is."""
    results = []
    for row in rows:
        terms = [plane * float(each) for plane, each in zip(planes, row, strict=False) if each]
        total = sum(terms[1:], terms[0])
        results.append(total + float(row[-1]) if len(row) > len(planes) else total)
    return results


@dataclass(frozen=True)
class Coding:
    """How code values stand for light."""

    encoding: Encoding
    weights: Weights | None
    """None if the planes are green, blue and red."""
    bits: int
    full_range: bool

    @property
    def exposure(self) -> StatedExposure | None:
        """HDR states its white, and SDR is a finished picture. A log states nothing."""
        if self.encoding.is_hdr_signal:
            return StatedExposure("display")
        is_scene_light = self.encoding.is_log or self.encoding.transfer is transfer.linear
        return None if is_scene_light else StatedExposure("finished")

    def light(self, planes: Sequence[Array]) -> tuple[Rows, Rows | None]:
        """Premultiplied linear Rec. 709 and any alpha, from three or four planes of one size."""
        shape, single = planes[0].shape, np.dtype(np.float32)

        def opacity(rows: slice) -> Array:
            return np.divide(planes[3][rows], 2**self.bits - 1, dtype=single)

        def make(rows: slice) -> Array:
            codes = [plane[rows] for plane in planes[:3]]
            light = run(self._formula, np.empty((*codes[0].shape, 3), single), self._table, *codes)
            if self._table is None:
                light = self.encoding.transfer(light).astype(single, copy=False)
                if self.encoding.matrix is not None:
                    light = cv2.transform(light, self.encoding.matrix)
            return light if len(planes) == 3 else light * opacity(rows)[..., None]

        return Rows((*shape, 3), single, make), Rows(shape, single, opacity) if planes[3:] else None

    @property
    def _peak_signal(self) -> float:
        has_headroom = self.encoding.is_hdr_signal or self.encoding.is_log
        return _SUPERWHITE if has_headroom and not self.full_range else 1

    @cached_property
    def _table(self) -> Array | None:
        """The light of each signal level. None unless one curve serves all three channels."""
        if self.encoding.mixes_channels:
            return None
        values = self.encoding.transfer(np.linspace(0, self._peak_signal, _TABLE_SIZE)[:, None])
        return values[:, 0].astype(np.float32) if values.shape[1] == 1 else None

    @cached_property
    def _formula(self) -> Callable[..., list[Array]]:
        """The kernel from codes to light; or only to the RGB signal, if there is no `_table`."""
        black, spans = code_levels(self.bits, self.full_range)
        if self.weights is None:
            black, to_rgb = black[[0, 0, 0]], np.eye(3)[[2, 0, 1]] / spans[0]
        else:
            to_rgb = np.linalg.inv(to_ycbcr(self.weights)).round(9) / spans
        affine = np.column_stack([to_rgb, -to_rgb @ black])
        if self._table is not None:
            affine = affine * (_TABLE_SIZE - 1) / self._peak_signal + [0, 0, 0, 0.5]
        matrix = self.encoding.matrix
        return _decoder(
            tuple(map(tuple, affine)),
            None if matrix is None else tuple(map(tuple, matrix)),
            self.encoding.system_gamma,
            self._peak_signal,
        )


@cache
def _decoder(
    to_signal: Any, to_rec709: Any, gamma: float, peak: float
) -> Callable[..., list[Array]]:
    """One function for each set of constants, so that its kernel is compiled once."""

    def decode(table: Any, *codes: Array) -> list[Array]:
        signal = mixed(to_signal, codes)
        if table is None:
            return [np.clip(plane, 0, peak) for plane in signal]
        light = [table.take(plane) for plane in signal]
        if to_rec709 is not None:
            light = mixed(to_rec709, light)
        if gamma != 1:
            gain = np.exp(np.log(luminance_of(light) + 1e-12) * (gamma - 1))
            light = [plane * gain for plane in light]
        return light

    return decode


class Tags(NamedTuple):
    """A clip's colour tags, as the codes of ITU-T H.273."""

    primaries: int
    transfer: int
    matrix: int
    full_range: bool

    @classmethod
    def of(cls, source: "VideoCodecContext | VideoFrame") -> Self:
        codes = source.color_primaries, source.color_trc, source.colorspace
        return cls(*codes, source.color_range == _FULL_RANGE)

    def completed_by(self, other: "Tags") -> "Tags":
        """With the other's tags where these are missing."""
        pairs = zip(self[:3], other[:3], strict=True)
        primaries, curve, matrix = (theirs if own == _UNSPECIFIED else own for own, theirs in pairs)
        return Tags(primaries, curve, matrix, self.full_range or other.full_range)


def with_dolby_vision(tags: Tags, first: "VideoFrame", base_layer: int | None) -> Tags:
    """The tags, completed by a Dolby Vision record's `base_layer`. Refuses profile 5.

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
        has_base_layer = base_layer != 0 or names_its_matrix
    if not has_base_layer:
        raise Unreadable(
            "Dolby Vision profile 5 has no HDR10 or HLG base layer, and only Dolby's decoder can "
            "show its colours; export it as HDR10, HLG or profile 8"
        )
    curve = _BASE_LAYER_TRANSFERS.get(base_layer or 0, _UNSPECIFIED)
    return tags.completed_by(Tags(_UNSPECIFIED, curve, _UNSPECIFIED, False))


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
