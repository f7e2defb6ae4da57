"""The tone field, which carries an operator's working-size result to any size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tonewright.arrays import Floats
from tonewright.tone.colour import ColourStyle
from tonewright.tone.local_fit import local_fit
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions
from tonewright.tone.response import NATURAL_SLOPE, TONE_RANGE, luma_of_tone, tone_of_luma

_FIT_WINDOW = 3
# Variation under this, in natural-log units, is taken for noise and keeps its natural contrast.
_NOISE_DEVIATION = 0.005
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
    levels: tuple[float, float] = (0.0, 1.0)
    """The greys that black and white become, after everything else."""
    colour: ColourStyle | None = None
    """None is the papers' formula."""
    of_rendition: "ToneField | None" = None
    """For a gain-map photograph, the field that shows its ordinary picture."""
    regions: Regions | None = None
    """Every field derived from this one shares it, since a slider asks again and again."""
    view: Callable[[Floats], Floats] | None = None
    """A fixed transform that the light goes through first. See `tone.view`."""

    def __post_init__(self) -> None:
        if self.regions is None:
            object.__setattr__(self, "regions", Regions(self.scene))

    def with_exposure(self, shadows: float, highlights: float) -> "ToneField":
        """Add so much tone to the dark regions and to the bright ones."""
        if shadows == highlights:
            return replace(self, offset=self.offset + shadows) if shadows else self
        assert self.regions is not None
        slope, offset = (each * (highlights - shadows) for each in self.regions.brightness)
        slope += self.slope
        # Where the change would turn the light over, the picture is level.
        level = np.minimum(slope, 0)
        offset += self.offset + shadows + level * self.regions.guide
        return replace(self, slope=slope - level, offset=offset)

    def with_detail(self, detail: float) -> "ToneField":
        """Scale texture around an edge-preserving base, which keeps the field linear."""
        if detail == 1:
            return self
        guide, tone, base_slope, base = self._base
        slope = np.maximum(base_slope + detail * (self.slope - base_slope), 0)
        return replace(
            self,
            slope=slope,
            offset=base + detail * (tone - base) - slope * guide,
            of_rendition=self.of_rendition and self.of_rendition.with_detail(detail),
        )

    @cached_property
    def _base(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Kept, since a slider asks for one amount of detail after another."""
        guide = self.scene.compressed
        tone = self.slope * guide + self.offset
        slope, offset = local_fit(
            self.scene, tone, _DETAIL_WINDOW, deviation=_EDGE_DEVIATION, flat_slope=0
        )
        return guide, tone, slope, slope * guide + offset


def lift(scene: Reduced, luma: Floats) -> ToneField:
    """Fit a tone field to an operator's display luma."""
    return lift_tone(scene, tone_of_luma(luma))


def lift_tone(scene: Reduced, tone: Floats) -> ToneField:
    slope, offset = local_fit(
        scene, tone, _FIT_WINDOW, deviation=_NOISE_DEVIATION, flat_slope=NATURAL_SLOPE
    )
    return ToneField(scene, slope, offset)
