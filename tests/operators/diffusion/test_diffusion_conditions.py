"""The decomposition, and how alike the conditions of scenes and of photographs are."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import tonewright
from tonewright import Scene
from tonewright.io.read.reader import find_images
from tonewright.metrics.guards import horizon_scene, octave_noise
from tonewright.operators.diffusion.decomposition import STABILISER, decompose
from tonewright.operators.diffusion.exposure import expose
from tonewright.operators.diffusion.flatness import flatten_where_even
from tonewright.operators.diffusion.model_file import Design
from tonewright.operators.diffusion.operator import scene_conditions
from tonewright.operators.registry import load_operator
from tonewright.tone.reduce import reduce, working_shape


def structure_of(rgb):
    design = load_operator("diffusion").model.design
    return scene_conditions(expose(reduce(Scene(rgb), design.spec)), design).structure


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_tone_and_structure_give_the_image_back(height, width, seed):
    image = np.random.default_rng(seed).random((height, width))
    mean, deviation, structure = decompose(image)
    assert np.allclose(mean + deviation * structure, image, atol=1e-6)


def test_the_structure_is_the_mscn_map():
    image = np.random.default_rng(0).random((30, 40))

    def local_mean(plane):
        return cv2.GaussianBlur(plane, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE)

    mean = local_mean(image)
    expected = (image - mean) / (np.sqrt(local_mean(image**2) - mean**2) + STABILISER)
    assert np.abs(decompose(image).structure - expected).max() < 1e-4


def test_structure_does_not_depend_on_the_light_that_falls_on_it():
    # Softened as by a lens. In the shadows, texture from one pixel to the next counts as noise.
    texture = np.exp(0.4 * octave_noise(512, 256, np.random.default_rng(0)))
    texture = cv2.GaussianBlur(texture, (0, 0), 1)
    structure = structure_of(np.dstack([np.hstack([texture, 1000 * texture])] * 3).astype("f4"))
    shade, sun = structure[:, 8:248], structure[:, 264:504]
    assert np.corrcoef(shade.ravel(), sun.ravel())[0, 1] > 0.98
    assert shade.std() == pytest.approx(sun.std(), rel=0.25)


def test_noise_in_a_flat_sky_does_not_become_texture():
    scene = horizon_scene(sun_radius=0, sky_noise=0.02)
    structure = structure_of(scene)
    assert structure[:200].std() < 0.4 * structure[250:].std()


def test_the_structure_of_scenes_is_distributed_like_that_of_photographs(data):
    def of_photograph(path):
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        grey = cv2.resize(grey, working_shape(*grey.shape, 512)[::-1], interpolation=cv2.INTER_AREA)
        return decompose(grey / 255).structure

    def pooled(maps):
        return np.concatenate([each.ravel()[::197] for each in maps])

    singles = [
        of_photograph(path) for path in find_images(data / "ldr/train", recursive=True)[::12]
    ]
    photographs = pooled(singles)
    typical = np.median([wasserstein_distance(pooled([each]), photographs) for each in singles])
    scenes = [np.asarray(tonewright.read(path)) for path in find_images(data / "hdr/test")]
    ours = wasserstein_distance(pooled(map(structure_of, scenes)), photographs)
    reduced = (reduce(Scene(rgb), Design().spec) for rgb in scenes)
    linear = (decompose(each.luminance / each.curve.white) for each in reduced)
    unprepared = wasserstein_distance(pooled(each.structure for each in linear), photographs)
    assert ours < typical
    assert ours < unprepared / 3


@given(st.floats(-25, 25), st.floats(0, 4), st.integers(0, 99))
def test_any_scene_is_exposed_within_range_and_in_order(log_scale, log_range, seed):
    light = np.exp(log_scale + log_range * octave_noise(32, 32, np.random.default_rng(seed)))
    scene = reduce(Scene(np.dstack([light] * 3).astype("f4")), Design(working_size=64).spec)
    luma = expose(scene).luma
    assert 0 <= np.median(luma) <= 1
    assert np.diff(luma.ravel()[np.argsort(scene.luminance.ravel())]).min() > -1e-4


def test_flattening_clears_an_even_area_and_spares_a_textured_one():
    rng = np.random.default_rng(0)
    light = np.tile(np.linspace(0, 2, 128), (128, 1))
    light[64:] += 3 + rng.standard_normal((64, 128))
    change = 0.05 * octave_noise(128, 128, rng)
    flattened = flatten_where_even(change, light)
    assert np.ptp(flattened[:60]) < 0.02 * np.ptp(change[:60])
    assert np.corrcoef(flattened[66:].ravel(), change[66:].ravel())[0, 1] > 0.98
