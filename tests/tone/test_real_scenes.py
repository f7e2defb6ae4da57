"""The quality targets, on the real test images."""

import cv2
import numpy as np
import pytest

import tonewright
from tonewright.image.rgb import srgb_to_linear
from tonewright.metrics.guards import luma, measure_exposure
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


def test_the_default_keeps_above_its_floors_of_tmqi_and_fidelity(mapped):
    quality, fidelity, _ = np.mean([tmqi(*pair) for pair in mapped.values()], axis=0)
    assert quality >= 0.93
    assert fidelity >= 0.88


def test_the_unet_reaches_its_target(data, cli, tmp_path):
    pairs = map_folder(data, cli, tmp_path, "--operator", "unet").values()
    assert np.mean([tmqi(*pair).tmqi for pair in pairs]) >= 0.90


def test_clipping_and_range(mapped):
    exposures = [measure_exposure(picture) for _, picture in mapped.values()]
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


def test_ordinary_photographs_are_left_nearly_alone(data):
    errors = []
    for path in sorted((data / "ldr/reference").iterdir()):
        photograph = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        picture = tonewright.tonemap(srgb_to_linear(photograph / np.float32(255)))
        errors.append(np.abs(luma(picture) - luma(photograph)).mean())
    assert np.median(errors) <= 12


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
def test_a_panorama_by_day_that_training_sets_aside_stays_bright(data, name):
    scene = tonewright.read(data / f"hdr/train/panoramas/{name}.exr")
    assert luma(tonewright.tonemap(np.asarray(scene), panorama=True)).mean() > 100
