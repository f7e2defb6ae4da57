import cv2
import numpy as np
import pytest

from tonewright.image.lens import RawShot
from tonewright.image.quantise import Quantiser
from tonewright.image.rows import whole
from tonewright.image.scene import Scene
from tonewright.image.sharpen import REACH, amount_for, sharpened

FLOATS, BYTES = np.dtype(np.float32), np.dtype(np.uint8)


def grey(plane):
    return np.dstack([plane] * 3).astype(np.float32)


def soft_edge(degrees=0, low=0.2, high=0.8):
    y, x = np.mgrid[-40:40, -40:40] + 0.5
    distance = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return grey(low + (high - low) / (1 + np.exp(-distance / 0.55)))


def steepest(picture):
    return np.hypot(*np.gradient(picture[10:-10, 10:-10, 0])).max()


@pytest.mark.parametrize("degrees", [0, 20, 45, 90])
@pytest.mark.parametrize("contrast", [0.08, 0.6])
def test_an_edge_gets_steeper_with_a_rim_of_at_most_two_levels(degrees, contrast):
    edge = soft_edge(degrees, 0.2, 0.2 + contrast)
    modest, strong = (whole(sharpened(edge, amount, FLOATS)) for amount in (1, 3))
    assert steepest(strong) > steepest(modest) > 1.15 * steepest(edge)
    assert max(edge.min() - strong.min(), strong.max() - edge.max()) < 2.01 / 255


@pytest.mark.parametrize("levels", [0.5, 2, 8])
@pytest.mark.parametrize("grain", [0.1, 0.7])
def test_noise_grows_by_under_five_percent(levels, grain):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(200, 200)), (0, 0), grain)
    sky = grey(0.5 + noise / noise.std() * levels / 255)
    assert whole(sharpened(sky, 1, FLOATS)).std() < 1.05 * sky.std()


def test_a_smooth_sky_keeps_its_very_pixels():
    sky = grey(np.linspace(0.3, 0.7, 300)[:, None].repeat(50, axis=1))
    plain = Quantiser(BYTES, 50)(cv2.split(sky), slice(0, 300))
    assert np.array_equal(whole(sharpened(sky, 3, BYTES)), plain)


def test_strips_and_regions_give_the_pixels_of_the_whole():
    picture = cv2.resize(np.random.default_rng(1).random((20, 30, 3), np.float32), (150, 100))
    rows = sharpened(picture, 2, BYTES)
    expected = rows[:]
    assert np.array_equal(np.concatenate([rows[y : y + 7] for y in range(0, 100, 7)]), expected)
    part = sharpened(picture[21:70, 33:90], 2, BYTES, corner=(21, 33))[:]
    inner = np.s_[REACH:-REACH, REACH:-REACH]
    assert np.array_equal(part[inner], expected[21:70, 33:90][inner])


def test_the_outline_of_a_cut_out_is_not_taken_for_an_edge():
    picture = np.zeros((30, 30, 4), np.float32)
    picture[8:22, 8:22] = (0.5, 0.5, 0.5, 1)
    assert np.array_equal(whole(sharpened(picture, 3, FLOATS)), picture)


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 9, 4), (9, 1, 3)])
def test_a_tiny_flat_picture_is_unchanged(shape):
    picture = np.full(shape, 0.5, np.float32)
    assert np.array_equal(whole(sharpened(picture, 1, FLOATS)), picture)


def test_only_raw_files_are_sharpened_by_default():
    plain, raw = (Scene(soft_edge(), metadata=each) for each in ({}, {"raw": RawShot()}))
    assert [amount_for(each, None) for each in (plain, raw)] == [0, 1]
    assert [amount_for(plain, 2), amount_for(raw, 0)] == [2, 0]
