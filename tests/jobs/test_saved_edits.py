import json
import os
import shutil

import pytest

from tonewright import read, write
from tonewright.errors import FileError, InputError
from tonewright.jobs import convert, sidecar_folder
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.settings import Settings
from tonewright.jobs.sidecar import data_folder
from tonewright.jobs.sidecar_folder import SIDECAR_FOLDER


@pytest.fixture
def shoot(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    folder = tmp_path / "shoot"
    folder.mkdir()
    for name in "abcd":
        (folder / f"{name}.exr").write_bytes(name.encode() * 100_000)
        os.utime(folder / f"{name}.exr", (1e9, 1e9))
    yield folder
    if folder.exists():
        folder.chmod(0o755)


def edit_of(*files):
    return SavedEdits().settings_for(files, Settings()).changed()


def remarks_on(*files):
    saved = SavedEdits()
    saved.settings_for(files, Settings())
    return "\n".join(saved.remarks())


def sidecars(folder):
    return sorted((folder / SIDECAR_FOLDER).glob("*.json"))


def test_an_edit_comes_back_in_the_types_of_the_command_line(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1, "contrast": 1, "crop": "0.0,0,.5,1"})
    assert repr(edit_of(shoot / "a.exr")) == "{'exposure': 1.0, 'crop': '0,0,0.5,1'}"
    assert edit_of(shoot / "b.exr") == {}


def test_a_reset_leaves_nothing_behind(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    SavedEdits().save([shoot / "a.exr"], {"exposure": 0})
    assert not (shoot / SIDECAR_FOLDER).exists()


@pytest.mark.parametrize(
    "edit", [{"quality": 50}, {"exposure": "1"}, {"exposure": 9}, {"seed": 0.5}]
)
def test_only_a_pictures_own_valid_settings_are_saved(shoot, edit):
    with pytest.raises(InputError, match=next(iter(edit))):
        SavedEdits().save([shoot / "a.exr"], edit)


def test_the_command_line_wins_even_with_a_default_value(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1, "shadows": 0.5})
    settings = SavedEdits().settings_for([shoot / "a.exr"], Settings(size=9), {"exposure", "size"})
    assert settings.changed() == {"shadows": 0.5, "size": 9}


@pytest.mark.parametrize("frame", [{"straighten": 4.0}, {"straighten": 4.0, "perspective": 0.2}])
def test_a_picture_that_was_levelled_by_hand_is_not_levelled_again(shoot, frame):
    SavedEdits().save([shoot / "a.exr"], frame)
    SavedEdits().save([shoot / "b.exr"], {"exposure": 1})
    asked = Settings.of(perspective="auto")
    a, b = (SavedEdits().settings_for([shoot / f"{n}.exr"], asked, {"perspective"}) for n in "ab")
    assert a.changed() == frame
    assert b.changed() == {"exposure": 1, "perspective": "auto"}


def test_another_operator_drops_the_options_of_the_saved_one(shoot):
    edit = {"operator": "diffusion", "steps": 4, "model": shoot / "b.exr", "exposure": 1}
    SavedEdits().save([shoot / "a.exr"], edit)
    settings = SavedEdits().settings_for([shoot / "a.exr"], Settings("curve"), {"operator"})
    assert settings.changed() == {"operator": "curve", "exposure": 1}


def test_edits_follow_pictures_that_trade_names(shoot):
    a, b, spare = shoot / "a.exr", shoot / "b.exr", shoot / "spare"
    SavedEdits().save([a], {"exposure": 1})
    SavedEdits().save([b], {"exposure": 2})
    for old, new in ((a, spare), (b, a), (spare, b)):
        old.rename(new)
    assert (edit_of(a), edit_of(b)) == ({"exposure": 2}, {"exposure": 1})
    SavedEdits().save([a], {"exposure": 3})
    assert (edit_of(a), edit_of(b)) == ({"exposure": 3}, {"exposure": 1})
    assert len(sidecars(shoot)) == 2


def test_a_new_picture_under_the_old_name_and_a_copy_start_unedited(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    SavedEdits().save([shoot / "c.exr"], {"exposure": 2})
    (shoot / "a.exr").rename(shoot / "kept.exr")
    (shoot / "b.exr").rename(shoot / "a.exr")
    shutil.copy(shoot / "c.exr", shoot / "b.exr")
    edits = [edit_of(shoot / f"{name}.exr") for name in ("kept", "a", "c", "b")]
    assert edits == [{"exposure": 1}, {}, {"exposure": 2}, {}]


def test_the_edit_of_a_deleted_copy_does_not_pass_to_the_original(shoot):
    variant = shutil.copy(shoot / "a.exr", shoot / "variant.exr")
    SavedEdits().save([variant], {"saturation": 0})
    variant.unlink()
    assert edit_of(shoot / "a.exr") == {}


def test_an_edit_outlives_a_new_render_and_then_a_new_name(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    (shoot / "a.exr").write_bytes(b"rendered again")
    assert edit_of(shoot / "a.exr") == {"exposure": 1}
    assert "1 changed since being edited" in remarks_on(shoot / "a.exr")
    SavedEdits().follow([shoot / "a.exr"])
    assert edit_of((shoot / "a.exr").rename(shoot / "final.exr")) == {"exposure": 1}


def test_another_picture_under_a_deleted_ones_name_does_not_take_its_edit(shoot):
    SavedEdits().save([shoot / "b.exr"], {"exposure": 1})
    picture = (shoot / "c.exr").replace(shoot / "b.exr")
    assert edit_of(picture) == {}
    assert "saved for another file of this name" in remarks_on(picture)


def test_of_a_copy_and_a_renamed_original_neither_is_guessed_to_be_the_owner(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    both = shutil.copy(shoot / "a.exr", shoot / "copy.exr"), (shoot / "a.exr").rename(shoot / "z")
    for picture in both:
        assert edit_of(picture) == {}
        assert "saved for a.exr may not be its own" in remarks_on(picture)
    SavedEdits().save([both[0]], {})
    assert [edit_of(picture) for picture in both] == [{}, {"exposure": 1}]


def test_a_frame_in_doubt_is_named_when_its_bracket_goes_on_without_it(shoot):
    frames = [shoot / f"{name}.exr" for name in "abc"]
    SavedEdits().save(frames, {})
    (shoot / "d.exr").replace(frames[2])
    assert SavedEdits().brackets(shoot) == [frames[:2]]
    assert "c.exr: may be a frame" in remarks_on(*frames[:2])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".json", " (conflicted copy).json"),
        (".json", ".sync-conflict-20260101-ABC.json"),
        ("a.exr", "a (conflicted copy).exr"),
    ],
)
def test_a_conflicting_copy_of_a_sidecar_is_reported_and_neither_used_nor_deleted(shoot, old, new):
    picture = shoot / "a.exr"
    SavedEdits().save([picture], {"exposure": 1})
    (ours,) = sidecars(shoot)
    copy = shutil.copy(ours, ours.with_name(ours.name.replace(old, new)))
    SavedEdits().save([picture], {"exposure": 2})
    assert edit_of(picture) == {"exposure": 2}
    ours.unlink()
    assert f"{copy.name} is a conflicting copy" in remarks_on(picture)
    assert (edit_of(picture), sidecars(shoot)) == ({}, [copy])


def test_one_pictures_edit_is_found_without_reading_the_others(shoot, monkeypatch):
    for name in "abc":
        SavedEdits().save([shoot / f"{name}.exr"], {"exposure": 1})
    opened, read_sidecar = set(), sidecar_folder.read_sidecar

    def noting(path, folder):
        opened.add(path.name[0])
        return read_sidecar(path, folder)

    monkeypatch.setattr(sidecar_folder, "read_sidecar", noting)
    assert [bool(remarks_on(shoot / name)) for name in ("b.exr", "d.exr")] == [True, False]
    assert opened == {"b"}


def test_a_large_batch_finds_renamed_pictures_too(shoot):
    saved, pictures = SavedEdits(), [shoot / f"{number}.exr" for number in range(1, 16)]
    for picture in pictures:
        picture.write_text(picture.name)
        saved.save([picture], {"seed": int(picture.stem)})
    pictures = [each.rename(each.with_stem(f"new{each.stem}")) for each in pictures]
    saved.refresh()
    assert [saved.sidecar_of([each]).edit["seed"] for each in pictures] == list(range(1, 16))


def test_a_sidecar_does_not_show_where_the_users_files_are(shoot, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    (look := tmp_path / "alice/looks/warm.look").parent.mkdir(parents=True)
    look.touch()
    SavedEdits().save([shoot / "a.exr"], {"model": look})
    text = sidecars(shoot)[0].read_text()
    assert ("alice" in text, "/" in text, edit_of(shoot / "a.exr")) == (
        False,
        False,
        {"model": look},
    )
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "someone else"))
    assert edit_of(shoot / "a.exr") == {"model": shoot / "warm.look"}


def test_a_look_is_found_whether_it_moves_with_the_shoot_or_stays(shoot, tmp_path):
    looks = shoot / "near.look", tmp_path / "far.look"
    for name, look in zip(("a.exr", "b.exr"), looks, strict=True):
        look.touch()
        SavedEdits().save([shoot / name], {"model": look})
    (tmp_path / "archive").mkdir()
    moved = shoot.rename(tmp_path / "archive/2026")
    assert edit_of(moved / "a.exr") == {"model": moved / "near.look"}
    assert edit_of(moved / "b.exr") == {"model": looks[1]}


def test_a_bracket_keeps_its_own_edit_through_a_rename_and_a_split(shoot):
    frames = [shoot / f"{name}.exr" for name in "abc"]
    SavedEdits().save(frames, {"shadows": 0.5})
    frames = [*frames[1:], frames[0].rename(shoot / "z.exr")]
    assert SavedEdits().brackets(shoot) == [frames]
    assert (edit_of(*frames), edit_of(frames[0]), edit_of(*frames[:2])) == (
        {"shadows": 0.5},
        {},
        {},
    )
    SavedEdits().save(frames, {"shadows": 0.5}, split=True)
    assert SavedEdits().brackets(shoot) == []
    assert SavedEdits().is_split(frames)
    SavedEdits().forget(frames)
    assert not sidecars(shoot)


def test_a_bracket_goes_on_without_a_deleted_frame(shoot):
    frames = [shoot / f"{name}.exr" for name in "abc"]
    SavedEdits().save(frames, {"shadows": 0.5})
    frames.pop(0).unlink()
    assert SavedEdits().brackets(shoot) == [frames]
    assert edit_of(*frames) == {"shadows": 0.5}


def test_a_read_only_folder_is_left_as_it_is(shoot):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    before = {path: path.read_bytes() for path in sidecars(shoot)}
    shoot.chmod(0o555)
    SavedEdits().save([shoot / "a.exr"], {})
    SavedEdits().save([shoot / "b.exr"], {"exposure": 2})
    assert (edit_of(shoot / "a.exr"), edit_of(shoot / "b.exr")) == ({}, {"exposure": 2})
    assert {path: path.read_bytes() for path in sidecars(shoot)} == before
    shoot.chmod(0o755)
    SavedEdits().save([shoot / "a.exr"], {})
    SavedEdits().save([shoot / "b.exr"], {"exposure": 3})
    assert (edit_of(shoot / "a.exr"), edit_of(shoot / "b.exr")) == ({}, {"exposure": 3})
    assert not list(data_folder().rglob("*.json"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda stored: json.dumps(stored)[:40], "damaged"),
        (lambda stored: "[]", "damaged"),
        (lambda stored: json.dumps(stored | {"settings": {"exposure": 99}}), "damaged: exposure"),
        (lambda stored: json.dumps(stored | {"sources": [{"name": 1}]}), "damaged"),
        (lambda stored: json.dumps(stored | {"version": 99, "settings": 0}), "newer"),
        (lambda stored: json.dumps(stored | {"settings": {"sparkle": 1}}), "newer"),
    ],
)
@pytest.mark.parametrize("name", ["a.exr", "renamed.exr"])
def test_a_damaged_or_newer_sidecar_is_reported_and_left_alone(shoot, spoil, cause, name):
    SavedEdits().save([shoot / "a.exr"], {"exposure": 1})
    (sidecar,) = sidecars(shoot)
    sidecar.write_text(text := spoil(json.loads(sidecar.read_text())))
    picture = (shoot / "a.exr").rename(shoot / name)
    with pytest.raises(FileError, match=f"{cause}.*--no-edits"):
        edit_of(picture)
    with pytest.raises(FileError, match=cause):
        SavedEdits().save([picture], {"exposure": 2})
    SavedEdits().save([shoot / "b.exr"], {"exposure": 2})
    assert sidecar.read_text() == text
    assert [error.args[0] for error in SavedEdits().unreadable(shoot)] == [sidecar]


@pytest.mark.parametrize("name", ["é" * 125 + ".exr", "not utf-8 \udcff.exr"])
def test_any_name_can_be_edited(shoot, name):
    picture = (shoot / "a.exr").rename(shoot / name)
    SavedEdits().save([picture], {"exposure": 1})
    assert edit_of(picture) == {"exposure": 1}


def test_a_streamed_file_is_reframed_to_the_same_bytes(cli, tmp_path, room, monkeypatch):
    write(tmp_path / "room.exr", room)
    edit = {"operator": "curve", "crop": "0.1,0,1,0.9", "straighten": 3, "perspective": 0.2}
    SavedEdits().save([tmp_path / "room.exr"], edit)
    assert cli("map", "room.exr", "-o", "held.png", cwd=tmp_path).returncode == 0
    monkeypatch.setattr(convert, "STREAM_ABOVE_BYTES", 1)
    assert cli("map", "room.exr", "-o", "streamed.png", cwd=tmp_path).returncode == 0
    assert (tmp_path / "streamed.png").read_bytes() == (tmp_path / "held.png").read_bytes()
    assert read(tmp_path / "held.png").rgb.shape[1] < 0.9 * room.shape[1]
