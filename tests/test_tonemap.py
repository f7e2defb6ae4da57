import subprocess
import sys
import threading
from dataclasses import fields
from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tonewright import InputError, set_threads, tonemap
from tonewright.image import strips
from tonewright.image.development import Development, Geometry
from tonewright.image.repair import finite
from tonewright.operators.network import TILE
from tonewright.pipeline import Adjustments
from tonewright.tone.controls import Controls


def test_the_output_types_agree(room):
    exact = tonemap(room, dtype=np.float32)
    assert np.abs(tonemap(room) - 255 * exact).max() < 1
    assert np.abs(tonemap(room, dtype=np.uint16) - 65535 * exact).max() <= 0.51


def test_grey_in_gives_grey_out(room):
    grey = room[..., 1]
    assert np.array_equal(tonemap(grey), tonemap(np.dstack([grey] * 3))[..., 1])


@pytest.mark.parametrize(
    "convert",
    [np.float64, np.float16, np.asfortranarray, lambda rgb: rgb.astype(">f4"), np.ndarray.tolist],
)
def test_any_float_layout_gives_the_same_picture(room, convert):
    assert np.abs(tonemap(convert(room)) - tonemap(room).astype(int)).mean() < 0.1


def test_the_result_does_not_depend_on_the_number_of_cores(room, monkeypatch):
    large = cv2.resize(room, None, fx=3, fy=3)
    expected = tonemap(large)
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 7)
    assert np.array_equal(tonemap(large), expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (2, 2), (70, 50)])
@pytest.mark.parametrize("operator", ["natural", "unet", "curve"])
def test_a_constant_image_is_an_even_grey(shape, operator):
    picture = tonemap(np.full((*shape, 3), 7.0), operator)
    assert picture.shape == (*shape, 3)
    assert 60 < picture.min() <= picture.max() < 235
    assert np.ptp(picture) <= (1 if operator != "unet" else 60)


@settings(max_examples=60)
@given(arrays(np.float32, st.tuples(st.integers(1, 5), st.integers(1, 5), st.sampled_from([3, 4]))))
@pytest.mark.filterwarnings("error")
def test_any_floats_at_all_give_a_picture_and_are_left_unchanged(rgb):
    before = rgb.tobytes()
    picture = tonemap(rgb, dtype=np.float32)
    assert ((picture >= 0) & (picture <= 1)).all()
    assert rgb.tobytes() == before


def test_repair_fills_a_hole_and_keeps_an_overflowed_sun_bright():
    image = np.full((8, 8), 2.0)
    image[0, 7], image[1, 1], image[4:7, 4:7] = 500, np.nan, np.inf
    repaired = finite(image)
    assert repaired[1, 1] == 2
    assert (repaired[4:7, 4:7] == 500).all()


@pytest.mark.parametrize(
    ("rgb", "options", "cause"),
    [
        (np.ones((4, 4, 3), np.uint8), {}, "floats"),
        (np.ones((3, 8, 8)), {}, "shape.*nn.ToneMapper"),
        (np.ones((2, 8, 8, 3)), {}, "nn.ToneMapper"),
        (np.ones((8, 8, 2)), {}, "shape"),
        (np.ones((4, 4)), {"preset": "beach"}, "choose from interior"),
        (np.ones((0, 4, 3)), {}, "shape"),
        (np.ones((4, 4)), {"operator": "drago"}, "choose from natural"),
        (np.ones((4, 4)), {"operator": "curve", "model": "x.onnx"}, "takes no model"),
        (np.ones((4, 4)), {"dtype": np.int32}, "dtype"),
        (np.ones((4, 4)), {"size": 0}, "size"),
        (np.ones((4, 4)), {"full_size": True}, "only the unet"),
    ],
)
def test_bad_arguments_are_named(rgb, options, cause):
    with pytest.raises(InputError, match=cause):
        tonemap(rgb, **options)


def test_the_typed_keywords_are_the_declared_options():
    groups = (Controls, Development, Geometry)
    declared = {each.name: each.type for group in groups for each in fields(group)}
    assert Adjustments.__annotations__.keys() == declared.keys()
    for name, typed in Adjustments.__annotations__.items():
        assert {*(get_args(declared[name]) or [declared[name]])} <= {typed, *get_args(typed)}, name


def test_a_service_can_keep_to_one_thread(room, monkeypatch):
    large = cv2.resize(room, None, fx=3, fy=3)
    expected = tonemap(large)
    for limit in ("_thread_limit", "_network_limit"):
        monkeypatch.setattr(strips, limit, getattr(strips, limit))
    monkeypatch.setattr(cv2, "setNumThreads", (told := []).append)
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("started a thread"))
    set_threads(1)
    assert cv2.absdiff(tonemap(large), expected).max() <= 1
    assert told == [1]
    with pytest.raises(InputError, match="threads"):
        set_threads(0)


def test_mapping_imports_no_pytorch_and_help_no_image_library():
    program = """
import sys, tonewright.cli
assert not {"numpy", "cv2", "onnxruntime"} & set(sys.modules)
tonewright.tonemap([[1.0, 9.0]])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_unet_at_full_size_has_no_seam_between_tiles(room):
    wide = cv2.resize(room, (2 * TILE + 30, 100), interpolation=cv2.INTER_CUBIC).clip(1e-3)
    picture = tonemap(wide, "unet", full_size=True, dtype=np.float32)
    assert picture.shape == wide.shape
    assert np.abs(picture - tonemap(wide, "unet", dtype=np.float32)).mean() < 0.08
    steps = np.abs(np.diff(picture, axis=1)).mean(axis=(0, 2))
    assert steps[TILE - 1] < 1.5 * max(steps[TILE - 2], steps[TILE])
