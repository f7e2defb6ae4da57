import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewright.image.rgb import linear_to_srgb, luminance, srgb_to_linear
from tonewright.tone.colour import keep_colour, reproduce_colour

channel = st.floats(0.03, 1)


def reproduce(colours, lumas):
    lumas = np.array(lumas, np.float32, ndmin=2)
    rgb = np.broadcast_to(np.array(colours, np.float32), (*lumas.shape, 3)).copy()
    planes = [rgb[..., index].copy() for index in range(3)]
    return np.stack(reproduce_colour(planes, luminance(rgb), lumas, black=1e-9), axis=-1)[0]


def test_colours_inside_the_gamut_follow_the_papers_formula():
    colour = np.array([0.5, 0.3, 0.2])
    expected = 0.4 * np.sqrt(colour / (colour @ [0.2126, 0.7152, 0.0722]))
    assert reproduce(colour, [0.4])[0] == pytest.approx(expected, abs=1e-3)


def test_grey_is_its_luma():
    lumas = np.linspace(0, 1, 50)
    assert reproduce([2, 2, 2], lumas) == pytest.approx(np.stack([lumas] * 3, 1), abs=1e-3)


@given(channel, channel, channel)
def test_brightening_keeps_the_hue_and_never_flattens(red, green, blue):
    pictures = reproduce([red, green, blue], np.linspace(0.05, 0.98, 60))
    assert pictures.min() >= 0
    assert pictures.max() < 1
    assert np.diff(pictures.sum(axis=1)).min() > 2e-3
    if np.ptp([red, green, blue]) > 0.1:
        hues = np.array([colorsys.rgb_to_hsv(*pixel)[0] for pixel in pictures])
        assert np.abs((hues - hues[0] + 0.5) % 1 - 0.5).max() < 1 / 360


def test_colours_beyond_rec709_still_differ_from_each_other():
    greens = [[-purity, 1, -purity] for purity in (-0.1, 0, 0.1, 0.3, 0.6)]
    pictures = reproduce(greens, [0.5] * len(greens))
    assert pictures.min() >= 0
    assert np.diff(pictures[:, 0]).max() < -1 / 255
    assert pictures[:, 0] == pytest.approx(pictures[:, 2])


@given(st.floats(0, 1))
def test_srgb_round_trip(value):
    assert linear_to_srgb(srgb_to_linear(np.array(value))) == pytest.approx(value, abs=1e-6)


def keep(colour, luminances, knee=0.8, amber=None, vibrance=None):
    shown = np.array(luminances, np.float32, ndmin=2)
    rgb = np.broadcast_to(np.array(colour, np.float32), (*shown.shape, 3)).copy()
    planes = list(np.moveaxis(rgb, 2, 0))
    kept = keep_colour(planes, luminance(rgb), shown, 1e-9, knee, 0, 0, amber, vibrance)
    return np.stack(kept, axis=-1)[0]


@given(channel, channel, channel, st.floats(0.001, 0.5))
def test_a_colour_that_fits_the_display_is_the_scenes_own(red, green, blue, gain):
    colour = gain * np.array([red, green, blue])
    shown = keep([red, green, blue], [colour @ [0.2126, 0.7152, 0.0722]])
    assert shown[0] == pytest.approx(linear_to_srgb(colour), abs=1e-4)


def test_kept_greys_are_srgb_to_within_a_tenth_of_a_16_bit_level():
    light = np.geomspace(1e-5, 1, 5000)
    error = keep([1e6] * 3, light) - linear_to_srgb(light)[:, None]
    assert np.abs(error).max() < 0.1 / 65535


@given(channel, channel, channel)
def test_a_kept_colour_runs_to_white_at_its_own_hue(red, green, blue):
    pictures = keep([red, green, blue], np.linspace(0.3, 1, 60) ** 2)
    assert 0 <= pictures.min() <= pictures.max() <= 1 + 1e-5
    assert np.diff(pictures @ [0.299, 0.587, 0.114]).min() > 0
    assert pictures[-1].min() > 0.995
    if np.ptp([red, green, blue]) > 0.1:
        hues = np.array([colorsys.rgb_to_hsv(*pixel)[0] for pixel in pictures[:-1]])
        assert np.abs((hues - hues[0] + 0.5) % 1 - 0.5).max() < 1 / 360


@given(channel, channel, channel)
def test_amber_only_turns_oranges_that_do_not_fit_and_keeps_their_luma(red, green, blue):
    colour, levels = [red, green, blue], np.linspace(0.1, 1, 60) ** 2
    plain, turned = keep(colour, levels), keep(colour, levels, amber=0.85)
    assert 0 <= turned.min() <= turned.max() <= 1 + 1e-5
    assert np.abs((turned - plain) @ [0.299, 0.587, 0.114]).max() < 0.01
    assert turned[-1].min() > 0.995
    unchanged = plain.max(axis=1) < 0.8 if red > green > blue else slice(None)
    assert turned[unchanged] == pytest.approx(plain[unchanged], abs=1e-3)


@pytest.mark.parametrize("colour", [(1, 0.3, 0), (1, 0, 0), (0, 0.2, 1), (0, 1, 0.1)])
def test_vibrance_lifts_muted_colours_and_keeps_vivid_ones_and_their_order(colour):
    lights = 0.6 * (1 + np.linspace(0.02, 1, 50)[:, None] * (np.array(colour) - 1))
    plain, vibrant = (
        np.ptp(
            [keep(each, [each @ [0.2126, 0.7152, 0.0722]], vibrance=amount)[0] for each in lights],
            axis=1,
        )
        for amount in (None, 0.36)
    )
    assert vibrant[0] == pytest.approx(1.36 * plain[0], rel=0.01)
    assert vibrant[-1] == pytest.approx(plain[-1], abs=1e-4)
    assert np.diff(vibrant).min() > 0
