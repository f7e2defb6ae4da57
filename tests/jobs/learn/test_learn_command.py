"""`tonewright learn`, as a user runs it."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image

import tonewright
from tonewright.jobs.learn.material import read_photographs
from tonewright.jobs.learn.output import save
from tonewright.jobs.plan import gather
from tonewright.metrics.guards import luma
from tonewright.tone.look import Look, load_look

BRIGHT, DARK = Look((0, 0.7, 1)), Look((0, 0.3, 1))


def levels(path):
    with Image.open(path) as image:
        return luma(np.asarray(image))


def test_learn_and_then_map(cli, photo_folder, room, tmp_path):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret place"
    Image.open(photo_folder / "holiday 0.JPG").save(photo_folder / "holiday 0.JPG", exif=tags)
    tonewright.write(tmp_path / "room.exr", room)

    learned = cli("learn", "photos/", "-o", "mylook", cwd=tmp_path)
    assert learned.returncode == 0, learned.stderr
    assert learned.stdout.split() == ["mylook", "mylook_sheet.jpg"]
    assert "Reading photographs" in learned.stderr
    look, sheet = tmp_path / "mylook", tmp_path / "mylook_sheet.jpg"
    assert look.stat().st_size < 1000
    keys = {"format", "version", "checksum", "curve", "detail", "saturation"}
    assert json.loads(look.read_bytes()).keys() == keys
    for private in (b"holiday", b"secret place", b"photos"):
        assert private not in sheet.read_bytes()
    before, after = np.split(levels(sheet), 2)
    assert after.mean() > before.mean() + 15

    mapped = cli("map", "room.exr", "--model", "mylook", cwd=tmp_path)
    assert mapped.returncode == 0, mapped.stderr
    assert levels(tmp_path / "room_toned.jpg").mean() > luma(tonewright.tonemap(room)).mean() + 15


def test_unreadable_files_are_named_and_the_rest_are_used(cli, photo_folder, room, tmp_path):
    (photo_folder / "cut.jpg").write_bytes((photo_folder / "holiday 0.JPG").read_bytes()[:9000])
    (tmp_path / "hdr").mkdir()
    (tmp_path / "hdr/empty.exr").touch()
    tonewright.write(tmp_path / "hdr/green.exr", room * np.float32([0, 1, 0]))
    result = cli("learn", photo_folder, "--hdr", tmp_path / "hdr", "-o", tmp_path / "new/look")
    assert result.returncode == 1
    assert "cut.jpg: truncated or damaged" in result.stderr
    assert "empty.exr: the file is empty" in result.stderr
    assert load_look(tmp_path / "new/look").curve[32] > 0.6
    red, green, _ = np.asarray(Image.open(tmp_path / "new/look_sheet.jpg"))[50:350, 20:320].T
    assert green.mean() > 2 * red.mean()


def test_too_few_photographs(cli, photo_folder, tmp_path):
    (photo_folder / "holiday 0.JPG").write_text("no photograph")
    result = cli("learn", photo_folder, "-o", tmp_path / "look")
    assert result.returncode == 1
    assert result.stderr.endswith(
        "too few photographs: found 19, need at least 20 (1 unreadable)\n"
    )
    assert list(tmp_path.iterdir()) == [photo_folder]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing", "-o", "look"], 1, "missing: No such file"),
        (["empty", "--hdr", "empty", "-o", "look"], 1, "empty: too few HDR images"),
        (["empty", "-o", "empty"], 2, "empty is a folder"),
    ],
)
def test_a_wrong_path_gets_one_line(cli, tmp_path, arguments, status, message):
    (tmp_path / "empty").mkdir()
    result = cli("learn", *arguments, cwd=tmp_path)
    assert result.returncode == status
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("name", ["look", "look_sheet.jpg"])
def test_a_users_file_is_never_replaced(renditions, photographs, tmp_path, name):
    tonewright.write(tmp_path / "mine.jpg", photographs[0])
    mine = (tmp_path / "mine.jpg").rename(tmp_path / name)
    content = mine.read_bytes()
    with pytest.raises(tonewright.FileError, match="Tonewright did not write it"):
        save(tmp_path / "look", BRIGHT, renditions[:1], overwrite=True)
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_bytes() == content


def test_another_look_is_replaced_only_on_request(renditions, tmp_path):
    path, sheet = tmp_path / "look", tmp_path / "look_sheet.jpg"
    for _ in range(2):
        save(path, BRIGHT, renditions[:1], overwrite=False)
    bright_sheet = sheet.read_bytes()
    with pytest.raises(tonewright.FileError, match="add --overwrite"):
        save(path, DARK, renditions[:1], overwrite=False)
    assert (load_look(path), sheet.read_bytes()) == (BRIGHT, bright_sheet)
    save(path, DARK, renditions[:1], overwrite=True)
    assert load_look(path) == DARK
    assert sheet.read_bytes() != bright_sheet


def test_a_sheet_is_no_input_to_learn_or_to_map(renditions, tmp_path):
    save(tmp_path / "look", BRIGHT, renditions[:1], overwrite=False)
    assert not read_photographs(tmp_path).items
    assert not gather([tmp_path])[0]
