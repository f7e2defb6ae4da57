"""No file is replaced that holds anyone's work, and none counts as done that is not."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

import tonewright
from tonewright import FileError, Scene
from tonewright.io.atomic import Overtaken, atomic_path, remove_leftovers
from tonewright.io.write.record import Record, inspect_image
from tonewright.jobs.notices import noticing
from tonewright.jobs.replacement import Outdated, Replacement

PICTURES = [".jpg", ".png", ".tif", ".webp", ".avif"]
SEALED = [*PICTURES, ".exr", ".hdr", ".dng"]
FIRST, SECOND = Record("source", {"exposure": 0}), Record("source", {"exposure": 1})
OTHER_SOURCE = Record("other", {})


def grain(seed=0):
    return np.random.default_rng(seed).integers(0, 256, (96, 128, 3), np.uint8)


def put(target, record, *, overwrite=True, named=False, seed=0, **options):
    claim = Replacement([], overwrite=overwrite).claim(target, record, named=named)
    pixels = grain(seed) if target.suffix in PICTURES else grain(seed).astype(np.float32)
    return claim is not None and claim.write(pixels, **options)


def exiftool(path, *options):
    if shutil.which("exiftool") is None:
        pytest.skip("needs exiftool")
    command = ["exiftool", "-overwrite_original", *options, path]
    return subprocess.run(command, capture_output=True, check=True).stdout


def tags_of(path):
    return json.loads(exiftool(path, "-json", "-n", "-a", "-G1"))[0]


def photograph(artist="Ann", rating=2, latitude=33):
    tags = Image.Exif()
    tags.update({0x013B: artist, 0x010F: f"{artist}'s camera"})
    tags[0x8825] = {1: "S", 2: (latitude, 30, 0)}
    packet = (
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/" '
        f'xmp:Rating="{rating}"><dc:title><rdf:Alt><rdf:li xml:lang="x-default">By {artist}'
        "</rdf:li></rdf:Alt></dc:title></rdf:Description></rdf:RDF>"
    )
    metadata = {"exif": tags.tobytes(), "xmp": packet.encode()}
    return Scene(np.ones((96, 128, 3), np.float32), None, metadata)


def retouch(path):
    """As an editor that keeps every tag would."""
    with Image.open(path) as image:
        image.putpixel((5, 5), (0, 0, 0))
        packet, text = image.info["xmp"], PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", packet.decode())
        image.save(path, exif=image.getexif(), xmp=packet, pnginfo=text, lossless=True)


@pytest.mark.parametrize("suffix", SEALED)
def test_an_untouched_output_is_done_and_can_be_replaced(tmp_path, suffix):
    target = tmp_path / f"a{suffix}"
    assert put(target, FIRST)
    assert not put(target, FIRST)
    with pytest.raises(Outdated) as refusal:
        put(target, SECOND, overwrite=False)
    assert refusal.value.record == FIRST
    assert put(target, SECOND)
    assert Record.of_output(target) == SECOND
    assert tonewright.read(target).rgb.shape == (96, 128, 3)
    assert list(tmp_path.iterdir()) == [target]


def test_sealing_leaves_a_pngs_checksums_right(tmp_path):
    put(target := tmp_path / "a.png", FIRST)
    with Image.open(target) as image:
        image.verify()


@pytest.mark.parametrize("suffix", PICTURES)
@pytest.mark.parametrize("record", [FIRST, SECOND])
def test_a_retouched_output_is_a_strangers_file(tmp_path, suffix, record):
    put(target := tmp_path / f"a{suffix}", FIRST)
    retouch(target)
    retouched = target.read_bytes()
    assert Record.carried_by(target) == FIRST
    with pytest.raises(FileError, match="edited"):
        put(target, record)
    assert target.read_bytes() == retouched
    with noticing((said := []).append):
        assert put(target, record, named=True)
    assert (copy := tmp_path / "replaced" / target.name).read_bytes() == retouched
    assert str(copy) in said[0]


def test_turning_by_the_tag_and_adding_a_page_are_edits(tmp_path):
    put(paged := tmp_path / "a.tif", FIRST)
    tifffile.imwrite(paged, grain(1), append=True)
    put(turned := tmp_path / "a.jpg", FIRST)
    exiftool(turned, "-Orientation#=6")
    assert inspect_image(paged).condition == inspect_image(turned).condition == "changed"


@pytest.mark.parametrize("suffix", SEALED)
def test_an_output_with_a_block_zeroed_is_made_again_only_if_named(tmp_path, suffix):
    put(target := tmp_path / f"a{suffix}", FIRST)
    whole = target.read_bytes()
    middle = len(whole) // 2
    target.write_bytes(whole[:middle] + bytes(4096) + whole[middle + 4096 :])
    with pytest.raises(FileError, match="damaged"):
        put(target, FIRST)
    assert put(target, FIRST, named=True)
    assert target.read_bytes() == whole


@pytest.mark.parametrize("suffix", SEALED)
def test_an_output_cut_short_is_never_done(tmp_path, suffix):
    put(target := tmp_path / f"a{suffix}", FIRST)
    whole = target.read_bytes()
    for length in (0, 1, 11, 40, 900, len(whole) // 2, len(whole) - 1):
        target.write_bytes(whole[:length])
        with pytest.raises(FileError):
            put(target, FIRST, overwrite=False)


@pytest.mark.parametrize("suffix", SEALED)
def test_any_damage_is_inspected_without_an_error(tmp_path, suffix):
    claim = Replacement([], overwrite=False).claim(tmp_path / f"a{suffix}", FIRST, named=False)
    claim.write(np.zeros((8, 8, 3), np.float32), source=photograph())
    whole, rng = np.fromfile(claim.target, np.uint8), np.random.default_rng(3)
    found = set()
    for _ in range(150):
        changed = whole.copy()
        changed[rng.integers(len(whole), size=4)] = rng.choice([0, 7, 128, 255], 4)
        changed.tofile(claim.target)
        found.add((output := inspect_image(claim.target)) and output.condition)
    assert {None, "changed"} <= found


def test_an_output_of_another_renderer_is_not_done(tmp_path):
    put(target := tmp_path / "a.jpg", replace(FIRST, renderer=FIRST.renderer - 1))
    with pytest.raises(Outdated, match="another version"):
        put(target, FIRST, overwrite=False)
    assert put(target, FIRST)


def test_a_read_only_output_stays_even_when_named(tmp_path):
    put(target := tmp_path / "a.jpg", FIRST)
    target.chmod(0o444)
    assert not put(target, FIRST)
    with pytest.raises(FileError, match="read-only"):
        put(target, SECOND, named=True)
    with pytest.raises(FileError, match="read-only"):
        tonewright.write(target, grain())
    assert Record.of_output(target) == FIRST


@pytest.mark.parametrize("suffix", PICTURES)
def test_the_users_tags_pass_only_to_a_picture_of_the_same_source(tmp_path, suffix):
    put(target := tmp_path / f"a{suffix}", FIRST, source=photograph())
    added = ["-XMP:Rating=5", "-XMP:Subject=sea", "-EXIF:Copyright=Me", "-EXIF:UserComment=Hi"]
    exiftool(target, *added)
    assert not put(target, FIRST)
    assert put(target, SECOND, source=photograph())
    expected = {
        "XMP-xmp:Rating": 5,
        "XMP-dc:Subject": "sea",
        "IFD0:Copyright": "Me",
        "ExifIFD:UserComment": "Hi",
    }
    assert tags_of(target).items() >= expected.items()
    assert inspect_image(target).condition == "intact"

    assert put(target, OTHER_SOURCE, source=photograph("Bob", 1, 44))
    tags = tags_of(target)
    assert not tags.items() & expected.items()
    assert (tags["XMP-dc:Title"], tags["GPS:GPSLatitude"]) == ("By Bob", 44.5)
    assert tags_of(tmp_path / "replaced" / target.name).items() >= expected.items()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_iptc_comments_and_removals_carry_over(tmp_path, suffix):
    put(target := tmp_path / f"a{suffix}", FIRST, source=photograph())
    exiftool(target, "-IPTC:Keywords=harbour", "-Comment=Print this", "-GPS:all=")
    before = tags_of(target)
    assert put(target, SECOND, source=photograph())
    after = tags_of(target)
    assert after["IPTC:Keywords"] == "harbour"
    assert ("Print this" in after.values()) == ("Print this" in before.values())
    assert not [tag for tag in after if "GPS" in tag]


def test_a_gain_map_outlives_tagging_and_is_not_carried_over(tmp_path):
    put(target := tmp_path / "a.jpg", FIRST, source=photograph(), gain_map=2)
    exiftool(target, f"-XMP:Description={'long ' * 14000}")
    assert put(target, SECOND, source=photograph())
    tags = tags_of(target)
    assert len(tags["XMP-dc:Description"]) > 69_000
    assert not [tag for tag in tags if "hdrgm" in tag or "MPF" in tag or "Container" in tag]


def test_stripping_neither_loses_added_tags_nor_leaks_them(tmp_path):
    stripped = Record("source", {"strip_metadata": True})
    put(target := tmp_path / "a.jpg", FIRST, source=photograph())
    assert put(target, stripped, source=photograph(), strip_metadata=True)
    put(target, FIRST, source=photograph())
    exiftool(target, "-GPSAltitude=8848")
    with pytest.raises(FileError, match="--strip-metadata"):
        put(target, stripped, source=photograph(), strip_metadata=True)
    assert put(target, stripped, named=True, source=photograph(), strip_metadata=True)
    assert not [tag for tag in tags_of(target) if "GPS" in tag]


def test_a_file_managers_tags_carry_over(tmp_path):
    put(target := tmp_path / "a.jpg", FIRST)
    try:
        os.setxattr(target, "user.xdg.tags", b"holiday")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    put(target, SECOND)
    assert os.getxattr(target, "user.xdg.tags") == b"holiday"
    put(target, OTHER_SOURCE)
    assert "user.xdg.tags" not in os.listxattr(target)


def test_stripping_the_location_keeps_a_rating_and_does_not_lose_a_geotag(tmp_path):
    stripped = Record("source", {"strip_location": True})
    put(target := tmp_path / "a.jpg", FIRST, source=photograph())
    exiftool(target, "-XMP:Rating=5")
    assert put(target, stripped, source=photograph(), strip_location=True)
    assert tags_of(target)["XMP-xmp:Rating"] == 5
    assert not [tag for tag in tags_of(target) if "GPS" in tag]
    put(target, FIRST, source=photograph())
    exiftool(target, "-IPTC:City=Leeds")
    with pytest.raises(FileError, match="--strip-location"):
        put(target, stripped, source=photograph(), strip_location=True)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_position_in_an_added_comment_does_not_pass_to_a_stripped_file(tmp_path, suffix):
    put(target := tmp_path / f"a{suffix}", FIRST)
    exiftool(target, "-Comment=51.123456,-1.654321")
    stripped = Record("source", {"strip_location": True})
    with pytest.raises(FileError, match="--strip-location"):
        put(target, stripped, strip_location=True)
    assert put(target, stripped, named=True, strip_location=True)
    assert b"51.1234" not in target.read_bytes()


@pytest.mark.parametrize("has_digest", [True, False])
def test_a_record_in_the_software_tag_is_known_and_trusted_by_its_digest(tmp_path, has_digest):
    """As earlier releases wrote it. The digest is of all but the metadata segments."""
    Image.fromarray(grain()).save(target := tmp_path / "a.jpg")
    picture = b"\xff\xd8" + target.read_bytes()[20:]
    entries = {"source_sha256": "source", "settings": {}, "source_name": "a"}
    if has_digest:
        entries["picture"] = f"{len(picture):012x}{hashlib.sha256(picture).hexdigest()[:32]}"
    tags = Image.Exif()
    tags[0x0131] = "Tonewright " + json.dumps(entries)
    Image.fromarray(grain()).save(target, exif=tags)
    assert Record.carried_by(target).source_name == "a"
    if not has_digest:
        with pytest.raises(FileError, match="name it with -o"):
            put(target, FIRST)
    assert put(target, FIRST, named=not has_digest)
    assert (tmp_path / "replaced").exists() != has_digest


def test_every_replaced_file_of_a_stranger_is_kept(tmp_path):
    for text in ("first", "second"):
        (target := tmp_path / "a.jpg").write_text(text)
        assert put(target, FIRST, named=True)
    kept = {path.name: path.read_text() for path in (tmp_path / "replaced").iterdir()}
    assert kept == {"a.jpg": "first", "a_2.jpg": "second"}


def test_inputs_are_told_from_outputs_where_every_file_id_is_0(tmp_path, monkeypatch):
    put(source := tmp_path / "in.jpg", OTHER_SOURCE)
    put(target := tmp_path / "a.jpg", FIRST)

    def stat(path, **options):
        found = os.stat(path, **options)  # noqa: PTH116
        return os.stat_result((found.st_mode, 0, *found[2:]))

    monkeypatch.setattr(Path, "stat", stat)
    rules = Replacement([source], overwrite=True)
    assert rules.claim(target, SECOND, named=False)
    with pytest.raises(FileError, match="is an input"):
        rules.claim(tmp_path / ".." / tmp_path.name / "in.jpg", SECOND, named=True)


@pytest.mark.parametrize(("refusals", "succeeds"), [(3, True), (99, False)])
def test_a_file_that_a_windows_viewer_holds_is_waited_for(
    tmp_path, monkeypatch, refusals, succeeds
):
    put(target := tmp_path / "a.jpg", FIRST)
    held, pauses = PermissionError(13, "in use"), []
    held.winerror = 32

    def rename(partial, path):
        if len(pauses) < refusals:
            raise held
        os.replace(partial, path)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", rename)
    monkeypatch.setattr("time.sleep", pauses.append)
    with nullcontext() if succeeds else pytest.raises(FileError, match="in use"):
        put(target, SECOND)
    assert Record.of_output(target) == (SECOND if succeeds else FIRST)
    assert list(tmp_path.iterdir()) == [target] and sum(pauses) < 5


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_appears_during_rendering_stays(tmp_path, monkeypatch, links):
    def refused(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", refused)
    claim = Replacement([], overwrite=True).claim(tmp_path / "a.jpg", FIRST, named=True)
    claim.target.write_text("mine")
    with pytest.raises(Overtaken, match="appeared"):
        claim.write(grain())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert put(tmp_path / "b.jpg", FIRST)


@pytest.mark.parametrize("existing", [False, True])
def test_of_two_runs_only_one_succeeds_unless_they_agree(tmp_path, existing):
    target = tmp_path / "a.jpg"
    if existing:
        put(target, OTHER_SOURCE)
    rules = Replacement([], overwrite=True)
    winner, twin, rival = (rules.claim(target, each, named=True) for each in (FIRST, FIRST, SECOND))
    assert winner.write(grain())
    assert not twin.write(grain())
    with pytest.raises(Overtaken):
        rival.write(grain(1))
    assert Record.of_output(target) == FIRST


@pytest.mark.skipif(sys.platform == "win32", reason="Windows guards only an open file")
def test_a_live_part_file_is_no_leftover(tmp_path):
    with atomic_path(target := tmp_path / "a.txt") as partial:
        partial.write_text("under way")
        remove_leftovers([target])
    assert target.read_text() == "under way"


def test_the_command_spares_a_retouched_picture_and_does_not_map_it(cli, tmp_path, room):
    tonewright.write(tmp_path / "a.exr", room[::4, ::4])
    assert cli("map", tmp_path, "--format=tif").returncode == 0
    retouch(target := tmp_path / "a_toned.tif")
    result = cli("map", tmp_path, "--format=tif", "--exposure=1", "--overwrite")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert not cv2.imread(str(target))[5, 5].any()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("loses_record", [False, True])
def test_a_second_map_of_every_file_maps_no_output(cli, tmp_path, room, loses_record):
    tonewright.write(tmp_path / "a.exr", room[::4, ::4])
    options = ["--strip-metadata", "--operator=curve"]
    assert cli("map", *tmp_path.iterdir(), *options).returncode == 0
    if loses_record:
        Image.fromarray(grain()).save(tmp_path / "a_toned.jpg")
    assert "left out 1" in cli("map", *tmp_path.iterdir(), *options).stderr
    cli("map", tmp_path, *options)
    assert {path.name for path in tmp_path.iterdir()} == {"a.exr", "a_toned.jpg"}
