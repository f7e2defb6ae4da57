import numpy as np
import pytest
from PIL import Image
from writing_samples import (
    ALL_SUFFIXES,
    EDITOR_XMP,
    PICTURE_SUFFIXES,
    camera_exif,
    exiftool,
    image_for,
    picture,
    run_tool,
    scene,
)

from tonewright import __version__, read, write
from tonewright.io.write.record import read_record

RECORD = "Tonewright " + "".join(map(chr, range(32, 127))) * 6
RECORDING = [*(suffix for suffix in ALL_SUFFIXES if suffix != ".pfm"), ".dng"]


@pytest.mark.parametrize("suffix", RECORDING)
@pytest.mark.parametrize("strip", [False, True])
def test_the_record_comes_back(tmp_path, suffix, strip):
    source = scene(exif=camera_exif(), xmp=EDITOR_XMP)
    path = tmp_path / f"a{suffix.upper()}"
    write(path, image_for(suffix), source=source, strip_metadata=strip, record={"note": RECORD})
    assert read_record(path)["note"] == RECORD


@pytest.mark.parametrize("suffix", RECORDING)
def test_the_software_tag_is_the_name_and_version(tmp_path, suffix):
    write(path := tmp_path / f"a{suffix}", image_for(suffix), record={"note": "Record"})
    software = {value for tag, value in exiftool(path).items() if tag.endswith(":Software")}
    assert software == {f"Tonewright {__version__}"}


@pytest.mark.parametrize("suffix", PICTURE_SUFFIXES)
def test_the_record_is_in_xmp_and_outlives_tagging(tmp_path, suffix):
    write(path := tmp_path / f"a{suffix}", picture(), record={"note": "Record"})
    assert '"note":"Record"' in exiftool(path)["XMP-tonewright:Record"]
    run_tool("exiftool", "-overwrite_original", "-XMP:Rating=3", "-Software=Editor", path)
    assert read_record(path)["note"] == "Record"


def test_a_pfm_is_written_without_the_record_that_it_cannot_hold(tmp_path):
    write(path := tmp_path / "a.pfm", image_for(".pfm"), record={"note": "Record"})
    assert read(path).rgb.any() and read_record(path) == {}


def test_a_sources_record_is_not_carried_over(tmp_path):
    write(tmp_path / "a.jpg", picture(), record={"note": "Record"})
    write(tmp_path / "b.jpg", picture(), source=read(tmp_path / "a.jpg"))
    assert read_record(tmp_path / "b.jpg") == {}


@pytest.mark.parametrize("suffix", RECORDING)
def test_damaged_files_give_a_record_or_none_and_no_error(tmp_path, capfd, suffix):
    write(path := tmp_path / f"a{suffix}", image_for(suffix, 8, 8), record={"note": "Record"})
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    rng = np.random.default_rng(3)
    results = set()
    for _ in range(150):
        changed = whole.copy()
        changed[rng.integers(len(whole), size=4)] = rng.choice([0, 7, 128, 255], 4)
        path.write_bytes(changed.tobytes())
        results.add(read_record(path).get("note", ""))
    assert {"", "Record"} <= results
    assert capfd.readouterr().err == ""


def test_other_things_have_no_record(tmp_path):
    (tmp_path / "folder.jpg").mkdir()
    (tmp_path / "notes.txt").write_text("Tonewright")
    for suffix in PICTURE_SUFFIXES:
        Image.fromarray(picture()).save(tmp_path / f"other{suffix}")
    assert not any(map(read_record, [*tmp_path.iterdir(), tmp_path / "none.png"]))
