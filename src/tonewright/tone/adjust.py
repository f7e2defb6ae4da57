"""What the controls do."""

import math

import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import LUMINANCE_WEIGHTS, linear_to_srgb, srgb_to_linear
from tonewright.tone.controls import RANGES, Controls
from tonewright.tone.field import NATURAL_SLOPE, ToneField, luma_of_tone, tone_of_luma

_MID_GREY = 0.46
# The tone that a region gains at a control's end: about one and a half stops.
_SHADOW_TONE, _HIGHLIGHT_TONE = 0.52, 0.4
# How far the whites and blacks controls move an end, and under which luma black stays black.
_END_LUMA, _DEEPEST_LUMA = 0.12, 0.02
_STOP = math.log(2) * NATURAL_SLOPE
_WARMTH_LOG_GAINS = np.array([0.3, 0.0, -0.45])


def adjust_field(controls: Controls, field: ToneField) -> ToneField:
    """Apply the controls that act on the scene's light, before the response has clipped any."""
    darker = min(controls.exposure, 0) * _STOP
    return field.with_detail(controls.detail).with_exposure(
        darker + controls.shadows * _SHADOW_TONE, darker + controls.highlights * _HIGHLIGHT_TONE
    )


def hdr_share(controls: Controls) -> float:
    """How far a gain-map photograph is shown from its HDR light, to reveal highlights."""
    return min(max(-controls.highlights, -controls.exposure / 2, 0), 1)


def adjust_luma(controls: Controls, luma: Array) -> Array:
    """Apply the global tone controls: a rising curve from 0 to 1."""
    if controls.exposure > 0:
        luma = luma_of_tone(tone_of_luma(luma) + controls.exposure * _STOP)
    if controls.exposure < 0:
        # The field is already darker. This ceiling comes down late, so highlights first unfold.
        over = (2**-controls.exposure - 1) * controls.exposure / RANGES["exposure"][0]
        light = srgb_to_linear(luma)
        luma = linear_to_srgb(light / np.hypot(1, over * light))
    if controls.contrast != 1:
        light = _MID_GREY * (luma / _MID_GREY) ** controls.contrast
        dark = (1 - _MID_GREY) * (np.maximum(1 - luma, 0) / (1 - _MID_GREY)) ** controls.contrast
        luma = light / (light + dark)
    if controls.whites or controls.blacks:
        over_black = -np.expm1(-luma / _DEEPEST_LUMA)
        ends = controls.whites * luma**4 + controls.blacks * (1 - luma) ** 4 * over_black
        luma = (luma + _END_LUMA * ends).clip(0, 1)
    return luma


def channel_gains(controls: Controls) -> Array:
    """Linear RGB gains for the warmth, which keep a grey's luminance."""
    gains = np.exp(controls.warmth * _WARMTH_LOG_GAINS)
    return (gains / (gains @ LUMINANCE_WEIGHTS)).astype(np.float32)
