"""What a metered picture should look like: by the meter, a camera's exposure and a preset."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array, smoothstep
from tonewright.image.rgb import linear_to_srgb
from tonewright.tone.controls import AVERAGE, BRACKET, PRESETS, Preset
from tonewright.tone.coverage import Ranks, log_light
from tonewright.tone.reduce import Reduced

# The networks know a scene's histogram by its light at these ranks, which are densest at its ends.
RANK_LOGITS = np.linspace(-5.5, 5.5, 33)
THUMBNAIL_SIDE = 160
# A picture's regions are the cells of a grid with this many along a side.
REGIONS = 8

# In luma: the most contrast between regions, and in natural-log units the scene's that nears it.
_FULL_CONTRAST, _WIDE_SCENE = 0.16, 0.6
_BLACK, _WHITE = 0.04, 0.95
# The share by which black rises with a key over mid-grey.
_BLACK_LIFT = 0.2
# In luma for each natural-log unit, where a plain exposure has about 0.23.
_STEEPEST = 0.42

_RING = np.pad(np.zeros((3, 3), np.uint8), 1, constant_values=1)
# In natural-log units: the faintest star over its sky, and the roughness of what is no sky.
_FAINT_STAR, _ROUGH_SKY, _FEW_STARS = 0.03, 0.16, 16
# From the median light: where an area may start to be such a sky, and fully can.
_SKY = (-0.4, 0.0)

_LEAST_KEY = 0.1
# The weight of a camera's exposure against the meter: for one frame, and for a bracket.
_FRAME_WEIGHT, _BRACKET_WEIGHT = 0.9, 0.5
# A bracket's key is at least this, unless its frames show that it is dark.
_BRACKET_KEY = 0.47
# The mean luma of a longest exposure that holds the picture back fully, and not at all.
_DARK_BRACKET = (0.38, 0.58)
_SHARE_OF_LONGEST = 0.88
# A photographer's middle frame is this dark, in luma, only when the scene is.
_DARK_FRAME = (0.06, 0.15)
# The cd/m2 of the camera's white: from a street at night to a dim room.
_NIGHT_NITS = np.log([5.0, 60.0])
_NIGHT_WEIGHT = 0.8
# Over the camera's white. One RAW frame holds no more than the first, and a bracket more.
_HEADROOM = np.log([3.0, 8.0])


class Aim(NamedTuple):
    """What the generator is asked for, in luma from 0 to 1."""

    key: float
    """The mean."""
    contrast: float
    """The deviation of the regions' means."""
    black: float
    white: float
    """The means of the darkest and the brightest hundredth."""


class Prior(NamedTuple):
    """A key that is known without the meter, and its weight against the meter's, from 0 to 1."""

    key: float = 0.0
    weight: float = 0.0

    def toward(self, key: float, weight: float) -> "Prior":
        """The prior that moves the resulting key this share of the way on to another."""
        total = weight + (1 - weight) * self.weight
        return Prior(self.key + (max(key, _LEAST_KEY) - self.key) * weight / (total or 1), total)


def quantiles_of(scene: Reduced) -> Array:
    """The scene's log luminance at `RANK_LOGITS`, over its curve's white."""
    half_step = (RANK_LOGITS[1] - RANK_LOGITS[0]) / 2
    edges = 1 / (1 + np.exp(-np.r_[RANK_LOGITS - half_step, RANK_LOGITS[-1] + half_step]))
    ranks = Ranks(log_light(scene.luminance), scene.coverage)
    return ranks.means(edges) - math.log(scene.curve.white)


def thumbnails_of(scene: Reduced) -> Array:
    """What the meter looks at: small Nx3xHxW images of linear RGB, over their geometric mean.

    It takes the mean of its readings. Those of a panorama are the halves that face four ways.
    """
    side = THUMBNAIL_SIDE
    size = (2 * side if scene.wraps else side, side)
    light = cv2.resize(_counted_light(scene), size, interpolation=cv2.INTER_AREA)
    linear = np.exp(light)[..., None]
    linear = linear * (np.ones(3) if scene.colour is None else cv2.resize(scene.colour, size))
    shown = linear.transpose(2, 0, 1).astype(np.float32)
    if scene.wraps:
        return np.stack([np.roll(shown, turn * side // 2, 2)[..., :side] for turn in range(4)])
    return np.stack([shown, shown[..., ::-1]])


def stars_of(scene: Reduced) -> Array:
    """The log of the count of specks in even areas, which no thumbnail shows, as 1x1."""
    brightest, darkest = cv2.dilate(scene.light, _RING), cv2.erode(scene.light, _RING)
    roughness = cv2.blur(np.minimum(brightest - darkest, _ROUGH_SKY * 2), (15, 15))
    stands_out = ((scene.light - brightest) / (roughness + _FAINT_STAR) - 1).clip(0, 1)
    # A starry sky outshines the land, and specks on a dark pavement are litter.
    level = darkest - float(np.median(scene.light[::4, ::4]))
    is_sky = (2 - 2 * roughness / _ROUGH_SKY).clip(0, 1) * smoothstep(level, *_SKY)
    count = float((stands_out * is_sky).sum())
    return np.full((1, 1), math.log1p((count / _FEW_STARS) ** 2), np.float32)


def aim_for(scene: Reduced, ranks: Array, metered_key: float) -> Aim:
    """`ranks` is the scene's light at `RANK_LOGITS`."""
    prior = prior_of(scene)
    key = metered_key + prior.weight * (prior.key - metered_key)
    contrast = _FULL_CONTRAST * math.tanh(_region_contrast(_counted_light(scene)) / _WIDE_SCENE)
    # A dark picture has less room for contrast.
    contrast *= min(1, math.sqrt(key / 0.42)) * preset_of(scene).contrast
    if scene.exposure is not None and scene.preset is None and (weight := _one_frame(scene)):
        contrast += weight * (_region_contrast(_exposed(scene, scene.exposure.white)) - contrast)
    # Fog has no black or white in it, and must not be stretched until it does.
    darkest, middle, brightest = _STEEPEST * ranks.ravel()[[0, len(RANK_LOGITS) // 2, -1]]
    black = max(_BLACK + _BLACK_LIFT * max(key - 0.5, 0), key + darkest - middle)
    return Aim(key, contrast, black, min(_WHITE, key + brightest - middle))


def preset_of(scene: Reduced) -> Preset:
    if scene.preset is not None:
        return PRESETS.get(scene.preset, AVERAGE)
    is_bracket = scene.exposure is not None and scene.exposure.least_white is not None
    return BRACKET if is_bracket else Preset()


def prior_of(scene: Reduced, night_key: float = PRESETS["night"].key) -> Prior:
    """What the camera's exposure, and then the user's preset, say of the key."""
    preset = preset_of(scene)
    return _camera_prior(scene, night_key).toward(preset.key, preset.weight)


def _counted_light(scene: Reduced) -> Array:
    """At half size, around its mean. A glint is only white, and what is empty is the mean."""
    light, weight = (
        cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        for plane in (np.minimum(scene.light, 0), scene.coverage)
    )
    light -= np.average(light, weights=weight + 1e-9)
    return np.where(light < 0, light * weight, light)


def _region_contrast(plane: Array) -> float:
    return float(cv2.resize(plane, (REGIONS, REGIONS), interpolation=cv2.INTER_AREA).std(ddof=1))


def _exposed(scene: Reduced, white: float) -> Array:
    """The luma of a plain exposure, at half the working size."""
    return linear_to_srgb(np.minimum(scene.luminance[::2, ::2], white) / white)


def _one_frame(scene: Reduced) -> float:
    """The weight of a single RAW frame's own picture. It is 0 for a bracket, also in a DNG."""
    exposure = scene.exposure
    if exposure is None or exposure.kind != "camera":
        return 0.0
    if exposure.sensor is None or exposure.least_white is not None:
        return 0.0
    headroom = math.log(scene.curve.white / exposure.white)
    return _FRAME_WEIGHT * (1 - float(smoothstep(headroom, *_HEADROOM)))


def _camera_prior(scene: Reduced, night_key: float) -> Prior:
    exposure = scene.exposure
    if exposure is None or exposure.kind != "camera" or not scene.coverage.any():
        return Prior()

    def mean_luma(white: float) -> float:
        return float(np.average(_exposed(scene, white), weights=scene.coverage[::2, ::2] + 1e-9))

    prior, own_key = Prior(), mean_luma(exposure.white)
    if exposure.least_white is not None:
        prior = Prior(max(own_key, _BRACKET_KEY), _BRACKET_WEIGHT)
        # A picture brighter than the longest exposure would show mostly its noise.
        longest = mean_luma(exposure.least_white)
        is_dark = 1 - float(smoothstep(longest, *_DARK_BRACKET))
        prior = prior.toward(_SHARE_OF_LONGEST * longest, is_dark)
    night = 1 - smoothstep(own_key, *_DARK_FRAME)
    if exposure.nits:
        night = max(night, 1 - smoothstep(np.log(exposure.nits * exposure.white), *_NIGHT_NITS))
    prior = prior.toward(night_key, _NIGHT_WEIGHT * float(night))
    return prior.toward(own_key, _one_frame(scene))
