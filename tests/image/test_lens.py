from dataclasses import replace

import cv2
import lensfunpy
import numpy as np
import pytest

import tonewright
from tonewright.image.development import Geometry
from tonewright.image.fringes import defringed, measure_fringes
from tonewright.image.lens import RawShot, profile_of
from tonewright.image.reframe import reframe, source_point
from tonewright.image.rows import Rows
from tonewright.image.scene import Scene, StreamedScene

KIT_LENS = RawShot("Canon", "Canon EOS 30D", "EF-S18-55mm f/3.5-5.6 IS", 18, 0, 4)
HEIGHT, WIDTH = 400, 600


def raw(rgb, shot=KIT_LENS):
    return Scene(rgb, metadata={"raw": shot})


def through_kit_lens(rgb, faults):
    """By Lensfun's own model of what the lens does."""
    database = lensfunpy.Database(load_common=False)
    camera = database.find_cameras(KIT_LENS.maker, KIT_LENS.camera)[0]
    lens = database.find_lenses(camera, None, KIT_LENS.lens)[0]
    modifier = lensfunpy.Modifier(lens, camera.crop_factor, *rgb.shape[1::-1])
    modifier.initialize(18, 4, scale=1, pixel_format=np.float32, flags=faults, reverse=True)
    if (places := modifier.apply_subpixel_geometry_distortion()) is None:
        modifier.apply_color_modification(rgb)
        return rgb
    return np.dstack([resampled(rgb[..., each], places[:, :, each]) for each in range(3)])


def resampled(plane, places):
    return cv2.remap(plane, places.astype("f4"), None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


def patches(channels, seed=0):
    tiles = np.random.default_rng(seed).uniform(0.1, 1, (40, 60, channels)).astype(np.float32)
    large = cv2.resize(tiles, (2 * WIDTH, 2 * HEIGHT), interpolation=cv2.INTER_NEAREST)
    return cv2.GaussianBlur(large, (0, 0), 1)


def enlarged(plane, scale):
    centre = (np.array(plane.shape[::-1]) - 1) / 2
    places = np.dstack(np.indices(plane.shape)[::-1])
    return resampled(plane, (places - centre) / scale + centre)


def bow(rgb):
    """How far a bright line strays from level, in pixels."""
    weights = rgb[:, 5:-5, 1]
    return np.ptp(np.arange(len(rgb)) @ weights / weights.sum(axis=0))


@pytest.mark.parametrize("turns", [0, 1])
def test_a_bowed_line_becomes_straight_in_either_orientation(turns):
    line = np.exp(-np.square(np.indices((HEIGHT, WIDTH, 3))[0] - 40) / 4).astype(np.float32)
    bowed = through_kit_lens(line, lensfunpy.ModifyFlags.DISTORTION)
    corrected = np.rot90(reframe(raw(np.rot90(bowed, turns).copy()), Geometry()).rgb, -turns)
    assert corrected.shape == line.shape
    assert bow(bowed) > 4
    assert bow(corrected) < 0.3


def test_dark_corners_become_as_bright_as_the_centre_and_alpha_stays():
    dimmed = through_kit_lens(np.ones((HEIGHT, WIDTH, 3), "f4"), lensfunpy.ModifyFlags.VIGNETTING)
    corrected = reframe(replace(raw(dimmed), alpha=np.ones((HEIGHT, WIDTH), "f4")), Geometry())
    assert dimmed.min() < 0.6
    assert np.allclose(corrected.rgb, 1, atol=0.01)
    assert (corrected.alpha == 1).all()


@pytest.mark.parametrize("focal", [18, 28, 55])
def test_the_corrected_picture_has_no_empty_border_and_wastes_no_room(focal):
    lens = profile_of(raw(np.empty((HEIGHT, WIDTH, 3)), replace(KIT_LENS, focal_length=focal)))
    x, y, _ = lens.locate(*np.mgrid[: WIDTH + 1 : 10, : HEIGHT + 1 : 10], (HEIGHT, WIDTH))
    assert abs(min(x.min(), y.min(), WIDTH - x.max(), HEIGHT - y.max())) < 0.1


def test_a_point_of_the_frame_is_found_in_the_picture_as_read():
    shares = np.dstack([*(np.mgrid[:HEIGHT, :WIDTH] + 0.5)[::-1], np.ones((HEIGHT, WIDTH))])
    scene, geometry = raw((shares / (WIDTH, HEIGHT, 1)).astype("f4")), Geometry("1:1", 5, 0.3)
    framed = reframe(scene, geometry).rgb
    point = source_point(scene, geometry, np.divide((20.5, 30.5), framed.shape[1::-1]))
    assert point == pytest.approx(framed[30, 20, :2] / framed[30, 20, 2], abs=5e-4)


def test_nothing_is_corrected_twice_or_unasked_or_in_another_kind_of_file():
    scene = raw(patches(3))
    once = reframe(defringed(scene), Geometry())
    assert not np.array_equal(once.rgb, scene.rgb)
    assert reframe(defringed(once), Geometry()) is once
    assert reframe(scene, Geometry(lens=False)) is scene
    assert reframe(defringed(Scene(scene.rgb)), Geometry()).rgb is scene.rgb


@pytest.mark.parametrize(
    ("shot", "is_known"),
    [
        (RawShot("SONY", "ILCE-7M3", "FE 16-35mm F4 ZA OSS", 16), True),
        (RawShot("NIKON CORPORATION", "NIKON Z 6", "NIKKOR Z 24-70mm f/4 S", 24), True),
        (RawShot("OLYMPUS CORPORATION", "E-M1MarkII", "OLYMPUS M.12-40mm F2.8", 12), True),
        (RawShot("Canon", "Canon PowerShot S40", "", 7.1), True),
        (replace(KIT_LENS, lens=""), False),
        (replace(KIT_LENS, lens="50mm", focal_length=50), False),
        (replace(KIT_LENS, lens="Home-made 18-55mm"), False),
        (replace(KIT_LENS, camera="Canon EOS 99X"), False),
        (replace(KIT_LENS, focal_length=0), False),
        (replace(KIT_LENS, focal_length=200), False),
    ],
)
def test_a_profile_is_used_only_if_the_tags_tell_the_lens_and_its_zoom(shot, is_known):
    assert (profile_of(raw(np.empty((2, 3, 3)), shot)) is not None) == is_known


def test_a_crop_mode_sees_only_the_middle_of_the_lens():
    shot = RawShot("SONY", "ILCE-7M3", "FE 16-35mm F4 ZA OSS", 16, 16, 4)
    full, part = (
        profile_of(raw(np.empty((2, 3, 3)), replace(shot, full_frame_focal_length=each))).gain
        for each in (16, 24)
    )
    assert part[900] == pytest.approx(full[600], rel=0.01)


def test_a_profile_removes_its_fringes():
    fringed = through_kit_lens(np.dstack([patches(1)] * 3), lensfunpy.ModifyFlags.TCA)
    assert np.ptp(defringed(raw(fringed)).rgb, axis=2).mean() < 0.3 * np.ptp(fringed, axis=2).mean()


@pytest.mark.parametrize(("red", "blue"), [(1.0015, 0.999), (0.9993, 1), (1, 1.002)])
def test_fringes_with_no_profile_are_measured_among_true_colours(red, blue):
    clean = patches(1)[..., None] * (1 + patches(3, seed=1))
    fringed = np.dstack(list(map(enlarged, cv2.split(clean), (red, 1, blue))))
    corrected = defringed(raw(fringed, RawShot())).rgb
    assert np.abs(corrected - clean).mean() < 0.3 * np.abs(fringed - clean).mean()
    stream = StreamedScene(
        Rows(clean.shape, clean.dtype, fringed.__getitem__), None, {"raw": RawShot()}
    )
    assert np.allclose(defringed(stream).rgb[333:340], corrected[333:340], atol=1e-4)


@pytest.mark.parametrize("kind", ["colours", "noise", "black", "tiny"])
def test_a_picture_without_fringes_keeps_its_pixels(kind):
    noise = np.random.default_rng(0).random((HEIGHT, WIDTH, 3), np.float32)
    rgb = {"colours": patches(3), "noise": noise, "black": noise * 0, "tiny": noise[:9, :9]}[kind]
    assert defringed(raw(rgb, RawShot())).rgb is rgb


def test_a_real_file_loses_its_fringes(data):
    scene = tonewright.read(data / "formats/raw/IMG_5952.CR2")
    basis = scene.exposure.sensor.from_rgb
    assert measure_fringes(scene.rgb, basis) is not None
    assert measure_fringes(defringed(scene).rgb, basis) is None


def test_a_raw_file_is_corrected_and_sharpened_unless_that_is_turned_off():
    rgb = patches(3)[:200, :300].copy()
    plain = tonewright.tonemap(rgb, "curve")
    assert np.array_equal(tonewright.tonemap(raw(rgb), "curve", lens=False, sharpen=0), plain)
    for one_off in ({"lens": False}, {"sharpen": 0}):
        assert not np.array_equal(tonewright.tonemap(raw(rgb), "curve", **one_off), plain)
