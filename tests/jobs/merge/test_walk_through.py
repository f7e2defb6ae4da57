"""The commands of docs/photographs.md, as they are written, on a card like a camera's."""

import re
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
import rawpy
from bracket_camera import save, scene, shoot
from PIL import ExifTags, Image

PAGE = (Path(__file__).parents[3] / "docs/photographs.md").read_text("utf-8")
COMMANDS = {
    words[words.index("-o") + 1].rstrip("/"): words
    for line in re.findall(r"^    tonewright (merge .*)", PAGE.replace("\\\n", ""), re.M)
    if (words := shlex.split(line))
}
SHAPE, ROLL = (400, 600), 4
STEPS = list(enumerate([1, 1 / 4, 4]))


def room(seed):
    """Upright panels, through a camera that leans."""
    world = cv2.resize(scene(seed, 160, 200, stops=5), None, None, 4, 4, cv2.INTER_NEAREST)
    world = cv2.GaussianBlur(world, (0, 0), 1.5)
    turn = cv2.getRotationMatrix2D((400, 320), ROLL, 1)
    return cv2.warpAffine(world, turn, (800, 640))[120:520, 100:700]


def lean(picture):
    """In degrees: how far the edges run from level and upright, on average."""
    grey = cv2.GaussianBlur(np.asarray(picture.convert("L"), np.float32), (0, 0), 2)
    slopes = cv2.Scharr(grey, -1, 1, 0) + 1j * cv2.Scharr(grey, -1, 0, 1)
    return abs(np.angle(np.sum(slopes**4 / (np.abs(slopes) ** 2 + 1)), deg=True)) / 4


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Two brackets with a single shot between them. The camera's counter has rolled over."""
    desk = tmp_path_factory.mktemp("desk")
    shots = [
        *((f"100CANON/IMG_999{6 + at}", room(0), e, f"00:0{at}") for at, e in STEPS),
        ("100CANON/IMG_9999", room(1), 1, "05:00"),
        *((f"101CANON/IMG_000{1 + at}", room(2), e, f"10:0{at}") for at, e in STEPS),
    ]
    for name, light, exposure, time in shots:
        path = desk / f"card/DCIM/{name}.JPG"
        path.parent.mkdir(parents=True, exist_ok=True)
        tags = {"FNumber": 8.0, "ISOSpeedRatings": 100, "DateTimeOriginal": f"2024:05:01 10:{time}"}
        save(path, shoot(light, exposure), Model="Pinhole", ExposureTime=exposure / 8, **tags)
    for name in ("DCIM/CANONMSC/M0100.CTG", "DCIM/101CANON/MVI_0004.MOV", "MISC/AUTPRINT.MRK"):
        (desk / "card" / name).parent.mkdir(exist_ok=True)
        (desk / "card" / name).write_bytes(b"no photograph")
    return desk


def run(cli, desk, folder):
    """The pictures that the page's command writes to this folder. The card must not change."""
    before = {path: path.stat().st_mtime_ns for path in (desk / "card").rglob("*")}
    result = cli(*COMMANDS[folder], cwd=desk)
    assert result.returncode == 0, result.stderr
    assert {path: path.stat().st_mtime_ns for path in (desk / "card").rglob("*")} == before
    return sorted((desk / folder).iterdir())


def test_every_command_of_the_page_has_a_test_here():
    assert list(COMMANDS) == ["delivery", "listing", "matched", "merged"]


def test_the_delivery_is_numbered_by_time_upright_and_signed(cli, desk):
    paths = run(cli, desk, "delivery")
    assert [path.name for path in paths] == ["elm_01.jpg", "elm_02.jpg", "elm_03.jpg"]
    assert lean(Image.open(desk / "card/DCIM/100CANON/IMG_9999.JPG")) > ROLL - 1
    for path, minute in zip(paths, ("00", "05", "10"), strict=True):
        picture = Image.open(path)
        exif = picture.getexif()
        assert exif[ExifTags.Base.Copyright] == "Example Ltd"
        assert f"10:{minute}:" in exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        assert lean(picture) < 0.7
    assert "0 written, 3 skipped" in cli(*COMMANDS["delivery"], cwd=desk).stderr


def test_the_listing_has_one_shape(cli, desk):
    shapes = [np.divide(*Image.open(path).size) for path in run(cli, desk, "listing")]
    assert shapes == pytest.approx([4 / 3] * 3, abs=0.005)


def test_rooms_under_one_light_are_matched_to_one_brightness(cli, desk):
    means = [np.asarray(Image.open(path)).mean() for path in run(cli, desk, "matched")]
    assert len(means) == 3
    assert np.ptp(means) < 10


def test_a_raw_developer_opens_each_merged_bracket(cli, desk):
    paths = run(cli, desk, "merged")
    assert [path.name for path in paths] == ["IMG_0001.dng", "IMG_9996.dng"]
    with rawpy.imread(str(paths[0])) as raw:
        assert raw.postprocess().shape == (*SHAPE, 3)
