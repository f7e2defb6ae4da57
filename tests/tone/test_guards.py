"""The artefact guards on synthetic scenes, for the default operator."""

import cv2
import numpy as np
import pytest

from tonewright import tonemap
from tonewright.image.rgb import linear_to_srgb
from tonewright.metrics.guards import horizon_scene, luma, measure_sky, octave_noise


def difference(first, second):
    return np.abs(luma(first) - luma(second))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("sun_radius", [40, 10, 0])
def test_a_flat_sky_has_no_halo(sun_radius, seed):
    sky = measure_sky(tonemap(horizon_scene(sun_radius, seed=seed)))
    assert sky.halo <= 4
    assert sky.blotches <= 4
    assert sky.brightest < 245


@pytest.mark.parametrize("sun_radius", [40, 10])
def test_a_sun_has_no_ring(sun_radius):
    rows, columns = np.ogrid[:768, :1024]
    is_sky = (np.hypot(rows - 150, columns - 150) > sun_radius + 4) & (rows < 380)
    sky = cv2.blur(luma(tonemap(horizon_scene(sun_radius))), (3, 3))[is_sky]
    assert np.abs(sky - np.median(sky)).max() <= 4


@pytest.mark.parametrize("sun_radius", [40, 10, 0])
def test_noise_in_the_sky_is_not_lifted(sun_radius):
    assert measure_sky(tonemap(horizon_scene(sun_radius, sky_noise=0.02))).noise <= 2.5


def test_the_sky_guards_catch_an_unsharp_mask():
    light = np.log(horizon_scene(sky_noise=0.02))
    sharpened = 110 + 15 * light + 150 * (light - cv2.GaussianBlur(light, (0, 0), 12))
    sky = measure_sky(sharpened.clip(0, 255))
    assert sky.halo > 4
    assert sky.noise > 2.5


@pytest.mark.parametrize("operator", ["natural", "unet", "curve"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_black_stays_exactly_black(operator, dtype):
    black = np.zeros((40, 60, 3), np.float32)
    assert not tonemap(black, operator, dtype=dtype, exposure=3, shadows=1).any()


@pytest.mark.parametrize("operator", ["natural", "unet", "curve"])
@pytest.mark.parametrize("scale", [1e-4, 1e4, 1e-25, 1e30])
def test_units_do_not_matter(room, operator, scale):
    assert difference(tonemap(room * scale, operator), tonemap(room, operator)).mean() < 0.5


@pytest.mark.parametrize("factor", [np.nan, np.inf, -np.inf, -1, 1e6])
@pytest.mark.parametrize("large", [False, True])
def test_bad_pixels_stay_single_pixels(room, factor, large):
    clean = horizon_scene() if large else room
    rng = np.random.default_rng(3)
    places = tuple(rng.integers(side, size=10) for side in clean.shape[:2])
    spoiled = clean.copy()
    spoiled[places] *= factor
    change = difference(tonemap(spoiled), tonemap(clean))
    assert change.mean() < 0.5
    change[places] = 0
    assert cv2.blur(change, (5, 5)).max() < 3


@pytest.mark.parametrize("operator", ["natural", "unet", "curve"])
@pytest.mark.parametrize("large", [False, True])
def test_size_does_not_matter(room, operator, large):
    scene = horizon_scene() if large else room
    repeated = tonemap(scene.repeat(4, 0).repeat(4, 1), operator, size=scene.shape[1])
    assert difference(repeated, tonemap(scene, operator)).mean() < 2


def test_a_smooth_gradient_has_no_bands_or_reversals():
    ramp = np.tile(np.geomspace(1, 200, 2000, dtype=np.float32), (256, 1))
    exact = tonemap(ramp, dtype=np.float32).mean(axis=0) * 255
    assert np.diff(exact).min() > -0.01
    assert np.abs(tonemap(ramp).mean(axis=0) - exact).max() < 0.2


def test_a_strong_edge_in_a_large_image_has_no_steps_or_fringes():
    rows, columns = np.mgrid[:2000, :3000]
    distance = rows - 900 - 0.13 * columns
    ground = cv2.resize(
        np.exp(0.4 * octave_noise(500, 750, np.random.default_rng(0))), (3000, 2000)
    )
    sky_share = (0.5 - distance / 2).clip(0, 1)
    picture = 255 * tonemap(64 * sky_share + ground * (1 - sky_share), dtype=np.float32)
    assert np.ptp(picture[distance < -1]) <= 4
    beside, away = (picture[(distance > near) & (distance < near + 4)].mean() for near in (1, 30))
    assert abs(beside - away) < 4


@pytest.mark.parametrize("corner", [0, 100, 160, 260])
def test_a_noise_floor_stays_dark_and_quiet(room, corner):
    """With a corner cut off, the subject is no picture between bars."""
    night = np.full((400, 560, 3), np.median(room) / 200, np.float32)
    night[160:, 100:460] = room
    cv2.circle(night, (100, 160), corner, night[0, 0].tolist(), -1)
    night += night[0, 0] * 0.6 * np.random.default_rng(0).standard_normal(night.shape)
    background = luma(tonemap(night))[:150]
    assert background.mean() < 20
    assert background.std() < 4


def test_a_grainy_render_is_not_taken_for_a_noise_floor(room):
    large = cv2.resize(room, None, fx=3, fy=3)
    grain = np.random.default_rng(0).gamma(4, 0.25, (*large.shape[:2], 1))
    assert abs(tonemap(large * grain).mean() - tonemap(large).mean()) < 12


def test_fog_stays_light_and_soft():
    rng = np.random.default_rng(0)
    fog = np.exp(0.3 * octave_noise(300, 400, rng))[..., None] * [0.95, 1.0, 1.05]
    shown, plain = luma(tonemap(fog)), luma(255 * linear_to_srgb(fog / np.percentile(fog, 99.9)))
    assert shown.mean() > 128
    assert shown.std() < 1.5 * plain.std()


def test_a_sun_that_was_resized_with_lanczos_has_no_black_ring():
    scene = horizon_scene(sun_radius=0)
    scene[149:152, 149:152] = 1e6
    resized = cv2.resize(scene, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_LANCZOS4).clip(0)
    assert not resized[:200].all()
    assert tonemap(resized)[:200].min() > 100


def distance_from_centre():
    rows, columns = np.mgrid[:720, :960].astype(np.float32)
    return np.hypot(columns - 480, rows - 360)


@pytest.mark.parametrize("backdrop", [0, 1e-5, 1e-3])
def test_a_smooth_object_on_black_has_no_rim(backdrop):
    radius = distance_from_centre()
    shading = np.linspace(0.05, 1, 960)
    picture = tonemap((300 - radius).clip(0, 1) * shading + backdrop).astype(int)
    assert (picture - picture[360])[:, 200:760].max() <= 6


@pytest.mark.parametrize("power", [1, 2])
def test_a_round_glow_stays_round(power):
    radius = distance_from_centre()
    picture = 255 * tonemap(np.exp(-((radius / (40 * power**1.5)) ** power)), dtype=np.float32)
    rings = (picture[np.abs(radius - each) < 0.1] for each in range(30, 250, 10))
    assert max(np.ptp(ring) for ring in rings) < 3


def test_a_hot_pixel_in_a_black_border_changes_nothing(room):
    clean = np.pad(room, [(60, 60), (0, 0), (0, 0)])
    spoiled = clean.copy()
    spoiled[5, 100] = 1e6
    assert difference(tonemap(spoiled), tonemap(clean))[60:-60].mean() < 0.1


def test_a_hot_pixel_is_not_taken_for_a_sun(room):
    clean = room.copy()
    clean[100, 50] = 0
    spoiled = clean.copy()
    spoiled[100, 51] *= 1e6
    assert not tonemap(spoiled)[100, 50].any()


def test_stars_on_black_keep_their_order():
    rng = np.random.default_rng(0)
    sky = np.zeros((720, 960), np.float32)
    stars = rng.integers(720, size=300), rng.integers(960, size=300)
    sky[stars] = 1e3 * rng.lognormal(size=300)
    shown = tonemap(sky)[stars]
    assert (shown >= 250).mean() < 0.05
    assert np.corrcoef(np.log(sky[stars]), shown)[0, 1] > 0.9
