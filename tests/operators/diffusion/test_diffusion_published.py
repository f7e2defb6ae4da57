"""The method as published, which `--full-size` runs."""

from dataclasses import dataclass, field

import cv2
import numpy as np
import pytest

from tonewright import InputError, Scene, tonemap
from tonewright.image.scene import StatedExposure
from tonewright.metrics.guards import octave_noise
from tonewright.operators.diffusion.model_file import Design
from tonewright.operators.diffusion.operator import (
    DiffusionOperator,
    published_conditions,
    published_shape,
)
from tonewright.operators.diffusion.sampling import Sampling
from tonewright.tone.curve import Curve
from tonewright.tone.reduce import reduce


@dataclass
class Painter:
    """A model that paints stripes over its luma condition, and lists the tiles that it is given."""

    design = Design(metering="natural")
    signal_shares = np.linspace(0.99, 0.01, 1000)
    tiles: list = field(default_factory=list)

    def latent_shape(self, height, width):
        return 1, height // 8, width // 8

    def run(self, part, *inputs):
        if part != "finish":
            return list(inputs if part == "hints" else inputs[:1])
        luma = inputs[2]
        self.tiles.append(luma.shape[2:])
        return [luma + 0.1 * (np.arange(luma.shape[3]) // 32 % 2)]


def no_meter():
    raise AssertionError("the published method borrows no meter")


def painted(light, **scene):
    operator = DiffusionOperator(Painter(), no_meter, Sampling(2))
    rgb = np.dstack([light] * 3).astype(np.float32)
    field = operator.unlifted(reduce(Scene(rgb, **scene), operator.spec, full_size=True))
    return field.response(field.slope * field.scene.compressed + field.offset), operator.model.tiles


def texture(height=96, width=128):
    return np.exp(2 * octave_noise(height, width, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((2848, 4288), (960, 1472)), ((536, 357), (1472, 960)), ((1, 1), (960, 960))],
)
def test_the_short_side_becomes_960(shape, expected):
    assert published_shape(*shape) == expected


def test_a_strip_that_would_need_endless_tiles_is_refused():
    with pytest.raises(InputError, match="at most 16 times"):
        published_shape(1, 900)


def test_tiles_are_640_px_at_a_stride_of_320():
    luma, tiles = painted(texture())
    assert tiles == [(640, 640)] * 6
    assert luma.shape == (96, 128)


def test_what_the_model_paints_in_a_flat_area_is_not_smoothed_away():
    luma, _ = painted(np.ones((240, 240)))
    assert np.ptp(luma) == pytest.approx(0.1, abs=1e-3)


def test_neither_the_unit_nor_a_stated_exposure_matters():
    other, _ = painted(1e3 * texture(), exposure=StatedExposure("display"))
    assert np.abs(painted(texture())[0] - other).max() < 1e-3


def test_the_structure_is_the_mscn_map_of_linear_luminance_however_faint():
    def local_mean(plane):
        return cv2.GaussianBlur(plane, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE)

    light = (1 + 1e-3 * np.random.default_rng(0).random((40, 50))).astype(np.float32)
    centred = light - np.float64(1)
    mean = local_mean(centred)
    expected = (centred - mean) / np.sqrt(local_mean(centred**2) - mean**2)
    assert np.abs(published_conditions(light, Curve(1, 100)).structure - expected).max() < 0.01


def test_the_blur_is_two_percent_of_the_long_side_wide():
    light = np.zeros((100, 1500), np.float32)
    light[:, 750] = 1
    row = published_conditions(light, Curve(1, 100)).luma[50]
    assert np.count_nonzero(row > row.max() / 2) == pytest.approx(30, abs=1)


def test_at_full_size_the_shipped_model_follows_the_scene_in_another_way():
    light = texture(128, 128).astype(np.float32)
    published, ours = (
        tonemap(light, "diffusion", steps=1, full_size=each) for each in (True, False)
    )
    assert np.corrcoef(published.ravel(), np.log(light).ravel())[0, 1] > 0.9
    assert cv2.absdiff(published, ours).mean() > 5
