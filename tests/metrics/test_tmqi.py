import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewright import InputError, read
from tonewright.metrics import tmqi, tmqi_with_map
from tonewright.metrics.pictures import read_picture
from tonewright.metrics.tmqi import MIN_SIDE, block_deviation, naturalness


def scene_of(picture):
    return np.exp(picture / 40).astype(np.float32)


def test_matches_the_authors_code(data):
    scene = read(data / "hdr/test/memorial.hdr")
    picture = read_picture(data / "metrics/tmqi_memorial.png")
    assert tmqi(scene, picture) == pytest.approx((0.968811, 0.895444, 0.966905), abs=1e-4)


def test_a_linear_rendition_keeps_all_structure():
    picture = cv2.resize(np.random.default_rng(0).random((75, 50)), None, fx=8, fy=8)
    picture += np.random.default_rng(1).random(picture.shape)
    assert tmqi(picture * 50, picture / 2).structural_fidelity == pytest.approx(1, abs=1e-3)


def test_an_inverted_picture_keeps_none(photograph):
    picture = photograph()
    assert tmqi(scene_of(picture), 255 - picture).structural_fidelity == 0


def test_blur_lowers_fidelity(photograph):
    picture = photograph()
    blurred = (cv2.GaussianBlur(picture, (0, 0), sigma) for sigma in (0.1, 1, 3))
    sharp, soft, softer = (tmqi(scene_of(picture), each).structural_fidelity for each in blurred)
    assert sharp > soft > softer


def test_naturalness_peaks_at_the_papers_mean_and_deviation():
    block = np.random.default_rng(0).standard_normal((11, 11))
    unit = np.tile((block - block.mean()) / block.std(ddof=1), (4, 4))
    best = 64.29 * 3.4 / 12.5
    assert naturalness(115.94 + best * unit) == pytest.approx(1)
    assert naturalness(115.94 + 27.99 + best * unit) == pytest.approx(np.exp(-0.5))
    assert naturalness(115.94 + 70 * unit) == 0


def test_partial_blocks_are_zero_padded_and_weighted_by_their_pixels():
    padded_block = np.r_[np.full(11, 100.0), np.zeros(110)]
    expected = padded_block.std(ddof=1) * 11 / 132
    assert block_deviation(np.full((11, 12), 100.0)) == pytest.approx(expected)


@given(st.integers(MIN_SIDE, 300), st.integers(MIN_SIDE, 200), st.floats(-12, 12))
def test_scores_lie_in_range_whatever_the_size_and_unit(photograph, height, width, decades):
    picture = photograph(height, width)
    scene = scene_of(picture).astype(np.float64)
    scores = tmqi(scene * 10**decades, picture)
    assert all(0 < value <= 1 for value in scores)
    assert scores == pytest.approx(tmqi(scene, picture), abs=1e-4)


def test_every_pixel_type_gives_the_same_score(photograph):
    picture = photograph()
    expected = tmqi(scene_of(picture), picture)
    for same in (picture.astype(np.uint16) * 257, picture / 255):
        assert tmqi(scene_of(picture), same) == pytest.approx(expected)


def test_the_map_is_dark_just_where_structure_was_lost(photograph):
    picture = photograph(600, 401)
    scene = scene_of(picture)
    picture[350:550, :200] = 255
    scores, fidelity = tmqi_with_map(scene, picture)
    assert scores == tmqi(scene, picture)
    assert fidelity.shape == (600, 401)
    assert fidelity[420:480, 60:130].max() < 0.2
    assert fidelity[:250].min() > 0.8


@pytest.mark.parametrize(
    ("scene", "picture", "cause"),
    [
        (np.ones((200, 200)), np.ones((200, 201)), "201x200, but its source is 200x200"),
        (np.ones((160, 200)), np.ones((160, 200)), "at least 161 pixels"),
        (np.full((200, 200), np.nan), np.ones((200, 200)), "NaN"),
        (np.ones((200, 200)), np.full((200, 200), 200.0), "between 0 and 1"),
        (np.ones((200, 200)), np.ones((200, 200), np.int64), "not int64"),
        (np.ones((200, 200, 2)), np.ones((200, 200)), "shape"),
    ],
)
def test_bad_input_is_named(scene, picture, cause):
    with pytest.raises(InputError, match=cause):
        tmqi(scene, picture)


@given(st.integers(1, 200), st.integers(1, 9000))
def test_block_deviation_in_bands_is_that_of_the_whole_image(height, width):
    luma = np.random.default_rng(0).random((height, width)) * np.arange(height)[:, None]
    padding = [(0, -side % 11) for side in luma.shape]
    values, real = (
        np.pad(each, padding).reshape(-(-height // 11), 11, -1, 11) for each in (luma, luma * 0 + 1)
    )
    expected = np.average(values.std(axis=(1, 3), ddof=1), weights=real.sum(axis=(1, 3)))
    assert block_deviation(luma) == pytest.approx(expected)
