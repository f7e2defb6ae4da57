"""The parts of the method, each against its definition."""

import math
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch

from tonewright import FileError
from tonewright.image.panorama import perspective_view
from tonewright.operators.network import run_tiled
from tonewright.tone import field
from tonewright.training.adversarial import losses
from tonewright.training.adversarial.networks import REACH, DiscriminatorEnsemble, UNetGenerator
from tonewright.training.adversarial.step import learning_rate
from tonewright.training.recipe import ScheduleSection, load_recipe, parse_recipe
from tonewright.training.retired import tables
from tonewright.training.retired.detail import DetailLayers


def noise(seed=0, size=64):
    return torch.randn(1, 1, size, size, generator=torch.Generator().manual_seed(seed))


def parameters(network):
    return sum(each.numel() for each in network.parameters())


def test_the_structure_loss_is_twice_one_minus_pearson_at_three_scales():
    image = 0.2 * noise()
    assert losses.structure_loss(image, 0.5 * image + 0.3) == pytest.approx(0, abs=1e-3)
    assert losses.structure_loss(image, -image) == pytest.approx(3 * 4, abs=0.02)
    assert losses.structure_loss(image, 0.2 * noise(1)) == pytest.approx(3 * 2, abs=0.3)


def test_the_adversarial_losses_are_least_squares():
    real, fake = torch.full((4, 3), 0.8), torch.full((4, 3), 0.3)
    assert losses.discriminator_loss(real, fake) == pytest.approx(3 * (0.2**2 + 0.3**2))
    assert losses.adversarial_loss(fake) == pytest.approx(3 * 0.7**2)


def test_the_highlight_loss_minds_a_washed_out_window_more_than_a_flat_wall():
    light = 0.3 * noise()
    light[..., :32] -= 6
    kept = 0.5 + losses.NATURAL_CONTRAST * 0.3 * noise()
    flat_wall, flat_window = kept.clone(), kept.clone()
    flat_wall[..., :32] = flat_window[..., 32:] = 0.5
    assert losses.highlight_loss(light, kept) == 0
    assert (
        losses.highlight_loss(light, flat_window) > 5 * losses.highlight_loss(light, flat_wall) > 0
    )


def test_the_noise_loss_sees_noise_but_not_texture():
    added = 0.5 * noise()
    assert losses.noise_loss(added, 0.1 * added) == pytest.approx(0.045, abs=0.005)
    assert losses.noise_loss(added, 0.05 * noise(1)) < 0.003


def test_the_papers_recipe_has_the_papers_sizes_and_schedule():
    recipe = load_recipe("vinker2021")
    assert parameters(UNetGenerator(recipe.generator.width)) == pytest.approx(4.1e6, rel=0.02)
    ensemble = DiscriminatorEnsemble(
        recipe.discriminator.kind, recipe.discriminator.scales, recipe.data.view_size
    )
    assert parameters(ensemble) == pytest.approx(31e3, rel=0.01)
    epoch = 2000 // recipe.schedule.batch_size
    rates = [learning_rate(recipe.schedule, epochs * epoch) for epochs in (0, 99, 100, 349)]
    assert rates == [1e-4, 1e-4, 1e-4 / 2, 1e-4 / 32]


def test_the_rate_does_not_fall_during_pretraining():
    schedule = ScheduleSection(pretrain_steps=30, halve_rate_every=10, learning_rate=1)
    assert [learning_rate(schedule, step) for step in (0, 39, 40, 50)] == [1, 1, 0.5, 0.25]


@pytest.mark.parametrize(("kind", "scales"), [("shallow", 3), ("shallow", 1), ("dcgan", 1)])
def test_a_discriminator_gives_a_verdict_for_each_scale(kind, scales):
    ensemble = DiscriminatorEnsemble(kind, scales, 192)
    assert ensemble(noise(size=192)).shape == (1, scales)


def test_detail_layers_hold_texture_and_no_edges():
    step = torch.zeros(1, 1, 256, 256)
    step[..., 141:] = 5
    layers, scale = DetailLayers(), torch.ones(1)
    assert torch.cat(layers(step, scale)).abs().max() < 0.005
    texture = 0.05 * noise(size=256)
    assert (layers(step + texture, scale)[2] - texture)[..., :64].std() < 0.01


def test_both_forms_of_the_response_agree():
    tones = np.linspace(-7, 2, 200)
    in_torch = tables.luma_of_tone(torch.from_numpy(tones)).numpy()
    assert in_torch == pytest.approx(field.luma_of_tone(tones), abs=1e-8)


def test_tiles_give_what_one_large_run_gives():
    torch.manual_seed(0)
    network = UNetGenerator(4).requires_grad_(False)

    def run(image):
        return network(torch.from_numpy(image)[None, None], None, None)[0, 0].numpy()

    image = np.random.default_rng(0).random((704, 1088), np.float32)
    assert np.abs(run_tiled(run, image, REACH, wraps=False) - run(image)).max() < 1e-5
    assert np.abs(run_tiled(run, image, 0, wraps=False) - run(image)).max() > 1e-3


def test_a_perspective_view_looks_where_it_is_told():
    latitude, longitude = np.meshgrid(
        np.linspace(89.75, -89.75, 360), np.linspace(-179.75, 179.75, 720), indexing="ij"
    )
    look = {"size": 101, "yaw": math.radians(40), "fov": math.radians(90)}
    level = perspective_view(longitude.astype(np.float32), pitch=0, **look)
    assert level[50, [0, 50, -1]] == pytest.approx([-4.7, 40, 84.7], abs=0.1)
    raised = perspective_view(latitude.astype(np.float32), pitch=math.radians(20), **look)
    assert raised[[0, 50, -1], 50] == pytest.approx([64.7, 20, -24.7], abs=0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format_version = 1\n[loss]\nstructur = 2", "loss.structur"),
        ("format_version = 1\n[schedule]\nsteps = 0", "schedule.steps"),
        ("format_version = 99\nnovelty = 1", "newer"),
        ("format_version = 1\n[data]\nrange_power = [2, 1]", "lower limit"),
        ("format_version = 2\n[generator]\nwidth = 100000", "generator.width"),
        ("format_version = 2\n[data]\nview_size = 6400000", "data.view_size"),
        ('format_version = 3\nmethod = "natural"\n[generator]\nwidths = [8, 99999]', "widths"),
        ("seed = 1", "format_version"),
        ("steps: 4", "not a TOML"),
    ],
)
def test_a_wrong_recipe_names_its_fault(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(FileError, match=cause):
        load_recipe(str(tmp_path / "recipe.toml"))


def test_the_manual_gives_every_setting_at_its_default():
    page = (Path(__file__).parents[2] / "docs/training.md").read_text("utf-8")
    blocks = [tomllib.loads(each) for each in re.findall(r"```toml(.*?)```", page, re.DOTALL)]
    assert len(blocks) == 3
    for block in blocks:
        required = block.keys() & {"format_version", "method"}
        bare = parse_recipe({key: block[key] for key in required})
        assert parse_recipe(block) == bare
        for name, section in bare.model_dump().items():
            if isinstance(section, dict):
                # Only retired generators have these two.
                assert section.keys() - block[name].keys() <= {"night_members", "meter_batch_size"}


def test_a_recipe_saved_by_notepad_is_the_same_recipe(tmp_path):
    (tmp_path / "recipe.toml").write_bytes(b"\xef\xbb\xbfformat_version = 1\r\nseed = 7\r\n")
    assert load_recipe(str(tmp_path / "recipe.toml")).seed == 7


def test_an_unknown_recipe_lists_the_shipped_ones():
    with pytest.raises(FileError, match="natural, unet, vinker2021"):
        load_recipe("naturel")
