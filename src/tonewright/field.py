"""The tone field, which carries an operator's working-size result to any size."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.reduce import Reduced
from tonewright.response import NATURAL_SLOPE, TONE_RANGE, luma_of_tone, tone_of_luma

_FIT_WINDOW = 3
# Variation under this, in natural-log units, is taken for noise and keeps its natural contrast.
_NOISE_DEVIATION = 0.008
_DETAIL_WINDOW = 9
# Variation over this, in natural-log units, is an edge, which the detail control leaves alone.
_EDGE_DEVIATION = 0.35


@dataclass(frozen=True)
class ToneField:
    """Display luma is response(slope x compressed luminance + offset), with smooth maps."""

    scene: Reduced
    slope: Floats
    offset: Floats
    response: Callable[[Floats], Floats] = luma_of_tone
    domain: tuple[float, float] = TONE_RANGE
    """The response is constant outside this range."""

    def with_detail(self, detail: float) -> "ToneField":
        """Scale texture around an edge-preserving base, which keeps the field linear."""
        if detail == 1:
            return self
        guide = self.scene.compressed
        tone = self.slope * guide + self.offset
        damping = (_EDGE_DEVIATION / self.scene.curve.span) ** 2
        base_slope, base_offset = _local_fit(self.scene, tone, _DETAIL_WINDOW, damping, 0.0)
        slope = np.maximum(base_slope + detail * (self.slope - base_slope), 0)
        base = base_slope * guide + base_offset
        return replace(self, slope=slope, offset=base + detail * (tone - base) - slope * guide)


def lift(scene: Reduced, luma: Floats) -> ToneField:
    """Fit a tone field to an operator's display luma."""
    span = scene.curve.span
    slope, offset = _local_fit(
        scene,
        tone_of_luma(luma),
        _FIT_WINDOW,
        damping=(_NOISE_DEVIATION / span) ** 2,
        flat_slope=NATURAL_SLOPE * span,
    )
    return ToneField(scene, slope, offset)


def _local_fit(
    scene: Reduced, target: Floats, window: int, damping: float, flat_slope: float
) -> tuple[Floats, Floats]:
    """A guided filter (He et al. 2010) whose slope tends to `flat_slope` where nothing varies."""

    def mean(plane: Floats) -> Floats:
        padded = np.pad(plane, [(0, 0), (window, window)], "wrap" if scene.wraps else "symmetric")
        return cv2.blur(padded, (window, window), borderType=cv2.BORDER_REFLECT)[:, window:-window]

    guide, target = scene.compressed.astype(np.float64), target.astype(np.float64)
    guide_mean, target_mean = mean(guide), mean(target)
    variance = mean(guide * guide) - guide_mean**2
    covariance = mean(guide * target) - guide_mean * target_mean
    # A negative slope would turn detail over.
    slope = np.maximum((covariance + damping * flat_slope) / (variance + damping), 0)
    offset = target_mean - slope * guide_mean
    return mean(slope).astype(np.float32), mean(offset).astype(np.float32)
