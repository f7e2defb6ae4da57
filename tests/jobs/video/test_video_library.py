import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from clip_files import smooth_light, write_clip

import tonewright
from tonewright import InputError
from tonewright.image import reframe

LIGHT = smooth_light()


def test_a_list_and_a_generator_that_reuses_its_array_give_the_same_pictures():
    frames = [LIGHT * gain for gain in (1, 0.9, 0, 0.7, 0.6)]

    def reusing():
        array = np.empty_like(LIGHT)
        for frame in frames:
            array[:] = frame
            yield array

    listed, generated = (
        list(tonewright.tonemap_frames(each, "curve")) for each in (frames, reusing())
    )
    assert np.array_equal(listed, generated)
    assert not listed[2].any()
    assert listed[4].mean() < listed[0].mean() - 2


def test_an_endless_series_gives_its_first_picture_as_a_still():
    endless = itertools.repeat(LIGHT[..., 1])
    first = next(tonewright.tonemap_frames(endless, look_ahead=3, contrast=1.2))
    assert np.abs(first - np.float32(tonewright.tonemap(LIGHT[..., 1], contrast=1.2))).mean() < 0.5


def test_a_clip_and_its_scenes_give_the_same_pictures(tmp_path):
    clip = tonewright.read_video(write_clip(tmp_path / "a.mp4", [LIGHT, LIGHT / 4]))
    assert clip.fps == 25
    direct, through_scenes = (
        np.float32(list(tonewright.tonemap_frames(each))) for each in (clip, list(clip))
    )
    assert np.abs(direct - through_scenes).mean() < 0.5


def test_a_fade_in_a_graded_clip_stays_as_it_was_graded(tmp_path):
    lights = [smooth_light(brightest=0.3) / 2**step for step in range(6)]
    clip = tonewright.read_video(write_clip(tmp_path / "a.mp4", lights))
    for picture, scene in zip(tonewright.tonemap_frames(clip), clip, strict=True):
        assert picture.mean() == pytest.approx(tonewright.tonemap(scene).mean(), abs=0.5)


def test_the_first_frame_with_light_sets_the_white_balance_of_all():
    grey = LIGHT[..., 1:2] * np.float32([1.3, 1, 0.7])
    frames = [0 * grey, grey, grey * np.float32([0.5, 1, 2])]
    _, first, later = tonewright.tonemap_frames(frames, "curve", white_balance="0.5,0.5")
    assert np.ptp(first.mean(axis=(0, 1))) < 1
    assert later[..., 2].mean() > later[..., 0].mean() + 20


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("wb"))  # noqa: SIM115
    with pytest.raises(tonewright.FileError, match="temporary folder"):
        next(tonewright.tonemap_frames(iter([LIGHT]), "curve"))


@pytest.mark.parametrize("dark", [0, 2])
def test_automatic_perspective_is_found_once_for_a_clip(tmp_path, monkeypatch, dark):
    tilts = iter([(0.05, 0.2)])
    monkeypatch.setattr(reframe, "find_tilt", lambda small: small.any() and next(tilts))
    clip = tonewright.read_video(write_clip(tmp_path / "a.mp4", [0 * LIGHT] * dark + [LIGHT] * 2))
    pictures = list(tonewright.tonemap_frames(clip, perspective="auto"))
    assert len({each.shape for each in pictures}) == 1
    assert np.array_equal(pictures[-1], pictures[-2])
    assert not np.array_equal(pictures[-1], list(tonewright.tonemap_frames(clip))[-1])


def test_a_preset_applies_as_to_a_still():
    (picture,) = tonewright.tonemap_frames([LIGHT], preset="night")
    assert np.abs(picture - np.float32(tonewright.tonemap(LIGHT, preset="night"))).mean() < 0.5


@pytest.mark.parametrize(
    "options", [{"colour": 1}, {"look_ahead": 0}, {"exposure": 9}, {"preset": "x"}]
)
def test_bad_settings_are_refused_before_any_frame_is_taken(options):
    with pytest.raises(InputError):
        tonewright.tonemap_frames(iter(()), **options)


def test_a_generator_keeps_its_frames_alpha():
    rgba = np.dstack([LIGHT, np.linspace(0, 1, LIGHT.shape[1])[None].repeat(len(LIGHT), axis=0)])
    listed, generated = (
        next(tonewright.tonemap_frames(each, "curve")) for each in ([rgba], iter([rgba]))
    )
    assert np.array_equal(listed, generated)
    assert np.abs(generated[:, 48:, 3] - 255 * rgba[:, 48:, 3]).max() <= 1
