import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewright
from tonewright.image.scene import Scene
from tonewright.jobs.sequence.change import change_between, sketch_of
from tonewright.jobs.sequence.timeline import Survey, steady
from tonewright.metrics.guards import luma
from tonewright.operators.base import Locked, untrimmed
from tonewright.operators.registry import load_operator
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.tone.curve import Curve
from tonewright.tone.metering import Metering, blend
from tonewright.tone.reduce import reduce


class Shot:
    """A sequence made of a few images, each surveyed once, whose frames render on demand."""

    def __init__(self, images, order=None, operator="natural"):
        self.operator = load_operator(operator)
        self.scenes = [Scene(np.float32(image)) for image in images]
        self.order = list(range(len(images)) if order is None else order)
        reduced = [reduce(scene, untrimmed(self.operator.spec)) for scene in self.scenes]
        surveys = [Survey(self.operator.meter(each), sketch_of(each)) for each in reduced]
        self.meterings = list(steady(surveys[index] for index in self.order))

    def __getitem__(self, frame):
        operator = Locked(self.operator, self.meterings[frame])
        scene = self.scenes[self.order[frame]]
        return 255 * luma(render(scene, operator, Controls(), dtype=np.float32))


def alone(image):
    return 255 * luma(tonewright.tonemap(np.float32(image), dtype=np.float32))


def landscape(seed, shape=(120, 180), strength=1.0):
    """Noise with equal energy in each octave."""
    rng = np.random.default_rng(seed)
    octaves = (
        cv2.resize(rng.normal(size=np.array(shape) // cell + 2), shape[::-1])
        for cell in (2, 4, 8, 16, 32)
    )
    return np.exp(strength * 0.6 * sum(octaves))[..., None].repeat(3, axis=2)


def with_lamp(image, brightness):
    """A tenth of the frame, at the top left."""
    lit = image.copy()
    lit[: len(image) // 3, : int(0.3 * image.shape[1])] = brightness * np.median(image)
    return lit


def elsewhere(picture):
    return picture[:, picture.shape[1] // 2 :]


@pytest.fixture(scope="module")
def small_room(room):
    return cv2.resize(room, (180, 120), interpolation=cv2.INTER_AREA)


@pytest.mark.slow
@pytest.mark.parametrize("operator", ["natural", "curve"])
@pytest.mark.parametrize("brightness", [100, 1e5])
@pytest.mark.parametrize("scene", ["room", "fog", "wall"])
def test_a_lamp_that_flashes_or_stays_on_leaves_the_rest_steady(
    small_room, scene, brightness, operator
):
    image = {"room": small_room, "fog": landscape(1, strength=0.1), "wall": np.ones((120, 180, 3))}
    images = [image[scene], with_lamp(image[scene], brightness)]
    flash = Shot(images, [0, 0, 0, 1, 0, 0], operator)
    assert np.abs(elsewhere(flash[3] - flash[2])).max() <= 1
    stays_on = Shot(images, [0] * 500 + [1] * 500, operator)
    for frame in (420, 499, 580):
        assert np.abs(elsewhere(stays_on[frame + 1] - stays_on[frame])).max() <= 1


def test_frame_by_frame_the_same_lamp_makes_the_rest_jump(small_room):
    assert np.abs(elsewhere(alone(with_lamp(small_room, 1e3)) - alone(small_room))).max() > 10


def test_a_still_shot_is_the_still_picture(small_room):
    assert np.abs(Shot([small_room], [0] * 5)[2] - alone(small_room)).max() < 0.1


def test_a_cut_adapts_at_once(small_room):
    outside = 5000 * landscape(2)
    shot = Shot([small_room, outside], [0] * 6 + [1] * 6)
    assert np.abs(shot[5] - alone(small_room)).max() < 0.1
    assert np.abs(shot[6] - alone(outside)).max() < 0.1


def test_a_pan_is_steadier_than_its_frames_and_leaves_no_trail():
    world = landscape(3, (120, 300)) * np.exp(np.linspace(0, 4, 300))[:, None]
    world[40:60, 150:160] *= 300
    views = [world[:, left : left + 180] for left in range(0, 100, 10)]
    shot = Shot(views)

    def shift(first, second):
        return np.abs(first[:, 30:-20] - second[:, 20:-30])

    steadied = shift(shot[4], shot[5])
    assert steadied.mean() < 0.5 * shift(alone(views[4]), alone(views[5])).mean()
    # Beside the lamp, where it was a frame ago, the picture is that of the frame alone.
    trail = (shot[5] - alone(views[5]))[:, 112:120]
    assert abs(trail[40:60].mean() - trail[70:].mean()) < 2


@pytest.mark.parametrize("stops_per_frame", [0.03, 0.3])
def test_falling_light_gets_darker_smoothly(small_room, stops_per_frame):
    light = 2.0 ** (-stops_per_frame * np.r_[0, 0, np.arange(12), 11, 11])
    shot = Shot([small_room * each for each in light])
    means = np.array([shot[frame].mean() for frame in range(len(light))])
    steps = -np.diff(means)
    assert means[0] == pytest.approx(alone(small_room).mean(), abs=0.5)
    assert np.abs(steps[[0, 1, -2, -1]]).max() < 0.05
    assert 0.1 < steps[2:-2].min() < steps.max() < 3 * steps[2:-2].min()


def test_a_long_sunset_ends_dark_but_visible(small_room):
    shot = Shot([small_room])
    still, sketch = shot.meterings[0], sketch_of(reduce(shot.scenes[0], shot.operator.spec))
    falls = np.linspace(0, -12 * np.log(2), 300)
    surveys = (
        Survey(blend([still], np.ones(1), fall), sketch + np.float32(fall)) for fall in falls
    )
    shot.meterings = list(steady(surveys))[-1:]
    shot.scenes = [Scene(small_room * np.float32(2**-12))]
    assert 0.15 < shot[0].mean() / alone(small_room).mean() < 0.6


def test_drifting_clouds_over_still_ground_are_no_cut():
    ground = landscape(4)
    images = [np.vstack([20 * seed * landscape(seed)[:80], ground[80:]]) for seed in range(5, 13)]
    shot = Shot(images, operator="curve")
    whites = [each.curve.white for each in shot.meterings]
    assert max(whites) / min(whites) < 1.02


def test_lightning_is_bright_and_leaves_the_rest_of_the_shot_alone(small_room):
    shot = Shot([small_room, 32 * small_room], [0] * 20 + [1] * 12 + [0] * 20)
    assert np.abs(shot[5] - alone(small_room)).max() < 0.5
    assert shot[25].mean() > shot[5].mean() + 50


def test_a_lamps_spill_does_not_move_what_it_does_not_reach(small_room):
    lit = with_lamp(small_room, 100)
    lit[:, :110] *= 1.3
    shot = Shot([small_room, lit], [0] * 100 + [1] * 100)
    assert np.abs(shot[100] - shot[99])[:, 150:].max() <= 1


def test_grain_is_no_cut():
    grain = np.random.default_rng(0).gamma(10, 0.1, (3, 200, 300, 1)).repeat(3, axis=3)
    shot = Shot([grain[0], with_lamp(grain[1], 100), grain[2]], operator="curve")
    assert abs(elsewhere(shot[1]).mean() - elsewhere(shot[0]).mean()) <= 1


def test_a_fade_into_noise_stays_dark(small_room):
    noise = np.random.default_rng(0).normal(0, 0.004 * np.median(small_room), (8, 120, 180, 3))
    images = [(small_room * 5.0**-frame + noise[frame]).clip(0) for frame in range(8)]
    shot = Shot(images, [*range(7, 0, -1), *[0] * 8, *range(8)])
    assert shot[10].mean() == pytest.approx(alone(small_room).mean(), abs=25)
    assert max(shot[0].mean(), shot[22].mean()) < 0.25 * shot[10].mean()


def test_a_cut_in_two_frames_is_found_though_a_part_stays(small_room):
    other = 100 * landscape(2)
    other[:20] = small_room[:20]
    assert np.abs(Shot([small_room, other])[1] - alone(other)).max() < 0.1


def test_frames_without_light_are_passed_over():
    survey = Survey(Metering(Curve(2.0, 50.0)), np.zeros((96, 96), np.float32))
    first, black, last = steady([survey, None, survey])
    assert black is None
    assert first.curve.white == last.curve.white == pytest.approx(2)
    assert list(steady([None])) == [None]


@given(st.integers(-20, 20), st.integers(-20, 20), st.floats(-3, 3))
def test_a_moved_view_is_recognised_and_its_gain_measured(down, right, gain):
    world = np.log(landscape(6, (140, 140))[..., 0]).astype(np.float32)
    moved = world[22 + down :, 22 + right :][:96, :96] + np.float32(gain)
    change = change_between(world[22:118, 22:118], moved)
    assert change.novelty == 0
    assert change.log_gain == pytest.approx(gain, abs=1e-3)


def test_matching_keeps_a_dimmer_variant_dimmer_and_the_rest_unchanged(small_room):
    def matched(image):
        return 255 * luma(tonewright.tonemap(image, match=small_room, dtype=np.float32))

    assert np.abs(matched(small_room) - alone(small_room)).max() < 0.1
    assert matched(small_room / 4).mean() < alone(small_room).mean() - 20
    lamp = matched(with_lamp(small_room, 1e3))
    assert np.abs(elsewhere(lamp - alone(small_room))).max() < 0.5


def test_matching_locks_the_unets_stretch(small_room):
    dim = tonewright.tonemap(small_room / 30, "unet", match=small_room)
    assert dim.mean() < tonewright.tonemap(small_room, "unet").mean() - 20


def test_a_frame_that_was_only_sketched_is_metered_if_it_starts_a_shot():
    sketches = [np.log(landscape(seed, (96, 96))[..., 0], dtype=np.float32) for seed in (1, 2)]
    first, second, asked = Metering(Curve(2.0, 50.0)), Metering(Curve(900.0, 50.0)), []
    surveys = [Survey(first if at % 4 == 0 else None, sketches[at > 5]) for at in range(8)]
    meterings = steady(surveys, lambda index: asked.append(index) or second)
    assert [each.curve.white for each in meterings] == pytest.approx([2] * 6 + [900] * 2)
    assert asked == [6]


@pytest.mark.slow
def test_a_long_sequence_exposes_each_side_of_a_cut_as_if_alone(cli, tmp_path):
    """The cut falls on a frame that the first pass does not meter."""
    shots = [np.float32(landscape(1, (48, 64))), np.float32(900 * landscape(2, (48, 64)))]
    for frame in range(34):
        tonewright.write(tmp_path / f"{frame}.exr", shots[frame >= 17])
    done = cli("map", tmp_path, "--sequence", "--operator=curve", "--format=png")
    assert done.returncode == 0, done.stderr
    for frame, shot in zip((16, 17), shots, strict=True):
        found = cv2.imread(tmp_path / f"{frame}_toned.png")
        assert found.mean() == pytest.approx(tonewright.tonemap(shot, "curve").mean(), abs=0.5)
