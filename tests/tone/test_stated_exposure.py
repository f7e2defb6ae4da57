"""A file that says how bright it is keeps that exposure."""

from functools import partial

import cv2
import numpy as np
import pytest
import trials

from tonewright import InputError, Scene, tonemap
from tonewright.image.rgb import linear_to_srgb, luminance, srgb_to_linear
from tonewright.image.scene import StatedExposure
from tonewright.metrics.guards import horizon_scene, luma, measure_sky, octave_noise

RENDER, DISPLAY = StatedExposure("render"), StatedExposure("display")


@pytest.fixture(scope="module")
def photograph():
    rng = np.random.default_rng(0)
    planes = [110 + 70 * octave_noise(120, 160, rng) for _ in range(3)]
    return np.dstack(planes).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def lit_room(room):
    return room * np.float32(0.12 / np.median(room))


def linear(picture):
    return srgb_to_linear(picture / 255).astype(np.float32)


def with_gain_map(picture):
    """The top third is clipped in the ordinary picture, and has stripes in the HDR one."""
    ordinary = linear(picture)
    ordinary[:40] = 1
    hdr = ordinary.copy()
    hdr[:40] *= 3 + 1.5 * np.sin(np.arange(160) / 2)[:, None]
    return Scene(hdr, exposure=StatedExposure("finished", rendition=ordinary)), ordinary


def test_an_ordinary_picture_comes_back_as_it_is(photograph):
    scene = Scene(linear(photograph), exposure=StatedExposure("finished"))
    assert np.abs(tonemap(scene, dtype=np.float32) * 255 - photograph).max() < 0.5


def test_a_gain_map_photograph_gives_its_own_picture(photograph):
    scene, ordinary = with_gain_map(photograph)
    assert np.abs(tonemap(scene, dtype=np.float32) - linear_to_srgb(ordinary)).max() < 0.5 / 255


@pytest.mark.parametrize("control", [{"highlights": -0.5}, {"highlights": -1}, {"exposure": -1.5}])
def test_darkening_a_gain_map_photograph_reveals_what_its_picture_clipped(photograph, control):
    top = luma(tonemap(with_gain_map(photograph)[0], **control))[5:30]
    assert top.mean() < 235
    assert np.corrcoef(top.mean(axis=0), np.sin(np.arange(160) / 2))[0, 1] > 0.8
    assert top.std() > 4


@pytest.mark.parametrize("exposure", [RENDER, DISPLAY])
def test_midtones_stay_where_the_file_put_them(lit_room, exposure):
    midtones = (luminance(lit_room) > 0.08) & (luminance(lit_room) < 0.2)
    shown = luma(tonemap(Scene(lit_room, exposure=exposure)))
    assert np.abs(shown - 255 * luma(linear_to_srgb(lit_room)))[midtones].mean() < 6


@pytest.mark.parametrize("exposure", [RENDER, DISPLAY])
def test_a_bright_window_keeps_its_view(exposure):
    view = np.exp(0.3 * octave_noise(240, 320, np.random.default_rng(0)))
    light = np.full((240, 320, 3), 0.15, np.float32)
    light[40:160, 160:290] = 8 * view[40:160, 160:290, None]
    shown = luma(tonemap(Scene(light, exposure=exposure)))
    assert shown[50:150, 170:280].mean() < 235
    assert shown[50:150, 170:280].std() > 10
    assert np.ptp(shown[:, :156]) <= 2


@pytest.mark.parametrize("exposure", [RENDER, DISPLAY])
def test_a_stated_sky_has_no_halo(exposure):
    sky = measure_sky(tonemap(Scene(horizon_scene() / 32, exposure=exposure)))
    assert max(sky.halo, sky.blotches) <= 4


def test_a_dark_render_stays_dark_and_a_white_one_white(lit_room):
    assert tonemap(Scene(lit_room / 30, exposure=RENDER)).mean() < 30
    assert tonemap(Scene(np.full((64, 64, 3), 0.95, np.float32), exposure=RENDER)).min() > 230


@pytest.mark.parametrize("unit", [1e-5, 1e3, 1e6])
def test_a_render_in_an_absurd_unit_is_metered(lit_room, unit):
    shown = tonemap(Scene(lit_room * np.float32(unit), exposure=RENDER))
    assert np.abs(luma(shown) - luma(tonemap(lit_room))).mean() < 0.5


@pytest.mark.parametrize("unit", [1e-3, 300])
def test_a_few_lamps_or_many_shadows_do_not_hide_an_absurd_unit(unit):
    light = np.geomspace(0.002, 1, 300, dtype=np.float32)[:, None, None] * np.ones((400, 3), "f")
    light[:200] = np.minimum(light[:200], 0.008)
    light[240:280, 100:130] = 20
    shown = tonemap(Scene(light * np.float32(unit), exposure=RENDER))
    assert np.abs(luma(shown) - luma(tonemap(light))).mean() < 0.5


def test_a_render_in_any_unit_is_either_as_it_was_lit_or_metered(lit_room):
    small = cv2.resize(lit_room, (90, 60), interpolation=cv2.INTER_AREA)
    ways = []
    for gain in np.geomspace(16, 128, 7, dtype=np.float32):
        scene = Scene(small * gain, exposure=RENDER)
        pictures = {way: tonemap(scene, metering=way) for way in ("file", "scene")}
        ways += [way for way, each in pictures.items() if np.array_equal(each, tonemap(scene))]
    assert (len(ways), ways[0], ways[-1]) == (7, "file", "scene")
    assert ways == sorted(ways)


def test_metering_overrules_the_file(lit_room):
    dark = lit_room / 20
    stated = Scene(dark, exposure=RENDER)
    assert np.array_equal(tonemap(stated, metering="scene"), tonemap(dark))
    assert np.array_equal(tonemap(dark, metering="file"), tonemap(stated))
    assert tonemap(dark / 1000, metering="file").mean() < 2
    with pytest.raises(InputError, match="auto, file, scene"):
        tonemap(dark, metering="spot")


def test_a_matched_render_keeps_its_own_brightness(lit_room):
    reference, dimmer = (Scene(lit_room * gain, exposure=RENDER) for gain in (1, 0.25))
    assert np.abs(luma(tonemap(dimmer, match=reference)) - luma(tonemap(dimmer))).mean() < 2


@pytest.mark.parametrize("median", [0.12, 0.8])
def test_more_light_does_not_darken_a_render(room, median):
    small = cv2.resize(room, (180, 120), interpolation=cv2.INTER_AREA)
    assert trials.measure_more_light(tonemap, small * np.float32(median / np.median(small))) <= 2


@pytest.mark.parametrize("colour", [(1, 0, 0), (0, 0, 1), (1, 0.4, 0)])
def test_saturated_light_runs_to_white_in_a_render(colour):
    def weakest_channel(stops):
        light = np.full((120, 160, 3), 0.1, np.float32)
        light[20:100, 30:130] = np.multiply(colour, 2**stops)
        return tonemap(Scene(light, exposure=RENDER), metering="file")[60, 80].min()

    paling = [weakest_channel(stops) for stops in (0, 2, 4, 6, 9)]
    assert paling == sorted(paling)
    assert paling[0] < 10
    assert paling[3] > 210
    assert paling[4] > 240


def test_brand_colours_hold_in_a_render():
    assert trials.measure_swatches(tonemap).max() <= 6


@pytest.mark.parametrize("exposure", [RENDER, DISPLAY])
def test_a_glint_leaves_a_stated_wall_alone(exposure):
    assert trials.measure_glint(tonemap, exposure, step=10).change <= 3


def camera(rgb, **stated):
    return luma(tonemap(Scene(rgb, exposure=StatedExposure("camera", **stated)))).mean()


def test_a_bracket_is_metered_unless_the_camera_saw_a_night(lit_room):
    shown = partial(camera, lit_room)
    assert shown(white=0.3) == pytest.approx(shown(white=2), abs=1)
    assert shown(white=1, nits=3000) == pytest.approx(shown(white=1), abs=1)
    assert max(shown(white=1, nits=2), shown(white=60)) < shown(white=1) - 25


def test_bright_candlelight_in_a_bracket_leans_toward_yellow(lit_room):
    scene = lit_room.copy()
    scene[100:160, 100:200] = 4 * np.array([1, 0.25, 0.06])
    bracket = Scene(scene, exposure=StatedExposure("camera", 1, least_white=0.1))

    def hue(picture):
        return cv2.cvtColor(np.float32(picture / 255), cv2.COLOR_RGB2HSV)[130, 150, 0]

    dim, bright = (tonemap(bracket, exposure=stops) for stops in (-3, 0.5))
    assert 4 < hue(bright) - hue(dim) < 15
