import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Rows
from tonewright.image.scene import Scene, StatedExposure, StreamedScene
from tonewright.tone.denoise import denoised

# Red and green of one luminance, above a shadow six stops darker.
CLEAN = np.empty((193, 257, 3), np.float32)
CLEAN[:, :130], CLEAN[:, 130:] = (0.6, 0.15, 0.1), (0.1, 0.2985, 0.1)
CLEAN[96:] /= 64
FLAT_PLACES = np.s_[16:80, 16:110], np.s_[125:185, 150:240]


def noisy(seed=0):
    """Photon noise, spread over neighbours as demosaicing spreads it."""
    noise = np.random.default_rng(seed).standard_normal(CLEAN.shape, np.float32)
    return CLEAN + cv2.GaussianBlur(noise, (0, 0), 0.7) * 0.01 * np.sqrt(CLEAN)


def chroma_error(rgb, place):
    chromaticities = [
        each[place] / (each[place] @ LUMINANCE_WEIGHTS)[..., None] for each in (rgb, CLEAN)
    ]
    return np.sqrt(np.mean(np.subtract(*chromaticities) ** 2))


def cleaned(rgb, amount=1):
    return denoised(Scene(rgb), amount).rgb


@pytest.mark.parametrize("kind", [None, "finished", "display", "render"])
def test_only_a_cameras_light_is_denoised_unasked(kind):
    scene = Scene(noisy(), exposure=kind and StatedExposure(kind))
    assert denoised(scene, None) is scene
    camera = Scene(scene.rgb, exposure=StatedExposure("camera"))
    assert denoised(camera, 0) is camera
    assert np.array_equal(denoised(camera, None).rgb, cleaned(scene.rgb))


@pytest.mark.parametrize("seed", range(3))
def test_coloured_noise_goes_from_light_and_shadow_and_luminance_stays(seed):
    rgb = noisy(seed)
    result = cleaned(rgb)
    for place in FLAT_PLACES:
        assert chroma_error(result, place) < 0.4 * chroma_error(rgb, place)
    assert_allclose(result @ LUMINANCE_WEIGHTS, rgb @ LUMINANCE_WEIGHTS, rtol=1e-4)
    assert np.array_equal(rgb, noisy(seed))


def test_more_removes_more():
    errors = [chroma_error(cleaned(noisy(), each), FLAT_PLACES[1]) for each in (0, 0.5, 1, 2)]
    assert errors == sorted(set(errors), reverse=True)


def test_colour_edges_and_thin_lines_stay_sharp():
    rgb = noisy()
    rgb[:, 200] = rgb[:, 100]
    result = cleaned(rgb)
    for rows in (slice(16, 80), slice(125, 185)):
        before, after = (each[rows, 120:210].mean(axis=0) for each in (rgb, result))
        assert np.abs(after - before).max() < 0.03 * before.max()


def test_a_picture_without_noise_is_left_alone():
    assert_allclose(cleaned(CLEAN), CLEAN, rtol=1e-3)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_the_unit_does_not_matter(unit):
    assert_allclose(cleaned(noisy() * unit) / unit, cleaned(noisy()), rtol=1e-3)


def test_a_stream_gives_the_same_in_any_strips(monkeypatch):
    rgb = noisy()
    expected = cleaned(rgb)
    monkeypatch.setattr("tonewright.image.rows.HELD_BYTES", 0)
    rows = denoised(StreamedScene(Rows(rgb.shape, rgb.dtype, lambda at: rgb[at])), 1).rgb
    assert_allclose(np.vstack([rows[top : top + 37] for top in range(0, 193, 37)]), expected, 1e-5)


def test_a_stream_is_read_only_once(monkeypatch):
    rgb, read = noisy(), []
    monkeypatch.setattr("tonewright.image.rows.HELD_BYTES", 0)
    stream = Rows(rgb.shape, rgb.dtype, lambda at: read.append(at.stop - at.start) or rgb[at])
    assert denoised(StreamedScene(stream), 1).rgb[:].shape == rgb.shape
    assert sum(read) == len(rgb)


def test_the_rendition_is_denoised_too():
    rgb = noisy()
    scene = denoised(Scene(rgb * 4, exposure=StatedExposure("finished", rendition=rgb)), 1)
    assert_allclose(scene.exposure.rendition, cleaned(rgb))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (300, 9), (64, 64)])
def test_wild_values_and_sizes_stay_finite_and_black_stays_black(shape):
    random = np.random.default_rng(0)
    rgb = random.normal(1, 0.5, (*shape, 3)).astype(np.float32)
    rgb[::17, ::13], rgb[5::17, 5::13], rgb[-3:] = 3e38, -3e38, 0
    result = cleaned(rgb)
    assert np.isfinite(result).all()
    assert not result[-1].any()
    assert not cleaned(np.zeros_like(rgb)).any()
