import io
import os
import shlex
import subprocess
import zipfile
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studio_client import (
    BLACK_AND_WHITE,
    CURVE,
    eventually,
    request,
    run_command,
    run_in_shell,
    save_bracket,
)

from tonewright import merge, read, write
from tonewright.io.write.record import Record
from tonewright.jobs.settings import Settings
from tonewright.studio import exports, stages
from tonewright.studio.command import posix_word, powershell_word

AWKWARD = "-o $(touch ran) `touch ran`; 'é\" *!"


def statuses(studio, asked):
    return [each["status"] for each in studio.export(asked)["outcomes"]]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check_the_command_writes_the_same(studio, asked, folder, cli=None):
    """Gives the names of the exported files. Without `cli`, the command goes through bash."""
    before = files_in(folder)
    assert set(statuses(studio, asked)) == {"saved"}
    exported = {path: content for path, content in files_in(folder).items() if path not in before}
    for path in exported:
        path.unlink()
    run = run_in_shell if cli is None else partial(run_command, cli)
    run(studio.call("POST", "command", asked), folder.parent)
    assert {path: path.read_bytes() for path in exported} == exported
    return sorted(str(path.relative_to(folder)) for path in exported)


def download(studio, asked):
    response = studio.send("GET", f"/api/downloads/{studio.export(asked)['download']}")
    assert response.status == 200
    return response.content


def test_the_studio_offers_every_setting_of_map(start):
    choices = start().call("GET", "choices")
    assert choices["defaults"] | choices["output"] == Settings().flat() | {"format": "jpg"}
    assert choices["options"].keys() == Settings().flat().keys() - {"gain_map"}


@pytest.mark.parametrize(
    ("edit", "output", "name"),
    [
        ({}, {}, "room_toned.jpg"),
        (
            {"exposure": -1, "detail": 2, "warmth": 0.35, "panorama": True, "metering": "file"},
            {"quality": 80, "gain_map": "auto", "strip_metadata": True},
            "room_toned.jpg",
        ),
        (
            CURVE | {"colorspace": "acescg", "panorama": False, "layer": "rgba"},
            {"format": "tif", "depth": 16, "size": 100},
            "room_toned.tif",
        ),
        (CURVE | {"crop": "0,0.1,0.5,1", "straighten": -3, "tint": 0.2}, {}, "room_toned.jpg"),
        (
            {"preset": "interior"},
            {"size": "200x100", "max_bytes": "4kB", "copyright": "-© A", "strip_location": True},
            "room_toned.jpg",
        ),
        ({"operator": "unet", "full_size": True}, {"gain_map": 1.5}, "room_toned.jpg"),
    ],
)
def test_an_export_has_the_bytes_of_its_command(start, folder, edit, output, name, cli):
    studio = start(folder)
    # What is saved later must not change what a copied command writes.
    studio.edit(studio.listed()["room.exr"], {"shadows": 1})
    asked = request([studio.listed()["room.exr"]], edit, output=output)
    assert check_the_command_writes_the_same(studio, asked, folder, cli) == [name]


def test_exporting_all_keeps_each_pictures_settings_and_name(start, folder, room):
    (folder / "-mono look").write_bytes(BLACK_AND_WHITE)
    for name in ("room.hdr", f"{AWKWARD}.exr", os.fsdecode(b"caf\xe9\n\x1b[2J.hdr")):
        write(folder / name, room[:60, :90])
    studio = start(folder)
    asked = request(studio.listed().values(), destination="subfolder")
    asked["edits"][0]["settings"]["model"] = studio.listed("models")["-mono look"]
    assert studio.call("POST", "command", asked).replace("\n", "").isprintable()
    names = [AWKWARD, "caf\udce9\n\x1b[2J", "mirror", "room", "room_hdr"]
    saved = check_the_command_writes_the_same(studio, asked, folder)
    assert saved == [f"toned/{name}.jpg" for name in names]
    assert not list(folder.parent.rglob("ran"))


def test_a_folder_with_one_set_of_settings_is_one_short_command(start, folder, room, cli):
    write(folder / "room.hdr", room[:60, :90])
    studio = start(folder)
    keys = list(studio.listed().values())
    asked = request(keys, output={"format": "webp"})
    command = f"tonewright map {folder} --format webp --operator curve --no-edits"
    assert studio.call("POST", "command", asked) == command
    assert len(check_the_command_writes_the_same(studio, asked, folder, cli)) == 3
    assert f"{folder} " not in studio.call("POST", "command", request(keys[:2]))


def test_a_bracket_is_one_merge_command_whatever_lies_beside_it(start, folder, room, cli):
    frames = save_bracket(folder, room)
    write(folder / "shot0_merged.exr", room[::-1])
    studio = start(folder)
    asked = request([studio.merge(*(frame.name for frame in frames))], CURVE | {"shadows": 0.5})
    (command,) = studio.call("POST", "command", asked).splitlines()
    assert command.startswith("tonewright merge ")
    saved = check_the_command_writes_the_same(studio, asked, folder, cli)
    assert saved == ["shot0_merged_frames_toned.jpg"]


def test_merges_follow_their_frames_and_keep_to_a_disk_budget(start, folder, room, monkeypatch):
    merges = []
    monkeypatch.setattr(stages, "MERGES", stages.Cache(1))
    monkeypatch.setattr(stages, "merge", lambda *a, **k: merges.append(a) or merge(*a, **k))
    save_bracket(folder, room)
    studio = start(folder)
    (folder / "other.jpg").write_bytes((folder / "shot0.jpg").read_bytes())
    one, other = studio.merge("shot0.jpg", "shot1.jpg"), studio.merge("other.jpg", "shot2.jpg")
    # A thumbnail leaves nothing in memory, so only the disk can spare it a merge.
    first, *_, last = (studio.frame(key, thumbnail=True)[0] for key in (one, one, other, one))
    assert len(merges) == 3
    assert (last == first).all()
    save_bracket(folder, room[:200])
    assert len(studio.frame(one)[0]) == 200


def test_a_dropped_file_is_downloaded_with_the_bytes_of_its_command(start, folder):
    source = (folder / "room.exr").rename(folder / f"{AWKWARD}.exr")
    (folder / "--look").write_bytes(BLACK_AND_WHITE)
    studio = start()
    edit = CURVE | {"model": studio.upload("--look", BLACK_AND_WHITE)}
    asked = request([studio.upload(source.name, source.read_bytes())], edit)
    run_in_shell(studio.call("POST", "command", asked), folder)
    assert download(studio, asked) == (folder / f"{AWKWARD}_toned.jpg").read_bytes()
    assert not (folder / "ran").exists()


def test_several_downloads_come_as_one_archive_even_with_one_name(start, folder):
    studio = start()
    keys = [studio.upload("a.exr", path.read_bytes()) for path in folder.iterdir()]
    archive = zipfile.ZipFile(io.BytesIO(download(studio, request(keys))))
    assert archive.namelist() == ["a_toned.jpg", "a_toned_2.jpg"]
    assert archive.read("a_toned_2.jpg") == download(studio, request(keys[1:]))
    assert archive.read("a_toned_2.jpg") != archive.read("a_toned.jpg")


def test_only_an_earlier_export_is_replaced_and_only_when_asked(start, folder):
    (folder / "mirror_toned.jpg").write_bytes(b"retouched")
    (folder / "broken.exr").write_bytes(b"")
    studio = start(folder)
    keys = [studio.listed()[name] for name in ("broken.exr", "mirror.hdr", "room.exr")]
    assert statuses(studio, request(keys)) == ["failed", "failed", "saved"]
    assert statuses(studio, request(keys[2:])) == ["unchanged"]
    first, brighter = files_in(folder), CURVE | {"exposure": 1}
    assert statuses(studio, request(keys[2:], brighter)) == ["outdated"]
    assert files_in(folder) == first
    assert statuses(studio, request(keys[1:], brighter, overwrite=True)) == ["failed", "saved"]
    changed = [path.name for path, content in files_in(folder).items() if content != first[path]]
    assert changed == ["room_toned.jpg"]
    assert "room_toned.jpg" not in studio.listed()


def test_only_the_file_that_the_notice_named_is_replaced(start, folder, cli):
    def put_in_the_way(*options):
        target = folder / "room_toned.jpg"
        cli("map", folder / "mirror.hdr", "-o", target, "--operator", "curve", *options)

    put_in_the_way()
    studio = start(folder)
    key = studio.listed()["room.exr"]
    (named,) = studio.export(request([key], overwrite=True))["outcomes"]
    assert named["problem"] == "room_toned.jpg: made from another source, mirror.hdr"
    put_in_the_way("--overwrite", "--strip-metadata")
    asked = request([key], replace={key: named["version"]})
    (named,) = studio.export(asked)["outcomes"]
    assert named["problem"] == "room_toned.jpg: made from another source"
    assert statuses(studio, request([key], replace={key: named["version"]})) == ["saved"]


def test_a_cancelled_export_keeps_what_is_done_and_leaves_no_part(start, folder, held):
    studio = start(folder)
    asked = request(studio.listed().values())
    asked["edits"][1]["settings"]["operator"] = "unet"
    key = studio.call("POST", "exports", asked)
    eventually(lambda: held.running and studio.collect()["pending"][0][1]["done"] == 125)
    assert studio.collect()["pending"][0][1]["stage"] == "Exporting 2 of 2"
    studio.call("DELETE", f"exports/{key}")
    assert [each["name"] for each in studio.report(key)["outcomes"]] == ["mirror_toned.jpg"]
    assert {path.name for path in folder.iterdir()} == {
        "mirror.hdr",
        "mirror_toned.jpg",
        "room.exr",
    }


def test_queued_exports_run_in_order_and_a_waiting_one_can_be_cancelled(start, folder, held):
    studio = start(folder)
    mirror, room = studio.listed().values()
    asked = [request([mirror], {"operator": "unet"})]
    asked += [request([room], CURVE | {"exposure": n / 4}, overwrite=True) for n in range(1, 8)]
    keys = [studio.call("POST", "exports", each) for each in asked]
    assert [key for key, _ in studio.collect()["pending"]] == keys
    studio.call("DELETE", f"exports/{keys[-1]}")
    assert studio.report(keys[-1])["cancelled"]
    held.released.set()
    assert {studio.report(key)["outcomes"][0]["status"] for key in keys[:-1]} == {"saved"}
    assert Record.carried_by(folder / "room_toned.jpg").settings["exposure"] == 1.5


def test_a_report_is_given_once_and_to_another_tab_only_if_abandoned(start, folder, monkeypatch):
    studio = start(folder)
    key = studio.call("POST", "exports", request([studio.listed()["room.exr"]]))
    eventually(lambda: not studio.collect()["pending"])
    monkeypatch.setattr(exports, "ABANDONED_SECONDS", 1e9)
    assert studio.collect(abandoned=True)["reports"] == {}
    monkeypatch.setattr(exports, "ABANDONED_SECONDS", 0)
    assert list(studio.collect(abandoned=True)["reports"]) == [key]
    assert studio.collect(key) == {"pending": [], "reports": {}}


def test_replace_keeps_its_numbers_and_goes_on_without_a_picture_that_has_gone(start, folder):
    studio, named = start(folder), {"output": {"name": "elm_{number}"}}
    keys = list(studio.listed().values())
    studio.export(request(keys, **named))
    outdated = studio.export(request(keys, CURVE | {"exposure": 1}, **named))["outcomes"]
    (folder / "mirror.hdr").unlink()
    studio.listed()
    agreed = {each["picture"]: each["version"] for each in outdated}
    gone, saved = studio.export(request(keys, CURVE | {"exposure": 1}, replace=agreed, **named))[
        "outcomes"
    ]
    assert gone["problem"] == "mirror.hdr is no longer open"
    assert (saved["name"], saved["status"]) == ("elm_2.jpg", "saved")


@pytest.mark.parametrize("name", ["shot0_merged_toned.jpg", "room_hdr_toned.jpg"])
def test_the_command_with_replace_leaves_a_retouched_file_too(start, folder, room, cli, name):
    frames = save_bracket(folder, room[:60, :90])
    write(folder / "room.hdr", room[:60, :90])
    (folder / name).write_bytes(b"retouched")
    studio = start(folder)
    bracket = studio.merge(*(frame.name for frame in frames))
    asked = request([bracket if "merged" in name else studio.listed()["room.hdr"]], overwrite=True)
    before = files_in(folder)
    assert statuses(studio, asked) == ["failed"]
    done = cli(*shlex.split(studio.call("POST", "command", asked))[1:])
    assert (done.returncode, name in done.stderr, files_in(folder)) == (1, True, before)


def test_a_retouched_export_is_not_offered_as_a_picture(start, folder, room):
    studio = start(folder)
    studio.export(request(studio.listed().values()))
    write(folder / "room_toned.jpg", room.clip(0, 1))
    assert list(studio.listed()) == ["mirror.hdr", "room.exr"]


@pytest.mark.parametrize("edit", [{}, {"crop": "0,0,0.5,1"}])
def test_an_export_goes_to_a_named_folder_under_a_template(start, folder, cli, edit):
    studio = start(folder)
    output = {"name": "elm {number:02}", "size": "120x120"}
    asked = request(studio.listed().values(), output=output, destination="folder", shape="4:3")
    asked |= {"folder": "../client/elm.web"}
    asked["edits"][1]["settings"] |= edit
    names = check_the_command_writes_the_same(studio, asked, folder.parent, cli)
    assert names == ["client/elm.web/elm 01.jpg", "client/elm.web/elm 02.jpg"]
    shapes = [read(folder.parent / name).rgb.shape[:2] for name in names]
    assert shapes == [(90, 120), (120, 90) if edit else (90, 120)]


def test_dropped_files_of_one_name_go_to_a_named_folder(start, folder, tmp_path):
    studio = start()
    keys = [studio.upload("a.exr", path.read_bytes()) for path in folder.iterdir()]
    asked = request(keys, destination="folder", folder="client")
    assert "whole path" in studio.refusal("POST", "exports", asked)
    assert statuses(studio, asked | {"folder": str(tmp_path / "client")}) == ["saved"] * 2
    assert len(list((tmp_path / "client").iterdir())) == 2


@pytest.mark.parametrize("colour", ["ffffff", "transparent"])
def test_a_background_that_is_no_colour_is_refused_before_the_export(start, folder, colour):
    studio = start(folder)
    asked = request([studio.listed()["room.exr"]], output={"background": colour})
    assert "opaque colour" in studio.refusal("POST", "command", asked)


@given(st.lists(st.binary(max_size=12).filter(lambda word: b"\0" not in word), min_size=1))
def test_bash_reads_any_quoted_word_back(words):
    quoted = " ".join(posix_word(os.fsdecode(word)) for word in words)
    assert quoted.isprintable()
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {quoted}"])
    assert printed.split(b"\0")[:-1] == words


def test_powershell_quoting_doubles_every_kind_of_single_quote():
    assert powershell_word("--no-panorama") == "--no-panorama"
    assert powershell_word("it's \u2019$(x)") == "'it''s \u2019\u2019$(x)'"
