import cv2
import numpy as np
import pytest
from input_files import dng

from tonewright import Scene, write
from tonewright.image.scene import StatedExposure
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import EXIF_POINTER, RATIONAL, Field, to_block
from tonewright.jobs import convert
from tonewright.jobs.batch.outcomes import ramp_gains
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings


def cameras_own(path, light, milliseconds):
    path.write_bytes(
        dng(0.05 * light * milliseconds / 10, tags=[(33434, "2I", 1, (milliseconds, 1000))])
    )


def merged(path, light, milliseconds):
    """A merge is in one unit, whatever the EXIF of its reference frame says."""
    tags = to_block({EXIF_POINTER: {exif.EXPOSURE_TIME: Field.of(RATIONAL, milliseconds, 1000)}})
    write(path, Scene(light, metadata={"exif": tags}, exposure=StatedExposure("camera")))


@pytest.mark.parametrize("save", [cameras_own, merged])
def test_a_step_in_the_cameras_exposure_does_not_show(cli, tmp_path, room, save):
    (shoot := tmp_path / "shoot").mkdir()
    for index, time in enumerate([10] * 3 + [16] * 3):
        save(shoot / f"{index}.dng", room[::3, ::3] / np.median(room), time)
    assert cli("map", shoot, "--sequence", "-o", tmp_path / "out").returncode == 0
    means = [cv2.imread(str(tmp_path / f"out/{index}.jpg")).mean() for index in range(6)]
    assert np.abs(np.diff(means)).max() < 1


def test_the_ramp_follows_a_sunset_and_leaves_cuts_and_unknown_frames_alone():
    sunset = 2 ** (np.arange(600) // 20 / 3)
    ramped = np.log2(sunset * ramp_gains(list(sunset)))
    assert np.abs(np.diff(ramped)).max() < 0.02
    assert np.abs(ramped - np.log2(sunset)).max() < 0.25
    assert ramp_gains([1, 1, 16, 16, None, 3]) == [1] * 6


def test_a_streamed_frame_gets_its_gain_too(tmp_path, room, monkeypatch):
    monkeypatch.setattr(convert, "STREAM_ABOVE_BYTES", 0)
    mapper = convert.Mapper(Settings("curve", metering="file"), Replacement([], overwrite=False))
    for name, light, gain in (("dim", room / 2, 2), ("plain", room, 1)):
        write(source := tmp_path / f"{name}.exr", light)
        mapper.map_file(Job(source, tmp_path / f"{name}.png", gain=gain))
    dim, plain = (cv2.imread(str(tmp_path / f"{name}.png")) for name in ("dim", "plain"))
    assert np.array_equal(dim, plain)
