"""The tone field, which carries an operator's working-size result to any size."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tonewright.arrays import Array
from tonewright.image.filters import area_resize
from tonewright.image.kernels.loop import Picked
from tonewright.tone.colour import ColourStyle
from tonewright.tone.local_fit import local_fit
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions

# Tone is a log exposure. At this slope over the natural log of light, the response gives the
# contrast of a plain sRGB exposure, with a film's toe and shoulder in place of clipping.
NATURAL_SLOPE = 1 / 2.4
TOE = 0.055
SHOULDER_POWER = 6
# Tones outside this range are black or white to within 16-bit precision.
TONE_RANGE = (-7.5, 1.75)

_FIT_WINDOW = 3
# Variation under this, in natural-log units, is taken for noise and keeps its natural contrast.
_NOISE_DEVIATION = 0.005
_DETAIL_WINDOW = 9
# Variation over this, in natural-log units, is an edge, which the detail control leaves alone.
_EDGE_DEVIATION = 0.35


def luma_of_tone(tone: Array) -> Array:
    """The usual response: display luma from 0 to 1."""
    level = (1 + np.exp(-SHOULDER_POWER * tone)) ** (-1 / SHOULDER_POWER)
    return (1 + TOE) * level * level / (level + TOE)


def tone_of_luma(luma: Array) -> Array:
    """The inverse of `luma_of_tone`, held to `TONE_RANGE`."""
    darkest, brightest = luma_of_tone(np.array(TONE_RANGE)).tolist()
    scaled = np.clip(luma, darkest, brightest) / (1 + TOE)
    level = (scaled + np.sqrt(scaled * (scaled + 4 * TOE))) / 2
    # A power takes several times as long as these products.
    power = functools.reduce(np.multiply, [level] * SHOULDER_POWER)
    return np.log(power / (1 - power)) / SHOULDER_POWER


@dataclass(frozen=True)
class ToneField:
    """Display luma is response(slope x compressed luminance + offset), with smooth maps."""

    scene: Reduced
    slope: Array
    offset: Array
    response: Callable[[Array], Array] = luma_of_tone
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
    view: Callable[[Array], Array] | None = None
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
    def _base(self) -> tuple[Array, Array, Array, Array]:
        """The light and the tone, and the slope and value of the tone without its texture."""
        guide = self.scene.compressed
        tone = self.slope * guide + self.offset
        slope, offset = local_fit(
            self.scene, tone, _DETAIL_WINDOW, deviation=_EDGE_DEVIATION, flat_slope=0
        )
        return guide, tone, slope, slope * guide + offset


def lift(scene: Reduced, luma: Array, seen: Reduced | None = None) -> ToneField:
    """Fit a tone field to an operator's display luma, which may be of a shrunk scene, `seen`."""
    return lift_tone(scene, tone_of_luma(luma), seen)


def lift_tone(scene: Reduced, tone: Array, seen: Reduced | None = None) -> ToneField:
    """Fit a tone field to tone, which is luma before the response."""
    slope, offset = local_fit(
        seen or scene,
        tone,
        _FIT_WINDOW,
        deviation=_NOISE_DEVIATION,
        flat_slope=NATURAL_SLOPE,
        enlarge=len(scene.coverage) // len(tone),
    )
    return ToneField(scene, slope, offset)


class FullSizeMap:
    """A map at the image's size, in the columns `across`."""

    def __init__(
        self, plane: Array, scene: Reduced, height: int, width: int, across: slice
    ) -> None:
        rows, columns = range(height)[scene.window[0]], range(width)[scene.window[1]]
        no_larger = (min(len(columns), plane.shape[1]), min(len(rows), plane.shape[0]))
        self._plane = area_resize(plane, *no_larger[::-1])
        self._above, self._down = _taps(height, rows, no_larger[1], wraps=False)
        left, fraction = _taps(width, columns, no_larger[0], wraps=scene.wraps)
        self._left, self._across = left[across], fraction[across]

    def between(self, strip: slice) -> tuple[Picked, Picked, Array]:
        """The arguments of `mix` that give these rows."""
        above = self._above[strip]
        needed = self._plane[above[0] : above[-1] + 2]
        rows = (np.roll(needed, -1, 1) - needed).take(self._left, axis=1, mode="clip")
        rows *= self._across
        rows += needed.take(self._left, axis=1, mode="clip")
        upper = above - above[0]
        lower = np.minimum(upper + 1, len(rows) - 1)
        return Picked(rows, upper), Picked(rows, lower), self._down[strip, None]


def mix(upper: Array, lower: Array, down: Array) -> Array:
    """Interpolate between two rows, `down` of the way from the upper one."""
    return upper + (lower - upper) * down


def _taps(pixels: int, window: range, samples: int, *, wraps: bool) -> tuple[Array, Array]:
    """For each pixel, the sample before it and the fraction of the way to the next."""
    centres = (np.arange(pixels) - window.start + 0.5) * samples / len(window) - 0.5
    if not wraps:
        centres = centres.clip(0, samples - 1)
    before = np.floor(centres)
    return before.astype(np.intp) % samples, (centres - before).astype(np.float32)
