"""A photograph teaches the same however it was saved, and other files teach nothing."""

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import tonewright
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear
from tonewright.jobs.learn import material
from tonewright.jobs.learn.fit import measure
from tonewright.jobs.learn.material import read_photographs, read_scenes
from tonewright.progress import listening
from tonewright.tone.framing import inside_border


@pytest.fixture(scope="module")
def picture(renditions):
    """By the operator without weights, so that new ones leave these tests' input as it is."""
    shown = tonewright.tonemap(renditions[0].scene, "curve", dtype=np.float32)
    return cv2.resize(shown, (600, 500))


def codes(picture):
    return np.rint(255 * picture).astype(np.uint8)


def only_traits(folder):
    found = read_photographs(folder)
    assert not found.problems
    (traits,) = found.items
    return traits


def assert_alike(traits, picture, levels=2):
    expected = measure(picture)
    assert np.abs(traits.tones - expected.tones).max() < levels / 255
    assert traits.texture == pytest.approx(expected.texture, rel=0.07)
    assert traits.colour == pytest.approx(expected.colour, rel=0.07, abs=1e-4)


@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a.tif", "a.webp", "2024/été/a.jpeg"])
def test_the_format_does_not_matter(picture, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    tonewright.write(tmp_path / name, picture)
    assert_alike(only_traits(tmp_path), picture)


def test_heic(picture, tmp_path):
    pillow_heif.from_pillow(Image.fromarray(codes(picture))).save(tmp_path / "a.heic", quality=80)
    assert_alike(only_traits(tmp_path), picture, levels=3)


def test_a_wide_gamut_photograph_is_converted(picture, tmp_path):
    to_display_p3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
    light = srgb_to_linear(picture) @ to_display_p3.T
    tags = PngInfo()
    tags.add(b"cICP", bytes([12, 13, 0, 1]))
    Image.fromarray(codes(linear_to_srgb(light))).save(tmp_path / "a.png", pnginfo=tags)
    assert only_traits(tmp_path).colour == pytest.approx(measure(picture).colour, rel=0.02)


def test_a_gain_map_is_left_out(room, tmp_path):
    picture = tonewright.tonemap(room, dtype=np.float32)
    tonewright.write(tmp_path / "a.jpg", picture, source=tonewright.Scene(room), gain_map=3)
    assert np.asarray(tonewright.read(tmp_path / "a.jpg")).max() > 2
    assert_alike(only_traits(tmp_path), picture)


def test_a_greyscale_file_has_no_colour(picture, tmp_path):
    Image.fromarray(codes(picture[..., 1])).save(tmp_path / "a.jpg", quality=95)
    assert_alike(only_traits(tmp_path), picture[..., [1, 1, 1]])


def test_size_does_not_matter(picture, tmp_path):
    tonewright.write(tmp_path / "a.jpg", codes(picture).repeat(5, 0).repeat(5, 1))
    assert_alike(only_traits(tmp_path), picture)


def test_empty_pixels_do_not_count(picture, tmp_path):
    opaque = np.dstack([picture, np.ones(picture.shape[:2], np.float32)])
    tonewright.write(tmp_path / "a.png", np.pad(opaque, [(0, 0), (0, 300), (0, 0)]))
    assert np.abs(only_traits(tmp_path).tones - measure(picture).tones).max() < 3 / 255


@pytest.mark.parametrize(
    ("level", "rows", "columns"),
    [
        (1, (30, 30), (30, 30)),
        (0, (90, 90), (0, 0)),
        (1, (20, 20), (1300, 1300)),
        (0.9, (9, 99), (9, 9)),
    ],
)
def test_borders_do_not_count(picture, tmp_path, level, rows, columns):
    framed = np.pad(picture, [rows, columns, (0, 0)], constant_values=level)
    tonewright.write(tmp_path / "a.jpg", framed, quality=80)
    assert_alike(only_traits(tmp_path), picture, levels=5)


def test_a_backdrop_or_a_white_sky_is_no_border(picture):
    rows, columns = np.ogrid[:500, :600]
    on_white = np.where(np.hypot(rows - 250, columns - 300)[..., None] < 200, picture, 1)
    under_sky = np.where(rows[..., None] > 150, picture, 1)
    assert inside_border(on_white) == inside_border(under_sky) == (slice(None), slice(None))


def test_only_finished_pictures_are_photographs(picture, room, tmp_path):
    tonewright.write(tmp_path / "a.jpg", picture)
    for name in ("a.xmp", "a.jpg.pp3", "._a.jpg", "a.mov", "a.NEF"):
        (tmp_path / name).write_text("beside the photograph")
    tonewright.write(tmp_path / "a.exr", room)
    cv2.imwrite(str(tmp_path / "float.tif"), room * 50)
    tonewright.write(tmp_path / "icon.png", picture[:16, :16])
    tonewright.write(tmp_path / "lens cap.jpg", picture * 0)
    found = read_photographs(tmp_path)
    assert (len(found.items), found.problems, found.unsuitable) == (1, [], 5)


def test_a_large_folder_is_sampled_throughout_with_progress(picture, tmp_path, monkeypatch):
    monkeypatch.setattr(material, "MOST_PHOTOGRAPHS", 8)
    for number in range(200):
        cv2.imwrite(
            str(tmp_path / f"{number:03}.jpg"), codes(picture[::9, ::9] / (1 + number // 100))
        )
    reports = []
    with listening(lambda _, done, total: reports.append((done, total))):
        found = read_photographs(tmp_path)
    assert reports == [(done, 8) for done in range(8)]
    assert found.unopened == 192
    assert {bool(each.tones[-1] > 0.5) for each in found.items} == {True, False}


def test_large_files_end_the_reading_early_but_not_under_twenty(photo_folder, picture, monkeypatch):
    tonewright.write(photo_folder / "another.jpg", picture)
    monkeypatch.setattr(material, "PIXEL_BUDGET", 1)
    found = read_photographs(photo_folder)
    assert (len(found.items), found.unopened) == (20, 1)


def test_hdr_images_are_told_from_the_pictures_beside_them(room, picture, tmp_path):
    tonewright.write(tmp_path / "a.exr", room / 1e4)
    tonewright.write(tmp_path / "a.jpg", picture)
    found = read_scenes(tmp_path)
    assert (len(found.items), found.unsuitable) == (1, 1)


def test_the_floor_of_a_panorama_is_left_out(tmp_path):
    light = np.ones((200, 400, 3), np.float32)
    light[160:] = 100
    tonewright.write(tmp_path / "a.exr", tonewright.Scene(light, panorama=True))
    (scene,) = read_scenes(tmp_path).items
    assert scene.rgb.max() < 1.01
