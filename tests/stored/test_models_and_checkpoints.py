"""Files that earlier releases wrote. Every later release must open them: never change them.

Each model is the end of a run of the recipe beside it, or else of version 1's. Each checkpoint is
that run cut short, and each PNG is what that release made of the first HDR image with that model.
"""

import json
import lzma
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tonewright
from tonewright.training.recipe import load_recipe
from tonewright.training.trainer import train

STORED = Path(__file__).parent


def torch_noise(channels, rows, columns, seed):
    """Version 1's diffusion picture was sampled from PyTorch's random numbers."""
    rng = torch.Generator().manual_seed(seed)
    return torch.randn(1, channels, rows, columns, generator=rng).numpy()


def copy_of(stored, target):
    """The larger files are kept compressed."""
    packed = stored.with_name(f"{stored.name}.xz")
    target.write_bytes(
        lzma.decompress(packed.read_bytes()) if packed.exists() else stored.read_bytes()
    )
    return target


def levels_from_stored(version, operator, model, images):
    picture = tonewright.tonemap(tonewright.read(images / "hdr/0.pfm"), operator, model=model)
    stored = cv2.imread(str(STORED / f"version_{version}/{operator}.png"))
    return np.abs(picture.astype(int) - stored).mean()


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (1, "natural.onnx"),
        (1, "diffusion.safetensors"),
        (2, "natural.onnx"),
        (2, "diffusion.onnx"),
        ("2_nights", "natural.onnx"),
        (3, "natural.onnx"),
        (4, "natural.onnx"),
    ],
)
def test_a_model_gives_the_picture_that_it_gave(version, name, images, monkeypatch, tmp_path):
    if version == 1:
        monkeypatch.setattr("tonewright.operators.diffusion.sampling.pure_noise", torch_noise)
    model = copy_of(STORED / f"version_{version}" / name, tmp_path / name)
    assert levels_from_stored(version, model.stem, model, images) < 1


@pytest.mark.parametrize(("version", "kind"), [(1, "global_curve"), (2, "natural")])
def test_an_adversarial_recipe_keeps_its_settings(version, kind):
    recipe = load_recipe(str(STORED / f"version_{version}/natural.toml"))
    assert (recipe.generator.kind, recipe.generator.width) == (kind, 4)
    assert (recipe.loss.noise, recipe.schedule.steps) == (1, 5)


def test_a_diffusion_recipe_keeps_its_settings():
    assert load_recipe(str(STORED / "version_1/diffusion.toml")).model.widths == (8, 8)


@pytest.mark.slow
def test_a_run_that_stopped_in_pretraining_goes_on_with_its_meter_as_it_stands(
    images, tmp_path, monkeypatch
):
    monkeypatch.setattr("tonewright.training.export.export_model", lambda *_: None)
    stored = STORED / "version_2_nights/pretraining_checkpoint.safetensors"
    checkpoint = copy_of(stored, tmp_path / "checkpoint.safetensors")
    train(
        load_recipe(str(stored.with_name("natural.toml"))), images / "hdr", images / "ldr", tmp_path
    )
    before, after = load_file(stored), load_file(checkpoint)
    changed = {
        name.split(".")[1]
        for name in before
        if name.startswith("networks/average.") and (before[name] != after[name]).any()
    }
    assert changed == {"reader"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "operator", "step"),
    [
        (1, "natural", 4),
        (1, "diffusion", 5),
        (2, "natural", 4),
        ("2_nights", "natural", 4),
        (3, "natural", 4),
    ],
)
def test_a_checkpoint_resumes_to_the_model_that_it_led_to(
    version, operator, step, images, tmp_path, monkeypatch
):
    monkeypatch.setattr("tonewright.training.diffusion.export.export_diffusion", lambda *_: None)
    folder = STORED / f"version_{version}"
    copy_of(folder / f"{operator}_checkpoint.safetensors", tmp_path / "checkpoint.safetensors")
    recipe, messages = load_recipe(str(folder / f"{operator}.toml")), []
    model = train(recipe, images / "hdr", images / "ldr", tmp_path, on_message=messages.append)
    assert messages[0].startswith(f"Resuming at step {step}")
    log = (tmp_path / "log.jsonl").read_text().splitlines()
    assert [json.loads(row)["step"] for row in log][-2:] == [step, 6]
    assert levels_from_stored(version, operator, model, images) < 2
