import numpy as np
import pytest
from bracket_camera import errors, frame, save, save_dng, scene, shoot
from hypothesis import given, settings
from hypothesis import strategies as st

from tonewright.brackets.alignment import STILL, view_of
from tonewright.brackets.frame import Frame, black_level
from tonewright.brackets.merge import merge
from tonewright.brackets.stack import merge_frames
from tonewright.errors import InputError
from tonewright.image.rgb import srgb_to_linear
from tonewright.image.scene import Scene
from tonewright.io.read.reader import read
from tonewright.io.write.writer import write

TRUTH, SMALL = scene(), scene(height=90, width=120)
EXPOSURES = [1 / 16, 1 / 4, 1, 4, 16]


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize("response", ["srgb", "gamma", "contrasty"])
def test_jpeg_frames_give_the_radiance_back(tmp_path, response, exif):
    paths = [
        save(
            tmp_path / f"{index}.jpg",
            shoot(TRUTH, exposure, response),
            **({"ExposureTime": exposure / 64} if exif else {}),
        )
        for index, exposure in enumerate(EXPOSURES)
    ]
    assert np.median(errors(merge(paths), TRUTH)) < 0.03


def test_time_aperture_and_iso_all_count(tmp_path):
    dials = [(1 / 4, 1 / 50, 8.0, 100), (1, 1 / 50, 4.0, 100), (4, 1 / 100, 4.0, 800)]
    paths = [
        save(
            tmp_path / f"{exposure}.tif",
            shoot(TRUTH, exposure, "contrasty"),
            ExposureTime=seconds,
            FNumber=f_number,
            ISOSpeedRatings=iso,
        )
        for exposure, seconds, f_number, iso in dials
    ]
    assert np.median(errors(merge(paths), TRUTH)) < 0.015


@pytest.mark.parametrize("response", ["srgb", "linear"])
def test_sixteen_bit_tiffs(tmp_path, response):
    paths = [tmp_path / f"{exposure}.tif" for exposure in EXPOSURES]
    for path, exposure in zip(paths, EXPOSURES, strict=True):
        tagged = save(tmp_path / "tags.jpg", shoot(TRUTH[:8], 1), ExposureTime=exposure / 64)
        source = Scene(TRUTH, metadata=read(tagged).metadata)
        write(path, shoot(TRUTH, exposure, response, depth=16), source=source)
    assert np.median(errors(merge(paths), TRUTH)) < 0.015


@pytest.mark.parametrize("saturation", [1.0, 0.8])
def test_raw_frames_with_rounded_times_and_drifting_balance(tmp_path, saturation):
    shots = [(1 / 8, 1 / 500, (1.8, 1.6)), (1, 1 / 60, (2.0, 1.5)), (8, 1 / 8, (2.2, 1.4))]
    paths = [
        save_dng(tmp_path / f"{exposure}.dng", TRUTH, exposure, seconds, saturation, balance)
        for exposure, seconds, balance in shots
    ]
    ratio = merge(paths).rgb / TRUTH
    by_brightness = [np.median(part, axis=(0, 1)) for part in np.split(ratio, 8, axis=1)]
    np.testing.assert_allclose(by_brightness, np.median(ratio), rtol=0.015)


@pytest.mark.parametrize("recorded", [[1, 1, 1], [4, 1, 1 / 4], [1 / 4, None, 4]])
def test_exif_that_the_pixels_belie_is_ignored(recorded):
    frames = [frame(shoot(TRUTH, e), said) for e, said in zip([1 / 4, 1, 4], recorded, strict=True)]
    assert np.median(errors(merge_frames(frames)[0], TRUTH)) < 0.015


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(1, 3), st.sampled_from(["srgb", "gamma", "contrasty"]))
def test_any_scene_and_spacing(seed, stops, response):
    truth = scene(seed, 90, 120, stops=7)
    frames = [frame(shoot(truth, e, response), e) for e in (2**-stops, 1, 2**stops)]
    assert np.median(errors(merge_frames(frames)[0], truth)) < 0.03


def test_highlights_keep_their_hue_and_burnt_ones_are_white():
    truth = TRUTH.copy()
    truth[20:60, 20:60], truth[100:140, 20:60] = (3, 1.2, 0.3), (90, 70, 50)
    radiance = merge_frames([frame(shoot(truth, e, "contrasty"), e) for e in (1 / 4, 1, 4)])[0]
    amber, burnt = (radiance[rows, 25:55].mean((0, 1)) for rows in (np.s_[25:55], np.s_[105:135]))
    np.testing.assert_allclose(amber / amber[0], (1, 0.4, 0.1), rtol=0.04)
    np.testing.assert_allclose(burnt, radiance[120, 40].max(), rtol=0.001)
    assert burnt[0] > amber[0]


def test_frames_that_clip_under_white():
    frames = [frame(shoot(TRUTH, e).clip(0, 235), e) for e in EXPOSURES]
    assert np.quantile(errors(merge_frames(frames)[0], TRUTH), 0.95) < 0.03


def test_colours_outside_rec709_survive():
    truth = TRUTH.copy()
    truth[20:60, 20:60] = -0.02, 0.2, 0.05
    frames = [Frame.of(np.minimum(truth * e, 1), "", e) for e in (1 / 4, 1, 4)]
    np.testing.assert_allclose(merge_frames(frames)[0][40, 40], truth[40, 40], rtol=0.03)


@pytest.mark.parametrize("noise", [0.01, 0.06])
def test_shadows_are_as_clean_as_the_longest_frame(noise):
    codes = {e: shoot(TRUTH, e, noise=noise) for e in (1 / 4, 1, 4)}
    radiance = merge_frames([frame(each, e) for e, each in codes.items()])[0]
    merged, longest = (
        np.mean(errors(each[:, :100], TRUTH[:, :100]) ** 2) ** 0.5
        for each in (radiance, srgb_to_linear(codes[4] / 255))
    )
    assert merged < 1.05 * longest


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (70, 70)])
@pytest.mark.parametrize("codes", [(0, 0), (255, 255), (0, 255), (60, 120)])
def test_constant_and_tiny_frames(shape, codes):
    frames = [
        frame(np.full((*shape, 3), code, np.uint8), e)
        for code, e in zip(codes, (1, 4), strict=True)
    ]
    radiance = merge_frames(frames)[0]
    assert radiance.shape == (*shape, 3)
    assert np.isfinite(radiance).all()
    assert np.ptp(radiance) <= 1e-4 * radiance.max()


def test_frames_with_nothing_in_common_need_exif():
    with pytest.raises(InputError, match="EXIF does not say"):
        merge_frames([frame(shoot(TRUTH, e)) for e in (1e-5, 1e3)])


def test_brackets_with_exif_share_one_unit(tmp_path):
    def merged(name, exposures, **dials):
        return merge(
            save(tmp_path / f"{name}{e}.png", shoot(SMALL, e), ExposureTime=e / 64, **dials)
            for e in exposures
        )

    dials = {"FNumber": 8.0, "ISOSpeedRatings": 100}
    low, high = merged("low", EXPOSURES[:3], **dials), merged("high", EXPOSURES[2:], **dials)
    assert np.median(high.rgb / low.rgb) == pytest.approx(1, rel=0.02)
    # By ISO 12232, 1/64 s at f/8 and ISO 100 makes mid grey of 630 cd/m2.
    assert np.median(low.rgb / SMALL) * 0.18 * low.exposure.nits == pytest.approx(630, rel=0.02)
    assert low.exposure.kind == "camera"
    assert low.exposure.least_white == pytest.approx(low.exposure.white / 4, rel=0.02)
    assert low.exposure.white == pytest.approx(4 * np.median(low.rgb / SMALL), rel=0.05)
    assert merged("manual lens", EXPOSURES[:3]).exposure.nits is None


def steps_found_without_exif(response, stops):
    frames = [frame(shoot(SMALL, 2 ** (stops * step), response)) for step in (-1, 0, 1)]
    return np.diff(np.log2(merge_frames(frames, align=False).calibration.exposures[:, 1]))


@pytest.mark.parametrize("stops", [1.3, 1.85, 2.4])
@pytest.mark.parametrize("response", ["srgb", "gamma", "rec709"])
def test_a_standard_curve_gives_any_spacing_without_exif(response, stops):
    np.testing.assert_allclose(steps_found_without_exif(response, stops), stops, rtol=0.015)


@pytest.mark.parametrize("stops", [1, 1.7, 2])
@pytest.mark.parametrize("response", ["half smoothstep", "smoothstep", "sine"])
def test_a_contrast_curve_over_srgb_gives_its_spacing_without_exif(response, stops):
    np.testing.assert_allclose(steps_found_without_exif(response, stops), stops, rtol=0.02)


def test_a_doubtful_spacing_is_not_forced_onto_a_half_stop():
    assert (steps_found_without_exif("contrasty", 5 / 3) > 1.53).all()


@pytest.mark.parametrize("name", ["night_shop", "pantry", "stack", "stack_ghost"])
def test_real_cameras_give_their_whole_stops_without_exif(data, name):
    paths = sorted((data / "formats/brackets" / name).iterdir())
    frames = [Frame.of(read(path).rgb[::3, ::3], path.name) for path in paths]
    exposures = merge_frames(frames, align=False, deghost=0).calibration.exposures[:, 1]
    stops = 2 if name.startswith("stack") else 1
    assert np.median(np.diff(np.log2(exposures))) == pytest.approx(stops, rel=0.025)


@pytest.mark.parametrize("alpha", [None, 255, 0])
def test_frames_that_are_streamed_and_kept_on_disk_merge_alike(tmp_path, monkeypatch, alpha):
    paths = []
    for exposure in (1 / 4, 1, 4):
        codes = shoot(SMALL, exposure)
        if alpha is not None:
            codes = np.dstack([codes, np.full(codes.shape[:2], 255, np.uint8)])
            codes[:10, :10, 3] = alpha
        paths.append(save(tmp_path / f"{exposure}.png", codes))
    monkeypatch.setattr("tonewright.brackets.frame._PREVIEW_SIDE", 80)
    held = merge(paths)
    monkeypatch.setattr("tonewright.brackets.merge._STREAM_ABOVE_BYTES", 1)
    monkeypatch.setattr("tonewright.brackets.merge._HELD_BYTES", 1)
    streamed = merge(paths)
    np.testing.assert_array_equal(streamed.rgb, held.rgb)
    np.testing.assert_array_equal(streamed.alpha, held.alpha)


@pytest.mark.parametrize("padding", [(0, 0, 0), (0, 0, 255)])
@pytest.mark.parametrize("deghost", [True, False])
def test_borders_from_an_earlier_alignment_are_left_out(padding, deghost):
    truth = scene(stops=3)
    shots = {e: shoot(truth, e) for e in (1 / 4, 1, 2)}
    shots[1][:5], shots[2][:, :7] = padding, padding
    radiance = merge_frames([frame(codes, e) for e, codes in shots.items()], deghost=deghost)[0]
    assert np.mean(errors(radiance, truth) > 0.2) < 1e-4


@pytest.mark.parametrize("padding", [(0, 0, 0), (0, 0, 255)])
@pytest.mark.parametrize("depth", [1, 6])
def test_a_wedge_left_by_an_earlier_turn_is_left_out(padding, depth):
    truth = scene(stops=3)
    shots = {e: shoot(truth, e) for e in (1 / 4, 1, 2)}
    rows, columns = np.indices(truth.shape[:2])
    shots[1][319 - columns < depth * (1 - rows / 100)] = padding
    radiance = merge_frames([frame(codes, e) for e, codes in shots.items()])[0]
    assert errors(radiance, truth)[:, -10:].max() < 0.2


def test_a_strip_of_blue_sky_is_not_a_border():
    codes = shoot(TRUTH, 1)
    codes[:8, :100] = 60, 120, 230
    assert view_of(frame(codes), STILL).covered.all()


@pytest.mark.parametrize("alpha", [0, 128])
def test_a_frame_with_no_opaque_part_is_refused_as_transparent(tmp_path, alpha):
    clear = np.dstack([shoot(SMALL, 4), np.full(SMALL.shape[:2], alpha, np.uint8)])
    paths = [save(tmp_path / "solid.png", shoot(SMALL, 1)), save(tmp_path / "clear.png", clear)]
    with pytest.raises(InputError, match=r"clear\.png: is transparent"):
        merge(paths)


def test_raw_brackets_share_the_unit_and_keep_their_sensor(tmp_path):
    def merged(exposures):
        return merge(save_dng(tmp_path / f"{e}.dng", TRUTH, e, e / 64) for e in exposures)

    low, high = merged(EXPOSURES[:3]), merged(EXPOSURES[2:])
    assert np.median(high.rgb / low.rgb) == pytest.approx(1, rel=0.02)
    single = read(tmp_path / "0.25.dng")
    scale = np.median(low.rgb / np.maximum(single.rgb, 1e-6))
    assert low.exposure.white == pytest.approx(scale * single.exposure.white, rel=0.02)
    np.testing.assert_array_equal(low.exposure.sensor.from_xyz, single.exposure.sensor.from_xyz)


@pytest.mark.parametrize("colour", [(1, 0.5, 0.2), (0.2, 0.45, 1)])
def test_a_vivid_scene_without_shadows_is_not_taken_for_a_raised_black(colour):
    truth = np.tile(np.geomspace(0.15, 0.6, 120)[:, None] * colour, (90, 1, 1))
    assert not black_level(*(frame(shoot(truth, e, "contrasty")) for e in (1 / 2, 1))).any()
