import os
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from clip_files import decoded, pictures_in, signal_of, smooth_light
from hypothesis import given
from hypothesis import strategies as st

import tonewright
from tonewright import InputError
from tonewright.io.colorspace import LINEAR
from tonewright.io.video.colour import BT709, Coding
from tonewright.io.video.formats import frame_rate
from tonewright.io.video.frame import BlockPicture, block_ends
from tonewright.io.video.writer import store_bt709

PICTURE = np.float32(signal_of(smooth_light(brightest=0.9), "sdr"))


@pytest.mark.parametrize(
    ("name", "codec", "expected"),
    [
        ("a.mp4", None, "h264"),
        ("a.mov", "hevc", "hevc"),
        ("a.webm", None, "av1"),
        ("a.mov", "prores", "prores"),
        ("a.mkv", "H.265", "hevc"),
    ],
)
def test_each_codec_holds_the_picture_as_tagged_bt709(tmp_path, name, codec, expected):
    tonewright.write_video(tmp_path / name, [PICTURE] * 3, fps="29.97", codec=codec)
    with av.open(tmp_path / name) as file:
        assert file.streams.video[0].codec_context.codec.canonical_name == expected
    frames = decoded(tmp_path / name)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(3) * 1.001 / 30, abs=6e-4)
    for frame in frames:
        assert (frame.color_primaries, frame.color_trc, frame.colorspace, frame.color_range) == (
            1,
        ) * 4
    assert np.abs(pictures_in(tmp_path / name) - 255 * PICTURE).mean() < 2.5


@given(st.tuples(*[st.floats(0, 1, width=32)] * 3), st.sampled_from([8, 10]), st.integers(1, 2))
def test_code_values_give_the_colour_back_on_average(colour, bits, down):
    planes = [
        np.empty(shape, np.uint8 if bits == 8 else np.uint16)
        for shape in [(32, 64), *[(32 // down, 32)] * 2]
    ]
    store_bt709(np.full((32, 64, 3), colour, np.float32), planes, bits)
    means = [np.full((1, 1), plane.mean(), np.float32) for plane in planes]
    light, _ = Coding(LINEAR, BT709, bits, full_range=False).light(means)
    assert light[:1][0, 0] == pytest.approx(colour, abs=1.2 / 2**bits)


def test_black_white_and_grey_are_exact(tmp_path):
    picture = np.repeat(np.uint8([0, 100, 255]), 32)[None].repeat(64, axis=0)
    tonewright.write_video(tmp_path / "a.mp4", [picture], fps=24)
    planes = decoded(tmp_path / "a.mp4")[0].to_ndarray()
    assert (planes[:64, :16] == 16).all()
    assert (planes[:64, -16:] == 235).all()
    assert (planes[64:] == 128).all()


@pytest.mark.parametrize("side", [128, 800])
def test_a_sky_has_no_flat_bands(tmp_path, side):
    rows = np.linspace(0, 1, side, dtype=np.float32)[:, None, None]
    sky = np.broadcast_to(np.float32([0.3, 0.36, 0.52]) + 0.02 * rows, (side, side, 3))
    tonewright.write_video(tmp_path / "a.mp4", [sky] * 8, fps=24)
    luma = decoded(tmp_path / "a.mp4")[-1].to_ndarray()[:side]
    square = np.ones((8, 8))
    assert (cv2.dilate(luma, square) == cv2.erode(luma, square)).mean() < 0.05
    # Plain rounding leaves 0.29.
    assert (luma.mean(axis=1) - 219 * sky[:, 0] @ [0.2126, 0.7152, 0.0722]).std() < 0.15


def test_an_odd_size_gains_a_row_and_a_column(tmp_path):
    tonewright.write_video(tmp_path / "a.mp4", [PICTURE[:63, :95]], fps=24)
    (picture,) = pictures_in(tmp_path / "a.mp4")
    assert picture.shape == (64, 96, 3)
    assert np.abs(picture[:63, :95] - 255 * PICTURE[:63, :95]).mean() < 2.5


@pytest.mark.parametrize(
    ("name", "pictures", "options", "cause"),
    [
        ("a.mp4", [], {}, "at least one frame"),
        ("a.mp4", [PICTURE, PICTURE[:32]], {}, "96x32 cannot follow"),
        ("a.avi", [PICTURE], {}, "choose from"),
        ("a.mp4", [PICTURE], {"codec": "prores"}, "write .mov"),
        ("a.mp4", [PICTURE], {"fps": "nan"}, "fps must be"),
    ],
)
def test_a_refused_video_leaves_no_file(tmp_path, name, pictures, options, cause):
    with pytest.raises(InputError, match=cause):
        tonewright.write_video(tmp_path / name, pictures, **{"fps": 24} | options)
    assert not list(tmp_path.iterdir())


def test_a_frame_too_small_for_its_encoder_is_refused(tmp_path):
    with pytest.raises(tonewright.FileError, match="limit of 64"):
        tonewright.write_video(tmp_path / "a.webm", [PICTURE[:2, :2]], fps=24)


def test_av1_keeps_a_rate_beyond_its_encoders_limit(tmp_path):
    tonewright.write_video(tmp_path / "a.mp4", [PICTURE] * 3, fps=480, codec="av1")
    assert [480 * frame.time for frame in decoded(tmp_path / "a.mp4")] == pytest.approx([0, 1, 2])


def test_chroma_is_written_on_the_left_column():
    ramp = np.broadcast_to(np.linspace(0, 1, 32)[:, None], (32, 32, 3)) * [0, 0, 1]
    planes = [np.empty(shape, np.uint16) for shape in [(32, 32), (16, 16), (16, 16)]]
    store_bt709(np.float32(ramp), planes, 10)
    assert planes[1].mean(axis=0)[1:] == pytest.approx(512 + 448 * ramp[0, 2::2, 2], abs=0.5)


def test_frame_rates_are_exact():
    rates = ["23.976", "23.98", "59,94", "30000/1001", 25, 12.5]
    ntsc = [Fraction(each, 1001) for each in (24000, 24000, 60000, 30000)]
    assert list(map(frame_rate, rates)) == [*ntsc, 25, Fraction(25, 2)]


def test_blocks_give_what_pixels_give_where_the_mapping_is_a_line():
    luma = np.random.default_rng(0).integers(100, 900, (32, 64), np.uint16)
    ends, results = block_ends(luma), []

    def mapped(codes):
        return np.float32(codes[..., None] / 1200 + [0.2, 0.1, 0])

    for picture in (mapped(luma), BlockPicture(luma, ends, mapped(ends))):
        planes = [np.empty(shape, np.uint16) for shape in [(32, 64), (16, 32), (16, 32)]]
        store_bt709(picture, planes, 10)
        results.append(np.concatenate(planes, axis=None, dtype=int))
    assert np.abs(results[0] - results[1]).max() <= 1


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler"), reason="needs POSIX scheduling")
def test_av1_leaves_the_callers_priority_as_it_was(tmp_path):
    tonewright.write_video(
        tmp_path / "a.webm", np.zeros((3, 64, 64, 3), np.uint8), fps=25, codec="av1"
    )
    assert os.sched_getscheduler(0) != os.SCHED_FIFO
