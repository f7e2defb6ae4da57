"""The tone field, which carries an operator's working-size result to any size."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tonewright.arrays import Floats
from tonewright.local_fit import local_fit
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
    saturation: float = 1.0
    """Multiplies the user's saturation."""

    def with_detail(self, detail: float) -> "ToneField":
        """Scale texture around an edge-preserving base, which keeps the field linear."""
        if detail == 1:
            return self
        guide = self.scene.compressed
        tone = self.slope * guide + self.offset
        base_slope, base_offset = local_fit(
            self.scene, tone, _DETAIL_WINDOW, deviation=_EDGE_DEVIATION, flat_slope=0
        )
        slope = np.maximum(base_slope + detail * (self.slope - base_slope), 0)
        base = base_slope * guide + base_offset
        return replace(self, slope=slope, offset=base + detail * (tone - base) - slope * guide)


def lift(scene: Reduced, luma: Floats) -> ToneField:
    """Fit a tone field to an operator's display luma."""
    slope, offset = local_fit(
        scene, tone_of_luma(luma), _FIT_WINDOW, deviation=_NOISE_DEVIATION, flat_slope=NATURAL_SLOPE
    )
    return ToneField(scene, slope, offset)
