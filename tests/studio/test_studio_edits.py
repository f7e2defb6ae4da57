import json
import os
import shutil

import numpy as np
import OpenImageIO as oiio
import pytest
from studio_client import BLACK_AND_WHITE, CURVE, request, save_bracket, view_of

from tonewright import write
from tonewright.errors import FileError
from tonewright.jobs import sidecar_folder
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.sidecar_folder import SIDECAR_FOLDER

FRAMED = CURVE | {"exposure": 1, "crop": "0.1,0,0.9,0.8", "straighten": 2, "white_balance": "4000"}


def edits(studio):
    return {each["name"]: each["edit"] for each in studio.call("GET", "library")["pictures"]}


def exported_bytes(studio, name, folder):
    asked = request([studio.listed()[name]], edits(studio)[name], destination="subfolder")
    (outcome,) = studio.export(asked)["outcomes"]
    return (folder / outcome["name"]).read_bytes()


def test_map_and_merge_render_a_moved_shoot_with_the_studios_bytes(start, folder, room, cli):
    save_bracket(folder, room[::2, ::2], exif=False)
    studio = start(folder)
    bracket = studio.merge("shot0.jpg", "shot1.jpg")
    look = {"model": studio.upload("mono", BLACK_AND_WHITE)}
    for key in (bracket, studio.listed()["room.exr"]):
        assert studio.edit(key, FRAMED | look) == []
    again = start(folder)
    expected = [exported_bytes(again, name, folder) for name in ("room.exr", "shot0_merged")]

    moved = folder.rename(folder.parent / "moved")
    assert cli("map", moved / "room.exr", "-o", moved / "room.jpg").returncode == 0
    assert cli("merge", moved, "-o", moved / "merged").returncode == 0
    made = [moved / "room.jpg", moved / "merged/shot0.jpg"]
    assert [path.read_bytes() for path in made] == expected


def test_two_studios_keep_each_others_settings(start, folder):
    one, other = start(folder), start(folder)
    keys = [each.listed()["room.exr"] for each in (one, other)]
    stamp = other.call("GET", "news")["stamp"]
    one.edit(keys[0], {"exposure": 1})
    assert other.call("GET", "news")["stamp"] != stamp
    other.edit(keys[1], {"shadows": 0.5})
    assert edits(one)["room.exr"] == {"exposure": 1, "shadows": 0.5}


def test_a_look_that_changes_while_an_edit_is_saved_is_still_news(start, folder, monkeypatch):
    (folder / "mine.look").write_bytes(BLACK_AND_WHITE)
    studio, save = start(folder), SavedEdits.save
    change = {"changes": {studio.listed()["room.exr"]: {"exposure": 1}}}

    def is_up_to_date_after_saving():
        _, after = studio.call("POST", "edits", change)["stamps"]
        return after == studio.call("GET", "news")["stamp"]

    def save_while_the_look_changes(*arguments, **options):
        (folder / "mine.look").write_bytes(BLACK_AND_WHITE + b"\n")
        save(*arguments, **options)

    studio.call("POST", "edits", change)
    assert is_up_to_date_after_saving()
    monkeypatch.setattr(SavedEdits, "save", save_while_the_look_changes)
    assert not is_up_to_date_after_saving()


def test_a_damaged_sidecar_is_reported_and_the_edit_lasts_for_now(start, folder):
    SavedEdits().save([folder / "room.exr"], {"exposure": 1})
    (sidecar,) = (folder / SIDECAR_FOLDER).iterdir()
    sidecar.write_text("{")
    studio = start(folder)
    (problem,) = studio.call("GET", "library")["problems"]
    assert problem.startswith(f"{SIDECAR_FOLDER}/{sidecar.name}: this saved edit is damaged")
    assert "damaged" in studio.edit(studio.listed()["room.exr"], {"exposure": 2})[0]
    assert (edits(studio)["room.exr"], sidecar.read_text()) == ({"exposure": 2}, "{")


def test_a_read_only_folder_keeps_its_edits_and_looks_elsewhere(start, folder):
    before = sorted(folder.iterdir())
    folder.chmod(0o555)
    studio = start(folder)
    look = {"model": studio.upload("mono", BLACK_AND_WHITE)}
    assert studio.edit(studio.listed()["room.exr"], CURVE | look) == []
    again = start(folder)
    pixels, _ = again.frame(again.listed()["room.exr"], edits(again)["room.exr"])
    folder.chmod(0o755)
    assert np.ptp(pixels[..., :3], axis=2).max() <= 1
    assert sorted(folder.iterdir()) == before


def test_dropped_files_get_their_edits_and_brackets_back(start, tmp_path, room):
    frames = save_bracket(tmp_path / "card", room[:40, :60])

    def studio_with_frames(prefix):
        studio = start()
        for frame in frames:
            studio.upload(prefix + frame.name, frame.read_bytes())
        return studio

    studio = studio_with_frames("")
    studio.edit(studio.merge("shot0.jpg", "shot1.jpg"), {"exposure": 1})
    studio.edit(studio.listed()["shot2.jpg"], {"exposure": 2})
    expected = {"newshot0_merged": {"exposure": 1}, "newshot2.jpg": {"exposure": 2}}
    assert edits(studio_with_frames("new")) == expected


def test_pictures_that_trade_names_keep_their_keys_and_edits(start, folder):
    shutil.copy(folder / "room.exr", folder / "copy.exr")
    studio = start(folder)
    before = studio.listed()
    studio.edit(before["room.exr"], {"exposure": 1})
    (folder / "room.exr").rename(folder / "first.exr")
    (folder / "mirror.hdr").rename(folder / "room.exr")
    after = studio.listed()
    assert (after["first.exr"], after["room.exr"]) == (before["room.exr"], before["mirror.hdr"])
    assert edits(studio) == {"copy.exr": {}, "first.exr": {"exposure": 1}, "room.exr": {}}


def test_a_split_bracket_keeps_its_edit_for_the_next_merge(start, folder, room):
    frames = save_bracket(folder, room[:40, :60])
    names = [frame.name for frame in frames]
    studio = start(folder)
    keys = [studio.listed()[name] for name in names]
    bracket = studio.merge(*names)
    studio.call("POST", "brackets", {"brackets": [{"frames": keys, "grouping": "split"}]})
    studio.edit(bracket, {"exposure": 1})
    assert SavedEdits().is_split(frames)
    assert studio.merge(*names) == bracket
    assert edits(studio)["shot0_merged"] == {"exposure": 1}


def test_a_raw_brackets_jpeg_twins_are_no_pictures(start, tmp_path, room):
    # The TIFF structure and the name are all that grouping needs of a RAW file.
    save_bracket(tmp_path / "card", room[:40, :60])
    for frame in save_bracket(tmp_path / "card", room[:40, :60], suffix=".tif"):
        frame.rename(frame.with_suffix(".DNG"))
    shutil.copy(tmp_path / "card/shot0.jpg", tmp_path / "card/alone.png")
    studio = start(tmp_path / "card")
    keys = studio.listed()
    found = studio.call("POST", "brackets/find", {"pictures": list(keys.values())})
    assert found["brackets"] == [[keys[f"shot{index}.DNG"] for index in range(3)]]
    studio.merge(*(name for name in keys if name.startswith("shot")))
    assert list(studio.listed()) == ["alone.png", "shot0_merged"]


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("same.exr", {"layer": "Gloss", "colorspace": "acescg"}),
        ("room.exr", {"colorspace": "acescg"}),
        ("mirror.hdr", {}),
    ],
)
def test_apply_copies_a_layer_only_to_files_that_have_it(start, folder, room, name, reading):
    image = oiio.ImageBuf(room[:8, :8].copy())
    image.specmod().channelnames = [f"Gloss.{channel}" for channel in "RGB"]
    for each in ("passes.exr", "same.exr"):
        image.write(str(folder / each))
    studio = start(folder)
    keys, settings = studio.listed(), {"layer": "Gloss", "colorspace": "acescg", "exposure": 1}
    edit = {"picture": keys["passes.exr"], "settings": settings | {"crop": "0,0,0.5,1"}}
    copies = studio.call("POST", "copies", {"edit": edit, "pictures": [keys[name]]})
    assert copies == {keys[name]: {"exposure": 1, **reading}}


def test_subfolders_open_but_hidden_and_linked_ones_do_not(start, folder, tmp_path):
    for name in ("day 10/inner", "day 9", ".hidden"):
        (folder / name).mkdir(parents=True)
    (folder / "out").symlink_to(tmp_path)
    shutil.copy(folder / "room.exr", folder / "day 10")
    studio = start(folder)
    folders = studio.call("GET", "library")["folders"]
    assert [each["name"] for each in folders] == ["shoot", "day 9", "day 10"]
    inside = studio.call("GET", f"library?folder={folders[2]['key']}")
    assert [(each["name"], each["depth"]) for each in inside["folders"]] == [
        ("shoot", 0), ("day 10", 1), ("inner", 2),
    ]  # fmt: skip
    studio.export(request([inside["pictures"][0]["key"]]))
    assert (folder / "day 10/room_toned.jpg").exists()


def test_a_failed_save_is_marked_until_a_later_try_succeeds(start, folder, monkeypatch):
    def full_disk(path, *_):
        raise FileError(path, "cannot write: No space left on device")

    SavedEdits().save([folder / "room.exr"], {"shadows": 0.5})
    studio = start(folder)

    def marks():
        studio.call("GET", "news")
        return [each["unsaved"] for each in studio.call("GET", "library")["pictures"]]

    with monkeypatch.context() as patch:
        patch.setattr(sidecar_folder, "write_sidecar", full_disk)
        assert "No space" in studio.edit(studio.listed()["room.exr"], {"exposure": 1})[0]
        assert marks() == [False, True]
    assert marks() == [False, False]
    assert edits(start(folder))["room.exr"] == {"exposure": 1, "shadows": 0.5}


def test_finding_brackets_leaves_one_that_was_split(start, folder, room):
    names = [frame.name for frame in save_bracket(folder, room[:40, :60])]
    studio = start(folder)
    keys = [studio.listed()[name] for name in names]
    studio.call("POST", "brackets", {"brackets": [{"frames": keys, "grouping": "split"}]})
    assert studio.call("POST", "brackets/find", {"pictures": keys}) == {"brackets": [], "split": 1}


def test_a_bracket_that_is_dropped_twice_is_there_once(start, tmp_path, room):
    frames, studio = save_bracket(tmp_path / "card", room[:40, :60]), start()
    keys = [studio.upload(frame.name, frame.read_bytes()) for frame in frames]
    studio.merge(*(frame.name for frame in frames))
    assert [studio.upload(frame.name, frame.read_bytes()) for frame in frames] == keys
    assert len(studio.call("GET", "library")["pictures"]) == 1


@pytest.mark.parametrize("answer", [{}, {"exposure": 1}])
def test_an_edit_in_doubt_is_offered_until_the_user_answers(start, folder, answer):
    SavedEdits().save([folder / "room.exr"], {"exposure": 1})
    os.utime((folder / "mirror.hdr").replace(folder / "room.exr"), (0, 0))
    studio = start(folder)
    (doubt,) = studio.call("GET", "library")["doubts"]
    assert (doubt["edit"], edits(studio)) == ({"exposure": 1}, {"room.exr": {}})
    studio.edit(doubt["picture"], answer)
    again = start(folder)
    assert (again.call("GET", "library")["doubts"], edits(again)) == ([], {"room.exr": answer})


def test_a_model_that_would_download_its_base_must_be_offered(start, folder, cli):
    described = json.dumps({"design": {"base": "someone/large-model"}})
    header = json.dumps({"__metadata__": {"tonewright-diffusion": described}}).encode()
    (model := folder / "theirs").write_bytes(len(header).to_bytes(8, "little") + header)
    SavedEdits().save([folder / "room.exr"], {"operator": "diffusion", "model": model})
    refusal = "would download someone/large-model"
    assert refusal in cli("map", folder / "room.exr").stderr
    for offered in ([], [model]):
        studio = start(folder, offered)
        view = view_of(studio.listed()["room.exr"], edits(studio)["room.exr"])
        # Once it is offered it is opened, and found to be no model.
        assert (refusal in studio.refusal("POST", "frame", view)) == (not offered)


def test_a_brackets_merging_is_shown_exported_and_used_by_merge(start, folder, room, cli):
    frames = save_bracket(folder, room)
    walked_in = room.copy()
    walked_in[140:200, 40:80] *= 3
    frames[1].write_bytes(save_bracket(folder.parent / "later", walked_in)[1].read_bytes())
    studio = start(folder)
    key = studio.merge(*(frame.name for frame in frames))
    edit = CURVE | {"deghost_strength": 2, "reference_frame": 1}
    assert studio.edit(key, edit) == []
    shown, _ = studio.frame(key, edit)
    assert not np.array_equal(shown, studio.frame(key)[0])
    studio.export(request([key], edit, output={"format": "png"}))
    assert cli("merge", *frames, "-o", folder.parent / "merged.png").returncode == 0
    for file in (folder / "shot0_merged_toned.png", folder.parent / "merged.png"):
        assert np.array_equal(oiio.ImageBuf(str(file)).get_pixels("uint8"), shown[..., :3])


def test_a_new_render_keeps_its_edit_and_the_page_is_told_once(start, folder, room):
    SavedEdits().save([folder / "room.exr"], {"exposure": 1})
    write(folder / "room.exr", room[::-1])
    studio = start(folder)
    assert [studio.call("GET", "library")["rewritten"] for _ in range(2)] == [["room.exr"], []]
    assert edits(studio)["room.exr"] == {"exposure": 1}
