import cv2
import numpy as np
import pytest

import tonewright
from tonewright.errors import InputError
from tonewright.image.development import Geometry
from tonewright.image.reframe import levelled, placement, reframe
from tonewright.image.rows import Rows
from tonewright.image.scene import Scene, StreamedScene

AUTO = Geometry(perspective="auto")
SHAPE, FOCAL = (400, 600), 420


def camera(pitch, roll):
    """From a pixel of the tilted view to one of a level view, which is twice as large."""
    turn = cv2.Rodrigues(np.radians([pitch, 0, 0]))[0] @ cv2.Rodrigues(np.radians([0, 0, roll]))[0]
    tilted = np.array([[FOCAL, 0, 300], [0, FOCAL, 200], [0, 0, 1]])
    return np.array([[FOCAL, 0, 600], [0, FOCAL, 400], [0, 0, 1]]) @ turn @ np.linalg.inv(tilted)


def photographed(world, pitch=0.0, roll=0.0):
    flags, soft = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.GaussianBlur(world, (0, 0), 0.8)
    view = cv2.warpPerspective(soft, camera(pitch, roll), SHAPE[::-1], None, flags, 1)
    grain = np.random.default_rng(0).normal(1, 0.01, (*SHAPE, 3))
    return Scene((view[..., None] * grain).astype(np.float32))


def facade():
    random, world = np.random.default_rng(1), np.ones((800, 1200), np.float32)
    for left, top, width, height in random.integers((0, 0, 20, 40), (1200, 800, 90, 200), (70, 4)):
        world[top : top + height, left : left + width] = random.uniform(0.1, 8)
    return world


def forest(seed):
    random, world = np.random.default_rng(seed), np.full((800, 1200), 255, np.uint8)
    for place in random.uniform(0, 1200, 70):
        sway = np.cumsum(random.normal(random.normal(0, 2), 1.5, 21))
        trunk = np.column_stack([place + sway, np.linspace(0, 800, 21)]) * 16
        shade, girth = int(random.integers(10, 120)), int(random.integers(2, 14))
        cv2.polylines(world, [trunk.astype(np.int32)], False, shade, girth, cv2.LINE_AA, 4)
    return world.astype(np.float32)


def portrait():
    world = np.ones((800, 1200), np.float32)
    cv2.ellipse(world, (600, 720), (190, 220), 0, 0, 360, 0.2, -1)
    return cv2.ellipse(world, (600, 390), (85, 125), 8, 0, 360, 3, -1)


def worst_lean(geometry, pitch, roll):
    """In degrees: of the world's verticals across the frame, and of its horizon."""
    to_frame = np.linalg.inv(camera(pitch, roll) @ placement(SHAPE, geometry).to_source)
    lines = [[(x, 300), (x, 500)] for x in (350, 600, 850)] + [[(350, 400), (850, 400)]]
    ends = cv2.perspectiveTransform(np.array(lines, float), to_frame)
    steps = np.sort(np.abs(ends[:, 1] - ends[:, 0]))
    return np.degrees(np.arctan2(*steps.T)).max()


@pytest.mark.parametrize(("pitch", "roll"), [(12, 0), (-12, 3), (0, -12), (7, 12), (-1, 1)])
def test_a_tilted_building_is_set_upright_and_level(pitch, roll):
    assert worst_lean(Geometry(), pitch, roll) > 1
    assert worst_lean(levelled(photographed(facade(), pitch, roll), AUTO), pitch, roll) < 0.3


def test_a_sea_is_levelled_by_its_horizon_alone():
    world = np.ones((800, 1200), np.float32)
    world[400:] = 0.2
    found = levelled(photographed(world, 6, 4), AUTO)
    assert found.perspective == 0
    assert found.straighten == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("world", [forest(0), forest(1), portrait(), np.zeros((800, 1200), "f4")])
def test_too_few_lines_change_nothing(world):
    scene = photographed(world, 8, 5)
    assert reframe(scene, AUTO) is scene


def test_a_level_picture_is_not_resampled():
    scene = photographed(facade())
    assert reframe(scene, AUTO) is scene


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (40, 40)])
def test_a_tiny_picture_changes_nothing(shape):
    scene = Scene(np.random.default_rng(0).random((*shape, 3), np.float32))
    assert reframe(scene, AUTO) is scene


def test_the_unit_and_streaming_do_not_matter():
    rgb = photographed(facade(), 9, -4).rgb
    stream = StreamedScene(Rows(rgb.shape, rgb.dtype, rgb.__getitem__))
    found = {levelled(each, AUTO) for each in (Scene(rgb), Scene(rgb * 2.0**-40), stream)}
    assert len(found) == 1


def test_auto_gives_the_picture_of_the_numbers_it_finds_and_adds_a_turn():
    scene = photographed(facade(), 9, -4)
    found = levelled(scene, AUTO)
    numbers = {"straighten": found.straighten + 1, "perspective": found.perspective}
    automatic = tonewright.tonemap(scene, "curve", perspective="auto", straighten=1)
    assert np.array_equal(automatic, tonewright.tonemap(scene, "curve", **numbers))


def test_another_word_is_refused():
    with pytest.raises(InputError, match="perspective"):
        Geometry(perspective="upright")
