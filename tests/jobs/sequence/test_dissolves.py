from functools import cache, partial

import cv2
import numpy as np
import pytest

from tonewright.image.scene import Scene
from tonewright.jobs.sequence.change import sketch_of
from tonewright.jobs.sequence.timeline import Timeline, steadied_ahead
from tonewright.operators.curve import CurveOperator
from tonewright.tone.reduce import reduce
from tonewright.tone.spec import OperatorSpec

SPEC, CURVE = OperatorSpec(working_size=128, trim=False), CurveOperator()
SHOT = 10


@cache
def world(seed):
    rng = np.random.default_rng(seed)
    octaves = (
        cv2.resize(rng.normal(size=(96 // cell + 2, 400 // cell + 2)), (400, 96))
        for cell in (3, 6, 12, 24)
    )
    return np.exp(0.6 * sum(octaves)).astype(np.float32)


def view(seed, left=0):
    return world(seed)[:, left : left + 128]


def reduced(light):
    return reduce(Scene(np.float32(light)[..., None].repeat(3, axis=2)), SPEC)


def add(timeline, scene, sparse=False):
    timeline.add(sketch_of(scene), partial(CURVE.meter, scene) if sparse else CURVE.meter(scene))
    return scene


def level(scene, metering):
    return 255 * float(metering.curve(scene.luminance).mean())


def steadied_levels(frames, sparse=False):
    timeline = Timeline()
    scenes = [add(timeline, reduced(frame), sparse) for frame in frames]
    return np.array(list(map(level, scenes, timeline.steadied())))


def dissolve(length, gain, speed=0):
    for frame in range(2 * SHOT + length):
        share = np.clip((frame + 1 - SHOT) / (length + 1), 0, 1)
        yield (1 - share) * view(1, speed * frame) + share * gain * view(
            2, 200 - speed * frame
        ) ** 2


@pytest.mark.parametrize(
    ("length", "gain", "speed", "sparse"),
    [(24, 1, 0, False), (12, 500, 0, True), (16, 0.002, 1, False), (24, 6, 2, True)],
)
def test_each_side_of_a_dissolve_is_exposed_as_if_alone(length, gain, speed, sparse):
    frames = list(dissolve(length, gain, speed))
    levels = steadied_levels(frames, sparse)
    for shot in (slice(SHOT), slice(-SHOT, None)):
        assert np.abs(levels[shot] - steadied_levels(frames[shot])).max() < 1.5
    assert np.abs(np.diff(levels)).max() < 5
    assert np.ptp(levels) < 25


def test_a_fade_through_darkness_is_no_dissolve():
    fall = 2.0 ** -np.arange(8)
    light = [*[1] * SHOT, *fall, *fall[::-1], *[1] * SHOT]
    levels = steadied_levels(
        each * view(1 if frame < len(light) / 2 else 2) for frame, each in enumerate(light)
    )
    assert levels[len(light) // 2] < levels[0] / 3


def test_dimming_a_grainy_wall_is_no_dissolve():
    grain = np.random.default_rng(0).gamma(30, 1 / 30, (36, 96, 128))
    light = 2.0 ** -np.clip((np.arange(36) - SHOT) / 4, 0, 4)
    levels = steadied_levels(grain * light[:, None, None])
    assert levels[-1] < levels[0] - 20


def seen_once(frames, look_ahead):
    timeline, taken = Timeline(), []

    def source():
        for frame in frames:
            taken.append(frame)
            yield add(timeline, reduced(frame))

    for done, (scene, metering) in enumerate(steadied_ahead(source(), timeline, look_ahead)):
        assert len(taken) <= done + look_ahead
        yield scene, metering


def test_a_look_ahead_finds_a_dissolve_that_fits_in_it():
    frames = list(dissolve(8, 50))
    levels = [level(*pair) for pair in seen_once(frames, 24)]
    assert np.abs(levels - steadied_levels(frames)).max() < 1


def test_what_comes_into_a_look_ahead_causes_no_step():
    lit = view(1).copy()
    lit[:32, :40] = 1e5
    pairs = list(seen_once([view(1)] * 40 + [lit] * 30, 24))
    rest = np.array([255 * metering.curve(np.float32(1)) for _, metering in pairs])
    assert np.abs(np.diff(rest)).max() < np.ptp(rest) / 8


def test_a_timeline_that_forgets_gives_the_later_shot_as_before():
    timeline = Timeline()
    for frame in [view(1)] * 6 + [None] + [40 * view(2)] * 5:
        timeline.add_black() if frame is None else add(timeline, reduced(frame), sparse=True)
    before = [each and each.curve for each in timeline.steadied(6)]
    timeline.forget(5)
    assert [each and each.curve for each in timeline.steadied(1)] == before
