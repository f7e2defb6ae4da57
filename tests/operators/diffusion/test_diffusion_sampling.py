"""Algorithm 1, the control branch and the tiles."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler
from hypothesis import given
from hypothesis import strategies as st

from tonewright.metrics.guards import octave_noise
from tonewright.operators.diffusion.decomposition import blur, conditions_of, decompose
from tonewright.operators.diffusion.sampling import (
    Sampling,
    blend_tiles,
    generate,
    pure_noise,
    sample,
    spans,
    timesteps,
)

NOISE = pure_noise(8, 16, 16, seed=0)
STABLE_DIFFUSION = {"prediction_type": "epsilon", "timestep_spacing": "leading", "steps_offset": 1}


def photograph(height=64, width=64):
    return (0.5 + 0.15 * octave_noise(height, width, np.random.default_rng(0))).astype(np.float32)


def as_tensor(plane):
    return torch.from_numpy(plane)[None, None]


@dataclass
class Watched:
    """A model that lists the parts that are run, each with its inputs."""

    model: object
    calls: list = field(default_factory=list)

    def __getattr__(self, name):
        return getattr(self.model, name)

    def run(self, part, *inputs):
        self.calls.append((part, inputs))
        return self.model.run(part, *inputs)

    def inputs_of(self, wanted):
        return [inputs for part, inputs in self.calls if part == wanted]


def with_scheduler(network, changes):
    config = dict(network.scheduler.config) | changes
    network.scheduler = DDIMScheduler(**{k: v for k, v in config.items() if k[0] != "_"})
    return Watched(network)


@pytest.mark.parametrize("changes", [{}, STABLE_DIFFUSION])
def test_without_refinement_the_sampler_is_ddim_with_trailing_steps(network, changes):
    model, conditions = with_scheduler(network, changes), conditions_of(photograph(), 5)
    for refinement in (False, True):
        sample(model, conditions, NOISE, Sampling(10, refinement=refinement))
    plain, refined = (inputs[0] for inputs in model.inputs_of("finish"))

    with_scheduler(network, {"timestep_spacing": "trailing", "clip_sample": False})
    latent, hints = torch.from_numpy(NOISE), network.hints(*map(as_tensor, conditions))
    network.scheduler.set_timesteps(10)
    for timestep in network.scheduler.timesteps:
        prediction = network.predict(latent, timestep[None], hints)
        latent = network.scheduler.step(prediction, timestep, latent, eta=0).prev_sample
    errors = [np.abs(each - latent.numpy()).max() / latent.abs().max() for each in (plain, refined)]
    assert errors[0] < 1e-4
    assert errors[1] > 0.01


def test_one_step_starts_at_pure_noise_whatever_spacing_the_checkpoint_names(network):
    model = with_scheduler(network, STABLE_DIFFUSION)
    sample(model, conditions_of(photograph(), 5), NOISE, Sampling(1))
    assert [inputs[1].item() for inputs in model.inputs_of("denoise")] == [999]


@given(st.integers(1, 500))
def test_the_timesteps_fall_evenly_from_the_noisiest(steps):
    times = timesteps(1000, steps)
    assert (len(times), times[0]) == (steps, 999)
    assert np.abs(np.diff([*times, -1]) + 1000 / steps).max() <= 1


def test_the_ten_noisiest_of_twenty_steps_are_refined_at_gamma_two(quick):
    model = Watched(quick().model)
    sample(model, conditions_of(photograph(), 5), NOISE, Sampling())
    calls = [(inputs[1].item(), inputs[-1].item()) for inputs in model.inputs_of("refine")]
    assert calls == [(timestep, 2) for timestep in range(999, 500, -50)]


def test_the_networks_decompose_as_the_conditions_do(network, monkeypatch):
    image, structure = photograph(), decompose(photograph().T).structure
    mean, deviation, _ = decompose(image)
    monkeypatch.setattr(network.autoencoder, "decode", lambda *_: as_tensor(image))
    theirs = network.finish(None, 2 * as_tensor(structure), None)[0, 0].numpy()
    assert np.abs(theirs - (mean + 2 * deviation * structure)).max() < 1e-4


def texture(image):
    return (image - blur(image, 5)).ravel()


def test_the_shipped_model_rebuilds_texture_far_better_than_the_structure_alone(quick):
    image = blur(photograph(128, 128), 0.7)
    conditions = conditions_of(image, 5)
    rebuilt = generate(quick().model, conditions, Sampling(4, gamma=1))
    ours, constant = (
        np.corrcoef(texture(each), texture(image))[0, 1]
        for each in (rebuilt, conditions.luma + 0.2 * conditions.structure)
    )
    assert constant < 0.85 < 0.97 < ours


def test_the_shipped_model_evens_out_contrast(quick):
    harsh = blur(photograph(128, 128), 0.7)
    soft, harsh = (
        texture(generate(quick().model, conditions_of(each, 5), Sampling(4, gamma=1))).std()
        for each in (0.5 + (harsh - 0.5) / 4, harsh)
    )
    assert 1 < harsh / soft < 2


def test_each_condition_enters_at_its_own_depth(network):
    control = network.control
    structure, luma = map(as_tensor, conditions_of(photograph(), 5))

    def skips(*conditions):
        hints = network.hints(*conditions)
        return control(torch.from_numpy(NOISE), torch.tensor([500]), hints, None)[0]

    def changed_sizes(*conditions):
        pairs = zip(skips(*conditions), skips(structure, luma), strict=True)
        return {first.shape[-1] for first, second in pairs if not torch.equal(first, second)}

    assert changed_sizes(-structure, luma) == {16, 8}
    assert changed_sizes(structure, 1 - luma) == {8}


@given(st.integers(1, 900), st.integers(1, 900), st.sampled_from([128, 256, 640]))
def test_the_blend_weights_sum_to_one(height, width, tile):
    def ones(window):
        assert all(0 < each.stop - each.start <= tile for each in window)
        return np.ones((height, width), np.float32)[window]

    assert np.abs(blend_tiles(ones, (height, width), tile) - 1).max() < 1e-6


def test_the_blend_is_equation_2():
    (first, falling), (second, rising) = spans(960, 640)
    assert (first, second) == (slice(0, 640), slice(320, 960))
    i = np.arange(320, 640)
    assert np.allclose(falling[320:], (640 - i) / 320)
    assert np.allclose(rising[:320], (i - 320) / 320)


def test_tiles_leave_no_seams_and_are_made_one_at_a_time(quick):
    conditions = conditions_of(photograph(128, 512), 5)
    whole, tiled = quick(), quick(tile_size=256)
    tiled = replace(tiled, model=Watched(tiled.model))
    first, second = (generate(each.model, conditions, each.sampling) for each in (whole, tiled))
    assert 0 < 255 * np.abs(first - second).max() < 2
    assert {inputs[0].shape for inputs in tiled.model.inputs_of("denoise")} == {(1, 8, 32, 64)}
