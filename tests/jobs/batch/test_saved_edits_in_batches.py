import cv2
import numpy as np
import pytest

import tonewright
from tonewright.io.write.record import Record
from tonewright.jobs.edits import SavedEdits, with_one_operator
from tonewright.jobs.plan import Job
from tonewright.jobs.settings import Settings
from tonewright.jobs.sidecar_folder import SIDECAR_FOLDER


@pytest.fixture
def shoot(tmp_path, room):
    (folder := tmp_path / "shoot").mkdir()
    for name, gain in (("a", 1), ("b", 0.9)):
        tonewright.write(folder / f"{name}.exr", room[::4, ::4] * np.float32(gain))
    return folder


def mapped(cli, source, *options):
    target = source.parent.parent / "one.png"
    assert cli("map", source, "-o", target, "--overwrite", *options).returncode == 0
    return target.read_bytes()


def test_an_edit_gives_the_bytes_of_its_options_and_the_command_line_wins(cli, shoot):
    source = shoot / "a.exr"
    plain = mapped(cli, source)
    typed = mapped(cli, source, "--operator=curve", "--exposure=1", "--crop=0,0,0.5,1")
    overruled = mapped(cli, source, "--operator=curve", "--crop=0,0,0.5,1")
    SavedEdits().save([source], {"operator": "curve", "exposure": 1, "crop": "0,0,0.5,1"})
    assert mapped(cli, source) == typed != plain
    assert mapped(cli, source, "--exposure=0") == overruled != typed
    assert mapped(cli, source, "--no-edits") == plain


def test_map_says_in_one_line_that_it_uses_saved_edits(cli, shoot):
    assert "saved edit" not in cli("map", shoot, "-o", shoot.parent / "plain").stderr
    for name in ("a.exr", "b.exr"):
        SavedEdits().save([shoot / name], {"exposure": 1})
    said = cli("map", shoot, "-o", shoot.parent / "edited").stderr.splitlines()
    assert [line for line in said if "saved edit" in line] == [
        "using the studio's saved edits for 2 of 2 pictures; --no-edits leaves them out"
    ]


def test_a_damaged_edit_costs_its_picture_and_no_other(cli, shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    next((shoot / SIDECAR_FOLDER).iterdir()).write_text("{")
    result = cli("map", shoot)
    assert result.returncode == 1
    assert "--no-edits" in result.stderr
    assert [path.name for path in shoot.glob("*.jpg")] == ["b_toned.jpg"]


def test_the_image_to_match_is_metered_with_its_own_crop(cli, shoot):
    source, reference = shoot / "a.exr", shoot / "b.exr"
    uncropped = mapped(cli, source, "--match", reference)
    SavedEdits().save([reference], {"crop": "0,0.6,0.4,1"})
    assert cli("map", source, "--match", reference, "-o", shoot.parent / "one.png").returncode == 1
    assert mapped(cli, source, "--match", reference) != uncropped


def test_frames_keep_their_edits_in_a_sequence(cli, shoot):
    SavedEdits().save([shoot / "b.exr"], {"exposure": 2, "operator": "curve"})
    result = cli("map", shoot, "--sequence")
    assert result.returncode == 0
    assert "using natural" in result.stderr
    first, second = shoot / "a_toned.jpg", shoot / "b_toned.jpg"
    assert Record.of_output(second).settings["operator"] == "natural"
    assert cv2.imread(str(second)).mean() > cv2.imread(str(first)).mean() + 20


@pytest.mark.parametrize(("saved", "used"), [("curve", "curve"), ("diffusion", "natural")])
def test_an_operator_that_all_edits_name_is_used_if_it_can_be_shared(tmp_path, saved, used):
    jobs = [Job(tmp_path / name, tmp_path, settings=Settings(saved)) for name in "ab"]
    assert {job.settings.operator for job in with_one_operator(jobs, Settings())} == {used}
