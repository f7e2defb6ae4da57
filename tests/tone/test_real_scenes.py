"""The quality targets, on the real test images."""

import cv2
import numpy as np
import pytest
from trials import measure_range

import tonewright
from tonewright.metrics.guards import luma
from tonewright.metrics.tmqi import tmqi


def map_folder(data, cli, folder, *options):
    """Each test scene's name, its light, and the JPEG that `map` wrote for it."""
    result = cli("map", data / "hdr/test", "-o", folder, *options)
    assert result.returncode == 0, result.stderr
    return {
        path.stem: (
            np.asarray(tonewright.read(path)),
            cv2.imread(str(folder / f"{path.stem}.jpg"), cv2.IMREAD_COLOR_RGB),
        )
        for path in sorted((data / "hdr/test").iterdir())
    }


@pytest.fixture(scope="module")
def mapped(data, cli, tmp_path_factory):
    return map_folder(data, cli, tmp_path_factory.mktemp("mapped"))


def test_the_default_keeps_above_its_floor_of_tmqi(mapped):
    assert np.mean([tmqi(*pair).tmqi for pair in mapped.values()]) >= 0.90


def test_the_average_key_keeps_above_its_floors_of_tmqi_and_fidelity(mapped):
    scores = [tmqi(rgb, tonewright.tonemap(rgb, metering="average")) for rgb, _ in mapped.values()]
    quality, fidelity, _ = np.mean(scores, axis=0)
    assert quality >= 0.93
    assert fidelity >= 0.88


def test_the_unet_reaches_its_target(data, cli, tmp_path):
    pairs = map_folder(data, cli, tmp_path, "--operator", "unet").values()
    assert np.mean([tmqi(*pair).tmqi for pair in pairs]) >= 0.915


def test_clipping_and_range(mapped):
    exposures = [measure_range(picture) for _, picture in mapped.values()]
    clipped, crushed, first_percentile, last_percentile = np.mean(exposures, axis=0)
    assert clipped <= 1
    assert crushed <= 2
    assert first_percentile <= 25
    assert last_percentile >= 225


def test_candlelight_keeps_a_dark_quiet_background(mapped):
    background = luma(mapped["StillLife"][1])[:80]
    assert background.mean() < 20
    assert (background - cv2.GaussianBlur(background, (0, 0), 4)).std() < 4


@pytest.mark.parametrize("name", ["StillLife", "Tree", "memorial"])
def test_size_does_not_matter_on_grainy_scenes(mapped, name):
    scene = mapped[name][0]
    repeated = tonewright.tonemap(scene.repeat(4, 0).repeat(4, 1), size=max(scene.shape))
    assert np.abs(luma(repeated) - luma(tonewright.tonemap(scene))).mean() < 2


@pytest.mark.parametrize(
    "name",
    ["acr_uhdr", "android_fountain_night", "android_night_highrise", "android_train_station_night"],
)
def test_a_lit_town_at_night_stays_dark_without_a_unit(data, name):
    light = 37 * np.asarray(tonewright.read(data / f"pairs/{name}.exr"))
    assert luma(tonewright.tonemap(light)).mean() < 80


@pytest.mark.parametrize("name", ["Balloons", "Landscape"])
def test_small_bright_clouds_are_not_taken_for_stars(data, name):
    light = np.asarray(tonewright.merge(sorted((data / "rated" / name).iterdir())))
    assert luma(tonewright.tonemap(light)).mean() > 100


@pytest.mark.parametrize("name", ["rooitou_park", "vestibule", "snowy_forest_path_01"])
def test_a_panorama_by_day_stays_bright(data, name):
    scene = tonewright.read(data / f"hdr/train/panoramas/{name}.exr")
    assert luma(tonewright.tonemap(np.asarray(scene), panorama=True)).mean() > 100


@pytest.mark.parametrize("metering", ["auto", "scene"])
def test_every_neon_tube_outshines_its_glow(data, metering):
    neon = tonewright.read(data / "renders/neon.exr")
    shown = luma(tonewright.tonemap(neon, metering=metering))[80:135].mean(axis=0)
    for tube in (62, 151, 240, 329, 418):
        glow = np.r_[shown[tube - 25 : tube - 7], shown[tube + 8 : tube + 25]]
        assert shown[tube - 1 : tube + 2].min() > glow.max() + 15


@pytest.mark.parametrize("side", [6, 12, 24])
def test_a_glint_over_a_city_does_not_end_its_night(data, side):
    night = np.array(tonewright.read(data / "pairs/android_night_highrise.exr"))
    plain, top, left = tonewright.tonemap(night), len(night) // 5, night.shape[1] // 3
    night[top : top + side, left : left + side] = 300 * np.percentile(night, 70)
    assert abs(np.median(luma(tonewright.tonemap(night)) - luma(plain))) < 3


@pytest.mark.parametrize("name", ["pairs/android_desert_palms.exr", "hdr/test/MtTamWest.exr"])
def test_faint_fireflies_on_land_and_sky_are_not_taken_for_stars(data, name):
    day = np.array(tonewright.read(data / name))
    plain = tonewright.tonemap(day)
    day[*np.random.default_rng(0).integers(day.shape[:2], size=(100, 2)).T] *= 10
    assert abs(np.median(luma(tonewright.tonemap(day)) - luma(plain))) < 3
