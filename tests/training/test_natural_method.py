"""The parts of the default operator's training, each against its definition."""

import numpy as np
import pytest
import torch
from accelerate import Accelerator

from tonewright.metrics.guards import octave_noise
from tonewright.tone.reduce import Reduced
from tonewright.training.data import Folders
from tonewright.training.natural import losses
from tonewright.training.natural.examples import compressed, load_natural_data
from tonewright.training.natural.generator import RANKS, Generator
from tonewright.training.natural.meter import Meter, Readings
from tonewright.training.natural.step import NaturalTraining
from tonewright.training.recipe import load_recipe

Y, X = torch.meshgrid(*[torch.linspace(-1, 1, 64)] * 2, indexing="ij")


def texture(seed=0, side=64):
    return torch.tensor(octave_noise(side, side, np.random.default_rng(seed)))[None, None].float()


@pytest.mark.parametrize("seed", range(5))
def test_any_curve_rises_and_meets_its_key(seed):
    torch.manual_seed(seed)
    generator = Generator([4, 4]).requires_grad_(False)
    generator.reader[-1].bias.normal_(0, 0.5)
    light, key = (0.5 + seed / 2) * texture(seed), 0.2 + 0.12 * seed
    luma, _ = generator(light, losses.quantiles(light), torch.tensor([[key, 0.15, 0.03, 0.95]]))
    assert luma.flatten()[light.flatten().argsort()].diff().min() > -1e-6
    assert luma.mean() == pytest.approx(key, abs=0.02)


def test_quantiles_count_only_what_has_weight():
    values = torch.rand(1, 1, 256, 256, generator=torch.Generator().manual_seed(0))
    assert losses.quantiles(values, (values > 0.5).float())[0] == pytest.approx(
        0.5 + RANKS / 2, abs=0.03
    )


@pytest.mark.parametrize("spread", [0.7, 1.5, 2.5])
def test_training_compresses_light_as_mapping_does(spread, monkeypatch):
    monkeypatch.setattr("tonewright.training.natural.examples.uniform", lambda batch, *_: batch * 0)
    linear, spec = (spread * texture(side=256)).exp(), load_recipe("natural").generator.spec
    (trained,) = compressed(torch.ones_like(linear), spec.lambda_factor, linear)
    mapped = Reduced.fit(linear[0, 0].numpy(), spec).light
    assert np.std(trained[0, 0].numpy() - mapped) < 0.05 * spread


def test_the_slope_loss_minds_a_step_that_is_turned_over_or_too_steep():
    light = texture()
    assert losses.slope_loss(light, 0.2 * light) == pytest.approx(0, abs=1e-6)
    assert min(losses.slope_loss(light, slope * light) for slope in (-0.1, 0.8)) > 0.1


def test_the_even_loss_minds_a_ring_in_a_flat_sky():
    flat = torch.zeros(1, 1, 64, 64)
    ring = 0.05 * torch.exp(-((torch.hypot(X, Y) - 0.3) ** 2) / 0.005)
    assert losses.even_loss(flat, flat + ring) > 100 * losses.even_loss(flat, flat)


def test_the_contour_loss_minds_a_blotch_on_a_gradient_but_no_curve():
    light = 2 * X[None, None]
    blotched = light.sigmoid() + 0.05 * torch.sin(4 * Y)
    assert losses.contour_loss(light, blotched) > 100 * losses.contour_loss(light, light.sigmoid())


def test_the_glow_loss_minds_a_glow_that_is_brighter_on_one_side():
    light = -torch.hypot(X, Y)[None, None]
    assert losses.glow_loss(light, light.exp() + 0.02 * X) > 10 * losses.glow_loss(
        light, light.exp()
    )


def test_the_surroundings_loss_minds_a_rim_beside_a_sky_but_no_shift_of_the_whole():
    bare, sky = texture(), (Y < 0).float()
    light, luma = bare + 9 * sky, bare.sigmoid()
    assert losses.surroundings_loss(light, bare, luma + sky + 0.1, luma) < 1e-3
    assert losses.surroundings_loss(light, bare, luma - 0.1 * (Y.abs() < 0.2), luma) > 0.01


def test_the_meter_learns_keys_and_nights_from_readings_that_tell_them():
    torch.manual_seed(0)
    meter = Meter()
    features = 1e-3 * torch.randn(900, meter.heads.in_features)
    features[:, :2] = torch.randn(900, 2)
    keys, nights = 0.5 + 0.1 * features[:, 0], (features[:, 1] > 1).float()
    meter.fit(
        Readings(features[:600], torch.where(nights > 0, torch.nan, keys)[:600], nights[:600])
    )
    read, odds = meter.heads(features[600:]).unbind(1)
    assert (read - keys[600:]).abs().mean() < 0.01
    assert ((odds > 0) == nights[600:]).float().mean() > 0.85 > 1 - nights[600:].mean() - 0.02


def aim_error(batch, luma):
    return losses.aim_loss(luma, batch.weights, batch.aim)


def contrast_error(batch, luma):
    ours, theirs = (each[:2].diff().abs().mean() for each in (luma, batch.photographs))
    return (ours / theirs).log().abs()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "error", "precision"),
    [("aim", aim_error, "bfloat16"), ("adversarial", contrast_error, "float32")],
)
def test_one_loss_alone_brings_flat_pictures_nearer_to_its_goal(workshop, loss, error, precision):
    recipe = load_recipe(str(workshop / "tiny.toml"))
    schedule = recipe.schedule.model_copy(update={"steps": 100, "precision": precision})
    weights = type(recipe.loss)(**dict.fromkeys(recipe.loss.model_dump(), 0) | {loss: 1})
    recipe = recipe.model_copy(update={"schedule": schedule, "loss": weights})
    folders = Folders(workshop / "hdr", workshop / "ldr")
    data = load_natural_data(recipe, folders, torch.device("cpu"), lambda *_: None)
    training = NaturalTraining(recipe, data, Accelerator())
    for flat in (training.networks["generator"], training.average):
        flat.reader[-1].bias.data.fill_(-1)
    probes = [data.draw() for _ in range(16)]

    def total():
        return sum(error(b, training.average(b.light, b.ranks, b.aim)[0]) for b in probes)

    before = total()
    for step in range(schedule.steps):
        training.step(step, data.batch(step))
    assert total() < 0.8 * before
