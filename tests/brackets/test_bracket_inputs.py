import io

import numpy as np
import pytest
from bracket_camera import RESPONSES, errors, save, save_bracket, save_dng, scene, shoot
from PIL import Image

from tonewright import InputError, merge, read
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear

TRUTH = scene(height=120, width=160)
EXPOSURES = 1, 1 / 4, 4


@pytest.mark.parametrize("opened", [read, lambda path: io.BytesIO(path.read_bytes())])
def test_scenes_and_file_objects_merge_as_their_files_do(tmp_path, opened):
    paths = save_bracket(tmp_path, TRUTH)
    found, wanted = merge([paths[0], *map(opened, paths[1:])]), merge(paths)
    np.testing.assert_array_equal(found.rgb, wanted.rgb)
    assert found.metadata == wanted.metadata


def test_raw_scenes_merge_as_their_files_do_and_not_with_developed_ones(tmp_path):
    paths = [save_dng(tmp_path / f"{e}.dng", TRUTH, e, e / 64) for e in EXPOSURES]
    np.testing.assert_array_equal(merge(map(read, paths)).rgb, merge(paths).rgb)
    with pytest.raises(InputError, match="cannot be mixed"):
        merge([read(paths[0]), shoot(TRUTH, 4)])


@pytest.mark.parametrize(
    "held",
    [
        list,
        np.stack,
        lambda shots: map(Image.fromarray, shots),
        lambda shots: [each * np.uint16(257) for each in shots],
        lambda shots: [srgb_to_linear(each / 255) for each in shots],
        lambda shots: [np.dstack([each, np.full_like(each[..., 0], 255)]) for each in shots],
    ],
)
def test_arrays_merge_as_pictures_with_their_pixels_do(tmp_path, held):
    shots = [shoot(TRUTH, e) for e in EXPOSURES]
    paths = [save(tmp_path / f"{at}.png", each) for at, each in enumerate(shots)]
    np.testing.assert_allclose(merge(held(shots)).rgb, merge(paths).rgb, rtol=1e-3)


def test_the_reference_is_given_as_a_frame_or_by_its_place_from_the_darkest():
    visited = TRUTH.copy()
    visited[40:80, 60:90] = 0.01
    shots = [shoot(visited, 4), shoot(TRUTH, 1 / 4), shoot(TRUTH, 1)]
    for choice in ({"reference": shots[0]}, {"reference_frame": 3}, {"reference_frame": 9}):
        assert np.median(errors(merge(shots, **choice), visited)[40:80, 60:90]) < 0.1
    assert np.median(errors(merge(shots, reference_frame=2), TRUTH)[40:80, 60:90]) < 0.1


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (shoot(TRUTH[:20], 1), {}, "a list of frames"),
        (io.BytesIO(b"a\nb"), {}, "a list of frames"),
        ([shoot(TRUTH, 1)], {}, "at least two"),
        ([TRUTH.astype(int)] * 2, {}, "not int"),
        ([shoot(TRUTH, 1), None], {}, "NoneType"),
        ([shoot(TRUTH, e) for e in EXPOSURES], {"reference": 1}, "reference_frame takes"),
        ([shoot(TRUTH, e) for e in EXPOSURES], {"stops": 0}, "stops must be"),
        ([shoot(TRUTH, e) for e in EXPOSURES], {"stops": 7}, "cannot each be 7 stops"),
    ],
)
def test_wrong_arguments_are_named(frames, options, message):
    with pytest.raises(InputError, match=message):
        merge(frames, **options)


def logistic(light):
    low, level, high = (1 / (1 + np.exp(2.5 - 5 * each)) for each in (0, linear_to_srgb(light), 1))
    return (level - low) / (high - low)


@pytest.mark.parametrize(
    ("curve", "stops"),
    [
        (RESPONSES["contrasty"], 5 / 3),
        (RESPONSES["contrasty"], 7 / 3),
        (logistic, 2),
        (lambda light: linear_to_srgb(5 * light / (1 + 4 * light)), 2),
    ],
)
def test_a_spacing_that_cannot_be_told_is_named_and_stops_gives_it(monkeypatch, curve, stops):
    monkeypatch.setitem(RESPONSES, "unknown", curve)
    shots = [shoot(TRUTH, 2 ** (stops * step), "unknown") for step in range(-2, 3)]
    (notice,) = merge(shots).metadata["notices"]
    assert "--stops" in notice
    told = merge(shots, stops=stops)
    assert np.array_equal(merge(shots, stops=str(stops).replace(".", ",")).rgb, told.rgb)
    assert "notices" not in told.metadata
    assert np.median(errors(told, TRUTH)) < 0.015


def test_a_spacing_that_the_curve_tells_needs_no_notice():
    assert "notices" not in merge(shoot(TRUTH, e) for e in EXPOSURES).metadata


def test_stops_overrules_exif_and_keeps_its_unit(tmp_path):
    def merged(recorded, **options):
        shots = zip(EXPOSURES, recorded, strict=True)
        paths = [
            save(tmp_path / f"{e}.png", shoot(TRUTH, e, "contrasty"), ExposureTime=said / 64)
            for e, said in shots
        ]
        return merge(paths, **options).rgb

    ratio = merged((1, 1 / 2, 2), stops=2) / merged(EXPOSURES)
    np.testing.assert_allclose(ratio, 1, rtol=0.01)
