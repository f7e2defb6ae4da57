import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonewright import read, tonemap
from tonewright.errors import InputError
from tonewright.image.development import Development
from tonewright.image.rgb import luminance
from tonewright.image.rows import whole
from tonewright.image.scene import Scene, Sensor, StatedExposure
from tonewright.io.colorspace import primaries
from tonewright.tone import white_balance
from tonewright.tone.white_balance import WhiteBalancer, light_of, temperature_of

TO_XYZ = primaries.to_xyz(primaries.REC709)
ILLUMINANT_A = np.array([1.0985, 1, 0.35585])
WARM = np.float32([1.5, 1, 0.45])


def patches(seed=0):
    """Shaded, textured surfaces in daylight. Those of the first column are grey."""
    random = np.random.default_rng(seed)
    colours = random.uniform(0.05, 0.8, (6, 8, 3))
    colours[:, :2] = colours[:, :2, :1]
    surfaces = colours.repeat(16, axis=0).repeat(16, axis=1)
    surfaces[:, 32:] *= random.uniform(0.8, 1.2, (96, 96, 3))
    return (surfaces * random.uniform(0.6, 1, (96, 128, 1))).astype(np.float32)


def balanced(rgb, *settings, exposure=None):
    return white_balance.balanced(Scene(rgb, exposure=exposure), Development(*settings))


def delta_e(*pictures):
    first, second = (cv2.cvtColor(each / np.float32(255), cv2.COLOR_RGB2Lab) for each in pictures)
    return np.linalg.norm(first - second, axis=2).mean()


def test_the_default_is_as_shot():
    scene = Scene(patches() * WARM)
    assert white_balance.balanced(scene, Development()) is scene


def test_temperatures_of_the_standard_illuminants():
    assert temperature_of(ILLUMINANT_A) == pytest.approx((2856, 0), abs=0.01, rel=0.002)
    assert temperature_of(TO_XYZ.sum(axis=1)) == pytest.approx((6504, 0), abs=0.01, rel=0.002)


def test_temperature_and_tint_come_back():
    random = np.random.default_rng(0)
    for kelvin, tint in zip(
        1e6 / random.uniform(40, 550, 40), random.uniform(-1, 1, 40), strict=True
    ):
        assert temperature_of(light_of(kelvin, tint)) == pytest.approx((kelvin, tint), 0.005, 0.005)


def test_kelvin_is_a_bradford_adaptation():
    cones = primaries.BRADFORD @ TO_XYZ
    gains = primaries.BRADFORD @ ILLUMINANT_A / cones.sum(axis=1)
    tungsten = (patches() @ (np.linalg.inv(cones) @ np.diag(gains) @ cones).T).astype(np.float32)
    assert_allclose(balanced(tungsten, 2856).rgb, patches(), atol=0.005)


def test_kelvin_of_a_raw_file_is_the_lights_whatever_the_camera_chose():
    from_xyz = np.array([[0.63, -0.03, -0.1], [-0.79, 1.56, 0.24], [-0.17, 0.19, 0.7]])
    mixing = from_xyz @ TO_XYZ / (from_xyz @ TO_XYZ).sum(axis=1, keepdims=True)
    recorded = patches() @ mixing.T * (from_xyz @ ILLUMINANT_A)
    for as_shot in (3500, 7000):
        from_rgb = (from_xyz @ light_of(as_shot, 0))[:, None] * mixing
        rgb = (recorded @ np.linalg.inv(from_rgb).T).astype(np.float32)
        exposure = StatedExposure("camera", sensor=Sensor(from_rgb, from_xyz))
        kelvin, _ = WhiteBalancer(Scene(rgb, exposure=exposure)).temperature(Development())
        assert kelvin == pytest.approx(as_shot, rel=0.005)
        result = balanced(rgb, 2856, exposure=exposure).rgb
        assert_allclose(result / result.mean(), patches() / patches().mean(), atol=0.01)


def test_tint_goes_from_green_to_magenta_and_keeps_luminance():
    grey = np.full((4, 4, 3), 0.5, np.float32)
    green, magenta = (balanced(grey, "as-shot", tint).rgb for tint in (-0.3, 0.3))
    assert (green[0, 0].argmax(), magenta[0, 0].argmin()) == (1, 1)
    assert_allclose(luminance(np.vstack([green, magenta])), 0.5, rtol=0.03)


@pytest.mark.parametrize("spot", ["8,40", (8, 40), "0.06, 0.42"])
@pytest.mark.parametrize("cast", [WARM, (0.6, 1.3, 0.9), (2.5, 1, 0.02)])
def test_a_spot_becomes_grey_at_its_own_luminance(spot, cast):
    tinted = patches() * np.float32(cast)
    expected = luminance(tinted)[36:44, 4:12, None] * np.ones(3)
    assert_allclose(balanced(tinted, spot).rgb[36:44, 4:12], expected, rtol=1e-3)


def test_a_spot_is_placed_in_the_uncropped_picture():
    picture = tonemap(patches() * WARM, "curve", white_balance="8,40", crop="0,0.5,0.2,1")
    assert np.ptp(picture.astype(int), axis=2).mean() < 1.5


@pytest.mark.parametrize("seed", range(4))
def test_auto_finds_the_light_in_any_unit(seed):
    grey = balanced(patches(seed) * WARM * 100.0 ** (seed - 2), "auto").rgb[:, :32].mean((0, 1))
    assert grey.max() / grey.min() < 1.05


def test_auto_looks_at_the_room_and_not_at_its_paler_lamps():
    room = patches() * WARM
    room[:8] = luminance(room)[:8, :, None] * np.float32([1.2, 1, 0.7]) * 50
    grey = balanced(room, "auto").rgb[16:, :32].mean((0, 1))
    assert grey.max() / grey.min() < 1.05


def test_auto_on_a_bracket_is_the_temperature_that_it_reports():
    rgb, exposure = patches() * WARM, StatedExposure("camera")
    kelvin, tint = WhiteBalancer(Scene(rgb, exposure=exposure)).temperature(Development("auto"))
    auto, by_hand = (balanced(rgb, *each, exposure=exposure) for each in (["auto"], [kelvin, tint]))
    assert_allclose(auto.rgb, by_hand.rgb, atol=0.005)


def test_auto_brings_a_scene_and_its_warm_copy_together():
    scene = patches()
    assert delta_e(*(tonemap(each, white_balance="auto") for each in (scene, scene * WARM))) < 5


@pytest.mark.parametrize("name", ["Tree.exr", "MtTamWest.exr"])
def test_auto_does_the_same_for_real_daylight(data, name):
    scene = read(data / "hdr/test" / name).rgb[::4, ::4].astype(np.float32)
    assert delta_e(*(tonemap(each, white_balance="auto") for each in (scene, scene * WARM))) < 5


def test_a_real_chart_in_mixed_light_loses_its_cast(data):
    scene = read(data / "formats/raw/colorchart.dng")

    def cast_of_second_grey(setting):
        rgb = white_balance.balanced(scene, Development(setting)).rgb
        grey = rgb[960:990, 765:795].mean(axis=(0, 1))
        return grey.max() / grey.min()

    assert cast_of_second_grey("as-shot") > 3
    assert cast_of_second_grey("auto") < 1.4
    assert cast_of_second_grey("690,975") < 1.1


def test_clipped_white_stays_white_and_the_rendition_follows():
    picture = patches()
    picture[:8] = 1
    exposure = StatedExposure("finished", rendition=picture.astype(np.float16))
    scene = balanced(picture * 4, 3000, exposure=exposure)
    assert_allclose(scene.rgb[:8], 4, rtol=1e-5)
    assert_allclose(scene.rgb, scene.exposure.rendition * 4, atol=0.005)
    assert (scene.rgb[8:, :32, 2] > 2 * scene.rgb[8:, :32, 0]).all()


@pytest.mark.parametrize("setting", ["auto", "3200", "8,40"])
def test_a_stream_gives_the_same(setting):
    rgb = patches() * WARM
    stream = Scene(rgb).streamed()
    assert np.array_equal(
        whole(white_balance.balanced(stream, Development(setting)).rgb), balanced(rgb, setting).rgb
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("colour", [(0, 0, 0), (1, 0, 0), (-1, 1, 0.1), (3e38, 3e38, 1e38)])
@pytest.mark.parametrize("setting", [("auto", 0), (1800, 1), (25000, -1)])
def test_extremes_stay_finite(colour, setting):
    for shape in ((1, 1, 3), (20, 30, 3)):
        assert np.isfinite(balanced(np.full(shape, colour, np.float32), *setting).rgb).all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sunny", "unknown white balance"),
        ("1,2,3", "unknown white balance"),
        ("-1,5", "unknown white balance"),
        ("nan,5", "unknown white balance"),
        (500, "from 1800 to 25000 kelvin"),
        ("128,5", "outside the picture, which is 128x96"),
        ("5,5", "is black"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        balanced(np.zeros((96, 128, 3), np.float32), setting)


def test_equal_settings_have_one_spelling():
    assert Development(3200) == Development(" 3200K") == Development("3200.0")


@pytest.mark.parametrize("text", ["5,600", "5600K", "5,600 K", "5 600", "5.600k", "5600 k"])
def test_a_temperature_may_be_written_with_a_separator_and_its_unit(text):
    assert Development(text).kelvin == 5600


@pytest.mark.parametrize("spot", [(5, 600), "5,600.0", "5, 600"])
def test_a_spot_that_looks_like_a_temperature_can_still_be_given_and_stored(spot):
    assert Development(Development(spot).white_balance).spot == (5, 600)


def test_a_pair_that_is_no_possible_temperature_is_a_spot():
    assert [Development(text).spot for text in ("40,600", "640,480")] == [(40, 600), (640, 480)]
