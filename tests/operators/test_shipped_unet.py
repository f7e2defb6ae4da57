"""The shipped `unet`: the paper's network at its own size."""

import json
import math

import onnx
import pytest

from tonewright import tonemap
from tonewright.metrics.guards import horizon_scene, measure_sky
from tonewright.operators.registry import SHIPPED_MODELS
from tonewright.training.recipe import load_recipe, parse_recipe


def test_it_has_the_papers_parameters_in_half_precision_and_names_the_shipped_recipe():
    model = onnx.load(SHIPPED_MODELS / "unet.onnx")
    halves = [each for each in model.graph.initializer if each.data_type == each.FLOAT16]
    assert sum(math.prod(each.dims) for each in halves) == pytest.approx(4.49e6, abs=5e3)
    (entry,) = model.metadata_props
    named = parse_recipe(json.loads(entry.value)["recipe"])
    assert named.model_dump() == load_recipe("unet").model_dump()


@pytest.mark.parametrize("sun_radius", [40, 10, 0])
def test_a_flat_sky_has_no_halo_or_blotches(sun_radius):
    sky = measure_sky(tonemap(horizon_scene(sun_radius), "unet"))
    assert sky.halo < 4
    assert sky.blotches < 4
