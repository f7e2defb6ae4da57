"""Model files of both kinds, and the two runtimes."""

import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import save_file

import tonewright
from tonewright import FileError, TonewrightError, tonemap
from tonewright.operators.diffusion.model import save_model
from tonewright.operators.diffusion.model_file import METADATA_KEY
from tonewright.operators.registry import SHIPPED_MODELS
from tonewright.training.recipe import load_recipe, parse_recipe

PLAIN_INSTALL = """
import sys
for name in ("torch", "diffusers", "safetensors", "pydantic", "scipy", "onnx"):
    sys.modules[name] = None
from tonewright.cli import main
main()
"""


def test_the_shipped_weights_come_from_the_shipped_recipe():
    (entry,) = onnx.load(SHIPPED_MODELS / "diffusion.onnx").metadata_props
    assert parse_recipe(json.loads(entry.value)["recipe"]) == load_recipe("diffusion")


@pytest.mark.slow
def test_only_a_safetensors_model_needs_the_extra(network, room, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", PLAIN_INSTALL, *arguments, "--steps", "2"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    tonewright.write(tmp_path / "room.exr", room)
    assert run("map", "room.exr", "--operator", "diffusion", "-o", "a.png").returncode == 0
    assert run("fuse", "a.png", "a.png", "-o", "b.png").returncode == 0
    save_model(network, {}, tmp_path / "own.safetensors")
    assert "[diffusion]" in run("fuse", "a.png", "a.png", "--model", "own.safetensors").stderr


def test_a_missing_damaged_foreign_or_newer_model_is_named(network, room, tmp_path):
    def refused(cause, model=tmp_path / "model.safetensors"):
        with pytest.raises(FileError, match=cause):
            tonemap(room, "diffusion", model=model)

    refused("no such file")
    refused("not a Tonewright diffusion model", SHIPPED_MODELS / "unet.onnx")
    tensors = {name: each.contiguous() for name, each in network.own_parts().state_dict().items()}
    described = {"format_version": 1, "design": asdict(network.design)}
    for weights, changes, cause in [
        (tensors, {"format_version": 99}, "newer"),
        (tensors, {"format_version": 2}, "checksum is missing"),
        (tensors, {"design": {"widths": [8, 16]}}, "damaged"),
        (tensors, {"design": {"working_size": 10**6}}, "damaged"),
        ({name: each * torch.nan for name, each in tensors.items()}, {}, "not numbers"),
    ]:
        metadata = {METADATA_KEY: json.dumps(described | changes)}
        save_file(weights, tmp_path / "model.safetensors", metadata)
        refused(cause)
    save_file(tensors, tmp_path / "model.safetensors")
    refused("not a Tonewright diffusion model")


def test_weights_that_overflow_give_an_error_and_no_picture(network, room, tmp_path):
    for weight in network.parameters():
        weight *= 1e6
    save_model(network, {}, tmp_path / "model")
    with pytest.raises(TonewrightError, match="did not give a picture"):
        tonemap(room, "diffusion", model=tmp_path / "model", steps=2)


def test_loading_leaves_the_callers_random_numbers_alone(network, room, tmp_path):
    save_model(network, {}, tmp_path / "model")
    before = torch.get_rng_state()
    tonemap(room, "diffusion", model=tmp_path / "model", steps=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_in_pytorch_one_thread_gives_the_bytes_of_two(network, room, tmp_path):
    save_model(network, {}, tmp_path / "model")
    before, pictures = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        pictures.append(tonemap(room, "diffusion", model=tmp_path / "model", steps=2, dtype="u2"))
    torch.set_num_threads(before)
    assert np.array_equal(*pictures)
