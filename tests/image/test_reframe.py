from dataclasses import replace

import cv2
import numpy as np
import pytest

import tonewright
from tonewright.errors import InputError
from tonewright.image.development import Geometry
from tonewright.image.reframe import placement, reframe
from tonewright.image.rows import Rows
from tonewright.image.scene import Scene, StatedExposure, StreamedScene


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32) + 0.1


def geometries(count):
    for turn, tilt, *cuts in np.random.default_rng(1).uniform(-1, 1, (count, 4)):
        crop = (max(cuts[0], 0) / 2, 0, 1, 1 - max(cuts[1], 0) / 2)
        yield Geometry(crop, straighten=45 * turn**3, perspective=tilt)


def centres(weights, axis):
    """The centre of the light in each row or column."""
    places = np.indices(weights.shape)[axis]
    return (weights * places).sum(axis) / weights.sum(axis)


def test_a_crop_is_those_very_pixels():
    rgb = noise(40, 60, 3)
    scene = reframe(Scene(rgb, panorama=True), Geometry("0.1,0.25,0.5,1"))
    assert np.array_equal(scene.rgb, rgb[10:, 6:30])
    assert scene.panorama is False
    cut = tonewright.tonemap(rgb, "curve", crop=(0.1, 0.25, 0.5, 1))
    assert np.array_equal(cut, tonewright.tonemap(rgb[10:, 6:30].copy(), "curve"))


@pytest.mark.parametrize(
    "crop",
    ["", "4:0", "-4:-3", "4:3:2", "inf:1", "0,0,1", "0.5,0,0.5,1", "0,0,640,480", "0,0,nan,1", 3],
)
def test_a_bad_crop_is_refused_with_an_example(crop):
    with pytest.raises(InputError, match="such as"):
        Geometry(crop)


@pytest.mark.parametrize(
    ("crop", "kept"), [("4:3", np.s_[:, 10:90]), ("1:2", np.s_[:, 35:65]), ("2.5:1", np.s_[10:50])]
)
def test_a_shape_is_the_largest_that_fits_in_the_middle(crop, kept):
    rgb = noise(60, 100, 3)
    assert np.array_equal(reframe(Scene(rgb), Geometry(crop)).rgb, rgb[kept])


def test_a_shape_holds_after_straightening():
    for geometry in geometries(20):
        height, width = placement((400, 700), replace(geometry, crop="4:3")).shape
        assert abs(height - width * 3 / 4) <= 0.5


def test_straightening_clockwise_levels_a_horizon_that_rises_to_the_right():
    rows, columns = np.mgrid[:200, :300]
    line = np.exp(-np.square(rows - 80 + np.tan(np.radians(5)) * (columns - 150)) / 4)
    level = reframe(Scene(np.dstack([line] * 3).astype("f4")), Geometry(straighten=5))
    assert np.ptp(centres(level.rgb[..., 0], 0)) < 0.1


def test_perspective_stands_up_a_wall_that_leans_back():
    rows, columns = np.mgrid[:200, :300] + 0.5
    # Verticals meet here, above the centre, when a 28 mm lens is tilted up by 17.5 degrees.
    vanishing = 0.65 * np.hypot(200, 300) / np.tan(np.radians(17.5))
    line = np.exp(-np.square(columns - 150 - 80 * (1 + (rows - 100) / vanishing)) / 4)
    assert np.ptp(centres(line, 1)) > 15
    upright = reframe(Scene(np.dstack([line] * 3).astype("f4")), Geometry(perspective=0.5))
    assert np.ptp(centres(upright.rgb[..., 0], 1)) < 0.3


@pytest.mark.parametrize("shape", [(400, 600), (600, 400), (100, 900)])
def test_the_frame_has_no_empty_corner_and_wastes_no_room(shape):
    for geometry in geometries(50):
        placed = placement(shape, Geometry(None, geometry.straighten, geometry.perspective))
        corners = np.array([[(x, y) for x in (0, placed.shape[1]) for y in (0, placed.shape[0])]])
        reached = cv2.perspectiveTransform(corners.astype(float), placed.to_source)[0]
        assert -1e-3 < min(reached.min(), (shape[::-1] - reached).min()) < 2


def test_a_lamp_gets_no_dark_ring_and_nothing_overflows():
    rgb = np.ones((60, 60, 3), np.float32)
    rgb[28:32, 28:32] = np.finfo("f4").max
    turned = reframe(Scene(rgb), Geometry(straighten=7)).rgb
    assert turned.min() == 1
    assert 1e37 < turned.max() < np.inf


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 40_000)])
def test_any_shape_keeps_a_pixel(shape):
    for geometry in [*geometries(3), Geometry("0.999,0.999,1,1")]:
        assert reframe(Scene(noise(*shape, 3)), geometry).rgb.min() >= 0.1


@pytest.mark.parametrize("geometry", [*geometries(3), Geometry("0.2,0.1,0.9,0.7")])
@pytest.mark.parametrize("held_bytes", [0, 1e9])
def test_alpha_the_rendition_and_a_stream_all_move_alike(geometry, held_bytes, monkeypatch):
    monkeypatch.setattr("tonewright.image.rows.HELD_BYTES", held_bytes)
    rgb = noise(150, 700, 3).astype(np.float16)
    alpha = rgb[..., 0].copy()
    held = reframe(Scene(rgb, alpha, exposure=StatedExposure("finished", rendition=rgb)), geometry)
    assert held.rgb.dtype == np.float16
    assert np.array_equal(held.exposure.rendition, held.rgb)
    assert np.allclose(held.alpha, held.rgb[..., 0], atol=2e-3)
    rows = [Rows(each.shape, each.dtype, each.__getitem__) for each in (rgb, alpha)]
    stream = reframe(StreamedScene(*rows), geometry)
    for streamed, expected in ((stream.rgb, held.rgb), (stream.alpha, held.alpha)):
        strips = [streamed[top : top + 23] for top in range(0, len(streamed), 23)]
        assert np.array_equal(np.concatenate(strips), expected)


@pytest.mark.parametrize(
    ("typed", "kept"), [("1,91:1", "1.91:1"), ("4x5", "4:5"), ("4 X 5", "4:5")]
)
def test_a_shape_is_taken_as_people_type_it(typed, kept):
    assert Geometry(crop=typed).crop == kept
