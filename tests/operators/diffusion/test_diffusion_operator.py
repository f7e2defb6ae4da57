"""The shipped weights: the artefact guards, exposure, seeds and progress."""

import cv2
import numpy as np
import pytest
from trials import measure_bars, measure_glint

from tonewright import InputError, Scene, read, tonemap
from tonewright.image.rgb import linear_to_srgb
from tonewright.image.scene import StatedExposure
from tonewright.metrics import tmqi
from tonewright.metrics.guards import horizon_scene, luma, measure_sky, octave_noise
from tonewright.pipeline import render
from tonewright.progress import listening
from tonewright.tone.controls import Controls


def shown(rgb, operator, dtype=np.uint8, **scene):
    return render(Scene(rgb, **scene), operator, Controls(), dtype=dtype)


def test_a_noisy_sky_stays_even_and_quiet():
    sky = measure_sky(tonemap(horizon_scene(sky_noise=0.02), "diffusion"))
    assert sky.halo <= 4
    assert sky.blotches <= 4
    assert sky.noise <= 2.5


@pytest.mark.parametrize("sun_radius", [10, 0])
def test_a_flat_sky_has_no_halo(quick, sun_radius):
    sky = measure_sky(shown(horizon_scene(sun_radius), quick(512, steps=2)))
    assert sky.halo <= 4
    assert sky.blotches <= 4
    assert sky.brightest < 245


def test_a_smooth_gradient_has_no_blotches_bands_or_seams(quick):
    ramp = np.tile(np.geomspace(1, 200, 1000, dtype=np.float32)[:, None], (400, 1, 3))
    levels = 255 * shown(ramp, quick(256, 128), np.float32)[..., 1]
    assert np.ptp(levels, axis=0).max() < 1
    steps = np.diff(levels.mean(axis=0))
    assert steps.min() > 0
    assert np.abs(np.diff(steps[20:-20])).max() < 0.1


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_units_do_not_matter(quick, room, scale):
    operator = quick()
    assert np.abs(luma(shown(room * scale, operator)) - luma(shown(room, operator))).mean() < 0.5


def test_bad_pixels_stay_single_pixels(room):
    places = tuple(np.random.default_rng(3).integers(side, size=10) for side in room.shape[:2])
    spoiled = room.copy()
    spoiled[places] *= np.resize([np.nan, np.inf, -1, 1e6], 10)[:, None]
    first, second = (luma(tonemap(rgb, "diffusion", steps=4)) for rgb in (room, spoiled))
    change = np.abs(first - second)
    assert change.mean() < 0.5
    change[places] = 0
    assert cv2.blur(change, (5, 5)).max() < 3


def test_a_glint_or_black_bars_do_not_move_the_picture(quick, room):
    def mapper(scene):
        return render(scene, quick(128, steps=1), Controls())

    glint = measure_glint(mapper, step=4)
    assert glint.step <= 3
    assert glint.change <= 12
    assert measure_bars(mapper, room) <= 3


def test_a_night_that_the_camera_states_stays_dark(quick, room):
    white = 100 * float(room.mean())
    night, unknown = (
        luma(shown(room, quick(128), exposure=each)).mean()
        for each in (StatedExposure("camera", white), None)
    )
    assert night < 80 < 95 < unknown


@pytest.mark.parametrize("kind", ["finished", "display", "render"])
@pytest.mark.parametrize("level", [0.03, 0.5])
def test_a_stated_exposure_is_kept(quick, kind, level):
    light = level * np.exp(0.15 * octave_noise(96, 128, np.random.default_rng(0)))
    scene = Scene(np.dstack([light] * 3).astype("f4"), exposure=StatedExposure(kind))
    picture = render(scene, quick(128), Controls())
    assert luma(picture).mean() == pytest.approx(255 * linear_to_srgb(light).mean(), abs=5)


def test_black_constant_and_one_pixel_images(quick):
    operator = quick(64)
    assert not shown(np.zeros((40, 60, 3), np.float32), operator).any()
    for shape in [(40, 60, 3), (1, 1, 3)]:
        constant = np.full(shape, 7, np.float32)
        grey = shown(constant, operator)
        assert np.ptp(grey) <= 1
        assert grey.mean() == pytest.approx(tonemap(constant).mean(), abs=4)


def test_a_panorama_has_no_seam(quick):
    light = np.exp(1.5 * octave_noise(128, 256, np.random.default_rng(0))).astype(np.float32)
    rgb, operator = np.dstack([light] * 3), quick()

    def seam(panorama):
        # Turned by half, the same columns lie in the middle, where no edge can disturb them.
        turned = np.roll(shown(np.roll(rgb, 128, 1), operator, panorama=panorama), 128, 1)
        change = luma(shown(rgb, operator, panorama=panorama)) - luma(turned)
        return np.abs(change[:, [0, -1]]).mean() / np.abs(change[:, 40:90]).mean()

    assert seam(True) < 1.25 < seam(False)


def test_the_seed_decides_the_bytes(quick, room):
    first = shown(room, quick(seed=5))
    assert np.array_equal(first, shown(room, quick(seed=5)))
    assert not np.array_equal(first, shown(room, quick(seed=6)))


def test_progress_counts_every_step_of_every_tile(quick, room):
    heard = []
    with listening(lambda stage, done, total: heard.append((done, total))):
        shown(room[:200, :200], quick(192, 128, steps=3))
    assert heard == [(done, 12) for done in range(1, 13)]


@pytest.mark.parametrize(("steps", "seed"), [(0, 0), (501, 0), (2.5, 0), (20, -1), (20, 2**64)])
def test_steps_and_seeds_out_of_range_are_refused(steps, seed):
    with pytest.raises(InputError, match="must be from"):
        tonemap(np.ones((4, 4)), "diffusion", steps=steps, seed=seed)


def test_with_the_average_key_four_steps_keep_its_tmqi_on_the_survey(data):
    scenes = [read(path) for path in sorted((data / "survey").glob("*.exr"))]
    scores = [
        tmqi(each, tonemap(each, "diffusion", metering="average", steps=4)) for each in scenes
    ]
    assert np.mean([each.tmqi for each in scores]) >= 0.93
