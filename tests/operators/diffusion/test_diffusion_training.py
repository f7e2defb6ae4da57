"""Both bases, through the one trainer."""

import json
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from diffusers import AutoencoderKL, PNDMScheduler, UNet2DConditionModel
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from typer.testing import CliRunner

from tonewright import FileError, tonemap
from tonewright.cli import app
from tonewright.image.rgb import linear_to_srgb, luminance
from tonewright.operators.diffusion.decomposition import blur, conditions_of, decompose
from tonewright.operators.diffusion.model import StructureDiffusion, load_model
from tonewright.operators.diffusion.model_file import Design
from tonewright.training.diffusion import export as diffusion_export
from tonewright.training.diffusion.crops import load_crop_data
from tonewright.training.diffusion.step import DiffusionTraining
from tonewright.training.recipe import load_recipe, parse_recipe
from tonewright.training.trainer import train

pytestmark = pytest.mark.slow

TINY = """
format_version = 1
method = "diffusion"
[model]
widths = [8, 8]
working_size = 64
[data]
crop_size = 32
validation_share = 0
[schedule]
autoencoder_steps = 4
control_steps = 4
refinement_steps = 4
batch_size = 2
checkpoint_every = 1
"""
TINY_STABLE = """
format_version = 1
method = "diffusion"
[model]
base = "to be named"
working_size = 64
[data]
crop_size = 64
validation_share = 0
[schedule]
autoencoder_steps = 0
control_steps = 2
refinement_steps = 2
batch_size = 2
weighting = "noise"
"""


def run_command(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def changed_parts(before, after):
    return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


@pytest.fixture(scope="module")
def run(photographs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compact")
    (folder / "tiny.toml").write_text(TINY)
    result = run_command("train", folder / "tiny.toml", "--ldr", photographs, "-o", folder / "run")
    assert result.stdout == f"{folder / 'run/model.safetensors'}\n"
    return folder / "run"


@pytest.fixture(scope="module")
def stable_diffusion(tmp_path_factory):
    """A randomly initialised checkpoint in the layout of Stable Diffusion 1.x."""
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    folder = tmp_path_factory.mktemp("stable-diffusion")
    torch.manual_seed(0)
    vocabulary = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    (folder / "tokenizer").mkdir()
    (folder / "tokenizer/vocab.json").write_text(json.dumps(vocabulary))
    (folder / "tokenizer/merges.txt").write_text("#version: 0.2\n")
    tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer", model_max_length=77)
    text = CLIPTextConfig(
        vocab_size=2,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    parts = {
        "tokenizer": tokenizer,
        "text_encoder": CLIPTextModel(text),
        "vae": AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=(4,) * 4,
            norm_num_groups=2,
        ),
        "unet": UNet2DConditionModel(
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            block_out_channels=(8, 16),
            layers_per_block=1,
            norm_num_groups=4,
            attention_head_dim=2,
            cross_attention_dim=16,
        ),
        "scheduler": PNDMScheduler(
            beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", steps_offset=1
        ),
    }
    for name, part in parts.items():
        part.save_pretrained(folder / name)
    return folder


def test_a_run_on_photographs_alone_leaves_models_that_map(run, room):
    log = [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
    stages = [list(row)[1] for row in log]
    assert stages == ["autoencoder"] * 4 + ["control"] * 4 + ["refinement"] * 4
    assert "halo" in log[-1]
    first, second = (
        tonemap(room, "diffusion", model=run / name, steps=2, dtype=np.uint16)
        for name in ("stage1.safetensors", "model.safetensors")
    )
    assert first.std() > 5000
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(("shape", "steps"), [((300, 400), 20), ((60, 700), 1), ((900, 200), 3)])
def test_the_export_gives_the_picture_of_pytorch(run, room, shape, steps):
    scene = np.resize(room, (*shape, 3))
    exported, original, earlier = (
        255 * tonemap(scene, "diffusion", model=run / name, steps=steps, dtype=np.float32)
        for name in ("model.onnx", "model.safetensors", "stage1.safetensors")
    )
    assert np.abs(exported - original).max() < 0.02 < np.abs(exported - earlier).max()
    assert b"site-packages" not in (run / "model.onnx").read_bytes()


@pytest.fixture
def no_export(monkeypatch):
    """An export takes longer than the run."""
    monkeypatch.setattr(diffusion_export, "export_diffusion", lambda *_: None)


def test_a_longer_stage_1_goes_on_from_its_end_and_repeats_stage_2(
    run, photographs, tmp_path, no_export
):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    longer = parse_recipe(tomllib.loads(TINY.replace("control_steps = 4", "control_steps = 6")))
    messages = []
    train(longer, None, photographs, tmp_path, on_message=messages.append)
    assert messages[0].startswith("Resuming at step 8")
    log = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [list(row)[1] for row in log[4:]] == ["control"] * 6 + ["refinement"] * 4


def test_flattening_takes_texture_from_the_luma_condition_alone(photographs):
    data = load_crop_data(parse_recipe(tomllib.loads(TINY)), None, photographs, lambda *_: None)
    settings = TINY.replace("crop_size = 32", "crop_size = 32\nflattening = [3, 3]")
    plain, flat = (
        data.batch(0),
        replace(data, recipe=parse_recipe(tomllib.loads(settings))).batch(0),
    )
    assert torch.equal(plain.photographs, flat.photographs)
    assert torch.equal(plain.structure, flat.structure)
    before, after = (each.luma[0, 0].numpy() for each in (plain, flat))
    assert (after - blur(after, 5)).std() < 0.7 * (before - blur(before, 5)).std()


@pytest.mark.parametrize("stop", [3, 10])
def test_a_stopped_run_resumes_exactly(run, photographs, tmp_path, stop, no_export):
    def interrupt(message):
        if message.startswith(f"step {stop}/"):
            raise KeyboardInterrupt

    recipe = parse_recipe(tomllib.loads(TINY))
    with pytest.raises(KeyboardInterrupt):
        train(recipe, None, photographs, tmp_path, on_message=interrupt)
    train(recipe, None, photographs, tmp_path)
    for name in ("checkpoint.safetensors", "stage1.safetensors", "model.safetensors"):
        assert (tmp_path / name).read_bytes() == (run / name).read_bytes(), name


def test_each_stage_trains_its_own_parts_and_lowers_its_loss(photographs):
    settings = tomllib.loads(TINY)
    settings["schedule"] |= dict.fromkeys(
        ["autoencoder_steps", "control_steps", "refinement_steps"], 12
    )
    recipe = parse_recipe(settings)
    batch = load_crop_data(recipe, None, photographs, lambda *_: None).batch(0)
    training = DiffusionTraining(recipe, Accelerator())
    for start, parts in [
        (0, {"autoencoder", "refiner"}),
        (12, {"denoiser", "control"}),
        (24, {"denoiser", "control", "refiner"}),
    ]:
        before = {name: each.clone() for name, each in training.model.state_dict().items()}
        losses = [sum(training.step(start + step, batch).values()) for step in range(12)]
        assert losses[-1] < losses[0]
        assert changed_parts(before, training.model.state_dict()) == parts


def test_the_papers_recipe_holds_its_figures():
    recipe = load_recipe("zhu2024")
    model, schedule = recipe.model, recipe.schedule
    assert (model.working_size, model.tile_size, recipe.data.crop_size) == (960, 640, 640)
    assert schedule.control_steps == schedule.refinement_steps == 200 * 2650 / schedule.batch_size
    assert (schedule.batch_size, schedule.learning_rate, schedule.weighting) == (8, 1e-5, "noise")


def test_a_stable_diffusion_checkpoint_trains_and_maps(
    stable_diffusion, photographs, room, tmp_path, monkeypatch
):
    (tmp_path / "tiny.toml").write_text(TINY_STABLE)
    monkeypatch.chdir(stable_diffusion.parent)
    folders = ["--base", stable_diffusion.name, "--ldr", photographs, "-o", tmp_path]
    assert run_command("train", tmp_path / "tiny.toml", *folders).exit_code == 0
    monkeypatch.chdir(tmp_path)

    first, second = (load_file(f"{name}.safetensors") for name in ("stage1", "model"))
    assert {name.split(".")[0] for name in second} == {"control", "refiner", "prompt"}
    assert changed_parts(first, second) == {"control", "refiner"}
    assert second["prompt"].shape == (1, 77, 16)
    model = load_model(tmp_path / "model.safetensors")
    assert model.control.trunk.controlnet_mid_block.weight.any()
    assert model.refiner[0].conv_in.weight[:, 3].any()
    picture = tonemap(room, "diffusion", model="model.safetensors", steps=3)
    assert picture.shape == room.shape
    assert picture.std() > 10


def test_a_cached_base_is_not_looked_up_again(stable_diffusion, tmp_path, monkeypatch):
    cached, revision = tmp_path / "models--someone--base", "0" * 40
    shutil.copytree(stable_diffusion, cached / "snapshots" / revision)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(revision)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("the hub was asked"))
    model = StructureDiffusion(Design(base="someone/base"))
    assert list(model.denoiser.config.block_out_channels) == [8, 16]


def test_refinement_restores_structure_through_the_real_autoencoder(
    stable_diffusion, room, tmp_path
):
    try:
        vae = snapshot_download(
            "stabilityai/sd-vae-ft-mse", allow_patterns=["config.json", "*.safetensors"]
        )
    except OSError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")
    (tmp_path / "vae").symlink_to(vae)
    for name in ("unet", "scheduler"):
        (tmp_path / name).symlink_to(stable_diffusion / name)
    model = StructureDiffusion(Design(base=str(tmp_path))).requires_grad_(False)

    light = luminance(np.ascontiguousarray(room[120:184, 140:204]))
    plane = linear_to_srgb(light / light.max())
    planes = (plane, *conditions_of(plane, 5))
    image, structure, luma = (torch.from_numpy(each)[None, None] for each in planes)
    rng = torch.Generator().manual_seed(0)
    spoiled = luma + 0.03 * torch.randn(image.shape, generator=rng)

    def likeness(latent):
        found = decompose(model.autoencoder.decode(latent, luma)[0, 0].numpy()).structure
        return np.corrcoef(found.ravel(), structure.ravel())[0, 1]

    latent = model.autoencoder.encode(spoiled, luma)
    refined = model.refine(latent, torch.tensor([900]), structure, luma, gamma=2)
    # The autoencoder loses much of the structure even of the true image.
    best = likeness(model.autoencoder.encode(image, luma))
    assert likeness(latent) < 0.1 * best
    assert likeness(refined) > 0.7 * best


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("scheduler/scheduler_config.json", {"prediction_type": "sample"}, "neither noise"),
        ("vae/config.json", {"shift_factor": 0.1}, "1.x kind"),
    ],
)
def test_another_kind_of_checkpoint_is_refused(stable_diffusion, tmp_path, file, changes, cause):
    shutil.copytree(stable_diffusion, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text(json.dumps(json.loads((tmp_path / file).read_text()) | changes))
    with pytest.raises(FileError, match=cause):
        StructureDiffusion(Design(base=str(tmp_path)))


def test_wrong_usage_and_a_folder_that_is_no_checkpoint_are_named(photographs, tmp_path):
    folders = ["--ldr", photographs, "-o", tmp_path / "run"]
    for arguments, cause in [
        (["natural"], "--hdr"),
        (["diffusion", "--base", tmp_path], "zhu2024"),
    ]:
        result = run_command("train", *arguments, *folders)
        assert result.exit_code == 2
        assert cause in result.stderr
    with pytest.raises(FileError, match="cannot open this Stable Diffusion checkpoint"):
        run_command("train", "zhu2024", "--base", tmp_path, *folders)
    assert not (tmp_path / "run").exists()
