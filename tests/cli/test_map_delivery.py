"""Names, sizes, notices and places, as a client is to get them."""

import os
from datetime import datetime
from io import BytesIO

import cv2
import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base
from writing_samples import (
    COPYRIGHT,
    PICTURE_SUFFIXES,
    camera_exif,
    decoded,
    exiftool,
    image_for,
    picture,
    scene,
    xmp_packet,
)

from tonewright import FileError, InputError, Scene, tonemap, write
from tonewright.jobs.plan import plan
from tonewright.jobs.settings import Settings
from tonewright.options import shape_within

PLACES = xmp_packet(
    'xmlns:dji="http://www.dji.com/drone-dji/1.0/" xmlns:ps="http://ns.adobe.com/photoshop/1.0/" '
    'xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmp:Rating="4" ps:City="Secret" '
    'exif:GPSLatitude="33,30S" dji:GpsLongtitude="Secret" dji:AbsoluteAltitude="Secret"',
    '<ext:LocationShown><rdf:Bag><rdf:li ext:Sublocation="Secret"/></rdf:Bag></ext:LocationShown>',
)
GRAIN = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def shot(path, taken):
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.DateTimeOriginal: taken}
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture()).save(path, exif=tags)
    return path


def test_a_card_is_named_sized_and_signed_in_one_command(cli, tmp_path):
    shot(tmp_path / "card/DCIM/100CANON/IMG_9999.JPG", "2024:05:31 10:00:00")
    shot(tmp_path / "card/DCIM/101CANON/IMG_0001.JPG", "2024:06:01 09:00:00")
    options = ["--name=elm_{number:02}_{date}", "--size=40X24", "--copyright", COPYRIGHT]
    command = ["map", "card", "-r", "-o", "out", "--operator=CURVE", "--max-bytes=9kb", *options]
    assert cli(*command, cwd=tmp_path).returncode == 0
    outputs = sorted((tmp_path / "out").iterdir())
    assert [each.name for each in outputs] == ["elm_01_2024-05-31.jpg", "elm_02_2024-06-01.jpg"]
    assert decoded(outputs[0]).shape == (24, 32, 3)
    tags = exiftool(outputs[0])
    assert tags["IFD0:Copyright"] == tags["XMP-dc:Rights"] == COPYRIGHT
    assert "2 skipped" in cli(*command, cwd=tmp_path).stderr


def test_numbers_follow_the_time_of_shooting_and_undated_files_come_last(tmp_path):
    late = shot(tmp_path / "a.jpg", "2024:05:31 10:00:01")
    early = shot(tmp_path / "b.jpg", "2024:05:31 10:00:00")
    undated = [shot(tmp_path / name, "") for name in ("10.jpg", "9.jpg")]
    for each in undated:
        os.utime(each, (0, datetime(2020, 1, 2, 12).timestamp()))
    jobs = plan([*undated, late, early], "out", ".png", name="{number}-{name}-{date:%y}.png")
    names = [job.target.name for job in jobs]
    assert names == ["4-10-20.png", "3-9-20.png", "2-a-24.png", "1-b-24.png"]


def test_subfolders_are_kept_but_not_a_cameras_own(tmp_path):
    sources = [tmp_path / "day/DCIM/100CANON/a.cr2", tmp_path / "DCIM/100_FUJI/b.raf"]
    jobs = plan(sources, "out", ".jpg", roots=[tmp_path], name="{name}_web")
    assert [job.target.as_posix() for job in jobs] == ["out/day/a_web.jpg", "out/b_web.jpg"]


@pytest.mark.parametrize(
    "template",
    [
        *("../{name}", "/tmp/a", "a\\b", "C:a", "..", "", "{date:%D}", "{date:%n}", "a\0"),
        *("{name.__class__}", "{0}", "{}", "{name", "{number:999999999}", "{number:/>9}"),
    ],
)
def test_a_template_gives_only_a_plain_name(template):
    with pytest.raises(InputError, match="name"):
        Settings(name=template)


def test_a_template_never_gives_two_pictures_one_name(tmp_path):
    sources = [shot(tmp_path / name, "2024:05:31 10:00:00") for name in ("a.jpg", "b.jpg")]
    with pytest.raises(InputError, match="both"):
        plan(sources, "out", ".jpg", name="elm_{date}")


@given(*[st.integers(1, 9000)] * 4)
def test_a_shrunk_shape_fits_its_box_and_fills_one_side(height, width, box_width, box_height):
    rows, columns = shape_within((height, width), (box_width, box_height))
    assert rows <= min(height, box_height) and columns <= min(width, box_width)
    assert (rows, columns) == (height, width) or rows == box_height or columns == box_width


def test_the_library_takes_a_box(room):
    assert tonemap(room, "curve", size=(500, 20)).shape[0] == 20


@pytest.mark.parametrize(
    ("typed", "count"), [("2MB", 2_000_000), ("1,5 mb", 1_500_000), ("2KiB", 2048), ("900", 900)]
)
def test_file_sizes_as_people_type_them(typed, count):
    assert Settings(max_bytes=typed).max_bytes == count


@pytest.mark.parametrize(
    "options",
    [{"max_bytes": "1,500kB"}, {"max_bytes": 0}, {"size": "0x9"}, {"copyright": "a\x1b"}],
)
def test_unclear_values_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Settings(**options)


@pytest.mark.parametrize(("kind", "gain_map"), [("jpg", None), ("jpg", 2), ("webp", None)])
def test_a_file_gets_the_best_quality_that_fits(kind, gain_map):
    def encoded(**options):
        source = scene(96, 128)
        write(file := BytesIO(), GRAIN, format=kind, source=source, gain_map=gain_map, **options)
        return file.getvalue()

    assert encoded(max_bytes=len(encoded(quality=61)) - 1) == encoded(quality=60)
    assert encoded(max_bytes="1MB") == encoded()


def test_a_limit_that_cannot_be_met_writes_nothing(tmp_path):
    with pytest.raises(FileError, match="lowest quality"):
        write(tmp_path / "a.avif", GRAIN, max_bytes=100)
    with pytest.raises(InputError, match="JPEG, WebP or AVIF"):
        write(tmp_path / "a.png", GRAIN, max_bytes="1MB")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [*PICTURE_SUFFIXES, ".exr", ".dng"])
def test_stripping_the_location_keeps_the_rest(tmp_path, suffix):
    tags = camera_exif(ImageDescription="Secret, at 51.50722, -0.12750")
    source, found = scene(exif=tags, xmp=PLACES), {}
    for strip in (False, True):
        path = tmp_path / f"a{suffix}"
        write(path, image_for(suffix), source=source, strip_location=strip)
        found[strip] = path.read_bytes()
        assert any("latitude" in tag.lower() for tag in exiftool(path)) != strip
    assert b"Secret" in found[False] and b"Secret" not in found[True]
    assert b"Acme" in found[True] and b'Rating="4"' in found[True]


@pytest.mark.parametrize(
    ("caption", "is_kept"),
    [
        ("Near 51,123456; 1,654321", False),
        ("At 51 deg 7' 24.44 N, 1 deg 39' 15.56 W", False),
        ("At 51°7\u201924 N", False),
        ("At 51.123° N, 1.654° W", False),
        ("Sold for 1,250,000 in 2024; 2.5 baths, 21° inside", True),
    ],
)
def test_coordinates_in_a_caption_are_stripped_as_people_write_them(tmp_path, caption, is_kept):
    source = scene(xmp=xmp_packet(f'xmp:Label="{caption}"'))
    write(tmp_path / "a.jpg", picture(), source=source, strip_location=True)
    assert (caption.encode() in (tmp_path / "a.jpg").read_bytes()) == is_kept


@pytest.mark.parametrize("command", ["map", "merge"])
def test_a_delivery_inside_the_shoot_survives_retouching_and_culling(cli, tmp_path, command):
    for hour in (1, 2, 3):
        tags = Image.Exif()
        tags[IFD.Exif] = {Base.DateTimeOriginal: f"2024:05:31 0{hour}:00:00", Base.ExposureTime: 1}
        Image.fromarray(picture()).save(tmp_path / f"{hour}.jpg", exif=tags)
    words = [command, ".", "-r", "-o", "out", "--name=elm_{number}", "--operator=curve"]
    assert "earlier run" not in cli(*words, cwd=tmp_path).stderr
    shot(tmp_path / "out/elm_1.jpg", "2024:05:31 01:00:00")
    (tmp_path / "3.jpg").unlink()
    said = cli(*words, "--overwrite", cwd=tmp_path).stderr
    assert "0 written, 1 skipped, 1 failed" in said
    assert "left out 1 in the output folder" in said
    assert "elm_3.jpg: is from an earlier run" in said


def test_a_gain_map_shares_in_fitting_a_file_size(tmp_path):
    light = np.random.default_rng(0).lognormal(0, 2, (192, 256, 1)).astype(np.float32)
    source, path = Scene(light.repeat(3, axis=2)), tmp_path / "a.jpg"
    shown = tonemap(source, "curve")
    write(path, shown, source=source, gain_map="auto")
    limit = exiftool(path)["MPImage2:MPImageLength"]
    write(path, shown, source=source, gain_map="auto", max_bytes=limit)
    assert 0 < exiftool(path)["MPImage2:MPImageLength"] < path.stat().st_size <= limit


def test_a_copyright_is_written_even_when_all_else_is_stripped(tmp_path):
    source = scene(exif=camera_exif())
    write(tmp_path / "a.png", picture(), source=source, strip_metadata=True, copyright="A <&> B")
    tags = exiftool(tmp_path / "a.png")
    assert tags["IFD0:Copyright"] == tags["XMP-dc:Rights"] == "A <&> B"
    assert "IFD0:Make" not in tags


def test_options_take_any_letter_case_and_a_decimal_comma(cli, tmp_path):
    command = ["map", shot(tmp_path / "a.jpg", ""), "--gain-map"]
    typed = ["--gamut=P3", "--metering=Scene", "--device=CPU", "--exposure=-0,5", "--headroom=1,5"]
    assert cli(*command, *typed).returncode == 0
    plain = [each.lower().replace(",", ".") for each in typed]
    assert "already done" in cli(*command, *plain).stderr
    assert cli(*command, "--exposure=1,2,3").returncode == 2


def test_a_run_says_once_that_unmarked_exrs_were_metered(cli, tmp_path, room):
    for name in ("a.exr", "b.exr"):
        oiio.ImageBuf(np.array(room[::8, ::8])).write(str(tmp_path / name))
    said = cli("map", tmp_path, "--operator=curve", "--jobs=2").stderr
    assert said.count("--metering file") == 1
    chosen = cli("map", tmp_path / "a.exr", "--operator=curve", "--metering=scene", "--overwrite")
    assert (chosen.returncode, chosen.stderr) == (0, "")


def test_a_sequence_is_levelled_once_and_does_not_wobble(cli, tmp_path):
    """The second frame has no lines, so alone it would not be turned and trimmed."""
    posts = np.full((480, 640, 3), 0.5, np.float32)
    for left in range(-40, 640, 50):
        cv2.line(posts, (left, 0), (left + 34, 479), (0.05,) * 3, 9)
    write(tmp_path / "f1.exr", cv2.GaussianBlur(posts, (0, 0), 1))
    write(tmp_path / "f2.exr", np.full_like(posts, 0.5))
    options = ["--sequence", "--perspective=auto", "--operator=curve", "-o", "out"]
    assert cli("map", ".", *options, cwd=tmp_path).returncode == 0
    first, second = (decoded(tmp_path / "out" / name).shape for name in ("f1.jpg", "f2.jpg"))
    assert first == second != posts.shape


def test_a_folder_that_gives_nothing_says_why(cli, tmp_path):
    shot(tmp_path / "DCIM/100CANON/a.jpg", "")
    (tmp_path / "layers.psd").touch()
    left_out, empty = cli("map", tmp_path).stderr.splitlines()
    assert "unsupported" in left_out and "layers.psd" in left_out
    assert empty.endswith("-r searches its subfolders")
