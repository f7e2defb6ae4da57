"""Saved edits of format 2, and the way there from format 1. Never change the stored folders."""

import json
import shutil
from pathlib import Path

from tonewright.jobs.edits import SavedEdits

STORED = Path(__file__).parent


def test_every_setting_of_format_2_comes_back(tmp_path):
    shoot, saved = shutil.copytree(STORED / "edits_2", tmp_path / "shoot"), SavedEdits()
    single = (shoot / "single.png").rename(shoot / "renamed.png")
    assert saved.sidecar_of([single]).edit == {
        "model": shoot / "looks/faded.look", "preset": "interior", "whites": 0.2, "blacks": -0.1,
        "sharpen": 1.5, "lens": False, "perspective": "auto", "crop": "4:3",
    }  # fmt: skip
    (frames,) = saved.brackets(shoot)
    merging = {"align": False, "deghost_strength": 2, "reference_frame": 1, "stops": 2}
    assert saved.sidecar_of(frames).edit == merging


def test_a_frame_of_format_1_stays_on_the_uncorrected_raw_picture(tmp_path):
    shoot, saved = shutil.copytree(STORED / "edits_1_raw", tmp_path / "shoot"), SavedEdits()
    assert saved.sidecar_of([shoot / "framed.CR2"]).edit == {"crop": "0,0,0.5,1", "lens": False}
    toned = {"exposure": 1, "white_balance": "4000", "tint": 0.1, "denoise": 0.5}
    assert saved.sidecar_of([shoot / "toned.CR2"]).edit == toned


def test_saving_an_edit_of_format_1_keeps_it_whole_and_drops_its_absolute_path(tmp_path):
    single = shutil.copytree(STORED / "edits_1", tmp_path / "shoot") / "single.png"
    edit = SavedEdits().sidecar_of([single]).edit
    SavedEdits().save([single], edit)
    (sidecar,) = single.parent.glob(".tonewright/single*")
    stored = json.loads(sidecar.read_text())
    assert (stored["version"], "absolute" in stored["settings"]["model"]) == (2, False)
    assert SavedEdits().sidecar_of([single]).edit == edit
