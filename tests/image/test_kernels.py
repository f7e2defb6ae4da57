"""Compiled or not, a formula gives what NumPy gives, and touches only its own arrays."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewright.image.kernels import compiler, loop
from tonewright.image.kernels.loop import Picked, run
from tonewright.image.resample import area_average
from tonewright.image.rgb import luminance_of
from tonewright.tone.colour import reproduce_colour

pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture(scope="module", params=["compiled", "in NumPy"])
def either_way(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "in NumPy":
            patch.setattr(compiler, "_compile", no_target)
            patch.setattr(compiler, "_cached_loop", compiler._cached_loop.__wrapped__)
        else:
            patch.delattr(loop, "run_in_numpy")
        yield


def no_target(source):
    raise RuntimeError("no available targets are compatible with this triple")


def same(planes):
    return planes


def colour(rgb, luma, saturation):
    return reproduce_colour(rgb, luminance_of(rgb), luma, 1e-4, saturation)


def look_up(table, index):
    return table.take(index)


def add(first, second):
    return first + second


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize("saturation", [None, 2.5])
@given(st.integers(1, 40), st.integers(0, 99))
def test_colour_has_numpys_bits_at_any_width(saturation, width, seed):
    random = np.random.default_rng(seed)
    rgb = (np.exp(random.normal(0, 3, (3, width, 3))) - 0.1).astype(np.float32)
    luma = random.random((3, width), np.float32)
    expected = np.dstack(colour(list(np.moveaxis(rgb, 2, 0)), luma, saturation))
    np.testing.assert_array_equal(run(colour, np.empty_like(rgb), rgb, luma, saturation), expected)


def test_the_logarithm_is_as_close_as_a_float_holds():
    values = np.geomspace(1e-30, 1e30, 100_000).astype(np.float32)[None]
    expected = np.log(values.astype(np.float64))
    np.testing.assert_allclose(run(np.log, np.empty_like(values), values), expected, 2e-7, 1e-7)


def test_every_finite_half_is_read_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)][None]
    result = run(same, np.empty(halves.shape, np.float32), halves)
    assert result.tobytes() == halves.astype(np.float32).tobytes()


@pytest.mark.parametrize(
    "view",
    [
        lambda rgba: rgba[..., :3],
        lambda rgba: rgba[::-1, :, 1:],
        lambda rgba: rgba[:, ::-1, :3],
        lambda rgba: rgba[..., 2::-1],
        lambda rgba: np.asfortranarray(rgba[..., :3]),
        lambda rgba: np.broadcast_to(rgba[..., 3:], (5, 37, 3)),
        lambda rgba: rgba[..., :3].astype(np.float64),
        lambda rgba: rgba[..., :3].astype(">f4"),
        lambda rgba: rgba[..., :3].astype(np.longdouble),
    ],
)
def test_any_layout_is_read(view):
    pixels = view(noise(5, 37, 4))
    np.testing.assert_array_equal(run(same, np.empty((5, 37, 3), np.float32), pixels), pixels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("width", [1, 15, 16, 17])
def test_nothing_is_written_outside_the_result(dtype, width):
    values = noise(3, width, 3) * 250 + 1
    canvas = np.zeros((5, width + 40, 3), dtype)
    run(same, canvas[1:4, 20:-20], values)
    np.testing.assert_array_equal(canvas, np.pad(values.astype(dtype), [(1, 1), (20, 20), (0, 0)]))


def test_rows_and_columns_broadcast_and_rows_can_be_picked():
    plane, rows, out = noise(4, 20), np.array([3, 0, 0]), np.empty((3, 20), np.float32)
    for other in (noise(1, 20), noise(3, 1), 0.5):
        np.testing.assert_array_equal(
            run(add, out, Picked(plane, rows), other), plane[rows] + other
        )


def test_a_table_is_never_read_past_its_ends():
    index = np.float32([[np.nan, -np.inf, -1, 0.9, 1, 2.5, 1e30, np.inf] * 2])
    result = run(look_up, np.empty_like(index), np.float32([5, 6, 7]), index)
    assert result.tolist() == [[5, 5, 5, 5, 6, 7, 7, 7] * 2]


def test_arguments_that_do_not_fit_are_refused():
    out = np.empty((3, 20), np.float32)
    for wrong in (noise(2, 20), noise(3, 19), noise(4, 20)):
        with pytest.raises(ValueError, match="does not fit"):
            run(same, out, wrong)
    with pytest.raises(IndexError):
        run(same, out, Picked(noise(2, 20), np.array([0, 1, 2])))
    with pytest.raises(ValueError, match="whole rows"):
        run(same, out[:, ::2], noise(3, 10))
    with pytest.raises(ValueError, match="channels"):
        run(same, np.empty((3, 20, 4), np.float32), noise(3, 20, 3))
    with pytest.raises(TypeError, match="cannot branch"):
        run(lambda plane: max(plane, 0), out, noise(3, 20))


@given(st.integers(1, 900), st.integers(1, 1000))
def test_area_average_is_opencvs(rows, columns):
    plane = noise(900, 1000)
    (result,) = area_average(lambda strip: [plane[strip]], 1, plane.shape, (rows, columns))
    expected = cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(result, expected, atol=2e-3)


def test_exp_is_accurate_over_its_range_and_finite_beyond_it():
    values = np.linspace(-87, 88, 200_000, dtype=np.float32)[None]
    result = run(np.exp, np.empty_like(values), values)
    np.testing.assert_allclose(result, np.exp(values.astype(np.float64)), rtol=1e-6)
    extremes = np.float32([[0, -1e30, -np.inf, np.nan, 1e30, np.inf]])
    result = run(np.exp, np.empty_like(extremes), extremes)
    assert result[0, 0] == 1
    np.testing.assert_allclose(result[0, 1:], np.exp([-87, -87, -87, 88, 88]), rtol=1e-6)


def test_a_nan_gives_way_to_the_second_operand():
    def bounded(plane):
        return [np.maximum(plane, 1), np.minimum(plane, 2), np.clip(plane, 3, 4), 5]

    result = run(bounded, np.empty((1, 1, 4), np.float32), np.float32([[np.nan]]))
    assert result.tolist() == [[[1, 2, 3, 5]]]
