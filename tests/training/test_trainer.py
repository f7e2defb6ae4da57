import json
import os
import shutil
import subprocess
import sys
from fractions import Fraction

import numpy as np
import onnx
import pytest
import torch
from accelerate import Accelerator
from safetensors.torch import load_file

from tonewright import FileError, Scene, tonemap
from tonewright.operators.onnx_model import load_model
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.tone.reduce import reduce
from tonewright.training.adversarial import AdversarialTraining, build_generator
from tonewright.training.batches import batches
from tonewright.training.data import load_data
from tonewright.training.export import export_model
from tonewright.training.night import NightDetector, night_maps
from tonewright.training.night_examples import make_night_examples
from tonewright.training.recipe import (
    GeneratorRecipe,
    LossRecipe,
    Recipe,
    ScheduleRecipe,
    load_recipe,
)
from tonewright.training.trainer import train
from tonewright.training.validation import as_operator

pytestmark = pytest.mark.slow


def arguments(workshop, run):
    folders = ["--hdr", workshop / "hdr", "--ldr", workshop / "ldr", "-o", run]
    return [str(each) for each in ("train", workshop / "tiny.toml", *folders)]


def weights(run):
    return load_file(run / "checkpoint.safetensors")


@pytest.fixture(scope="module")
def run(cli, workshop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    result = cli(*arguments(workshop, folder))
    assert result.returncode == 0, result.stderr
    assert result.stdout == f"{folder / 'model.onnx'}\n"
    return folder


def test_a_run_leaves_scores_samples_and_a_model_that_map_runs(cli, run, workshop, tmp_path):
    log = [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
    assert [row["step"] for row in log if 0 < row.get("tmqi", 0) <= 1] == [20, 30]
    assert len(list(run.glob("samples/*.jpg"))) == 2
    result = cli("map", workshop / "hdr/a.exr", "-o", tmp_path, "--model", run / "model.onnx")
    assert result.returncode == 0, result.stderr
    assert b"site-packages" not in (run / "model.onnx").read_bytes()
    assert b"natural.py" not in (run / "model.onnx").read_bytes()


def test_the_model_holds_the_averaged_weights(run, workshop, room):
    recipe = load_recipe(str(workshop / "tiny.toml"))
    exported = tonemap(room, model=run / "model.onnx", dtype=np.float32)

    def distance(prefix):
        generator = build_generator(recipe)
        generator.load_state_dict(
            {k.removeprefix(prefix): v for k, v in weights(run).items() if k.startswith(prefix)}
        )
        operator = as_operator(generator, recipe.generator.spec)
        return np.abs(render(Scene(room), operator, Controls(), dtype=np.float32) - exported).mean()

    assert distance("networks/average.") < 2e-5 < distance("networks/generator.")


def test_a_killed_run_resumes_exactly(cli, run, workshop, tmp_path):
    command = [sys.executable, "-m", "tonewright", *arguments(workshop, tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("step 10/"))
        process.kill()
    assert not (tmp_path / "model.onnx").exists()
    resumed = cli(*arguments(workshop, tmp_path))
    assert "Resuming at step 1" in resumed.stderr
    for name in ("checkpoint.safetensors", "log.jsonl", "model.onnx"):
        assert (tmp_path / name).read_bytes() == (run / name).read_bytes(), name


def test_batches_made_ahead_by_workers_are_those_made_in_turn(workshop):
    recipe = load_recipe(str(workshop / "tiny.toml"))
    data = load_data(recipe, workshop / "hdr", workshop / "ldr", lambda *_: None)
    in_turn = [data.batch(step, 1) for step in range(2, 6)]
    ahead = list(batches(data, range(2, 6), process=1, workers=2))
    torch.testing.assert_close(ahead, in_turn, rtol=0, atol=0)


def test_two_processes_share_the_training(run, workshop, tmp_path):
    launcher = [
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [sys.executable, "-m", *launcher, "-m", "tonewright", *arguments(workshop, tmp_path)]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert "on 2 x cpu" in result.stderr
    assert result.stdout == f"{tmp_path / 'model.onnx'}\n"
    name = "networks/generator.reader.for_image.bias"
    assert (weights(tmp_path)[name] - weights(run)[name]).abs().max() > 1e-3


@pytest.mark.parametrize("kind", ["natural", "global_curve", "unet"])
def test_the_export_matches_pytorch(kind, room, tmp_path):
    recipe = Recipe(format_version=2, generator=GeneratorRecipe(kind=kind, width=4))
    torch.manual_seed(0)
    generator = build_generator(recipe)
    for parameter in generator.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    export_model(generator, recipe, tmp_path / "model.onnx")
    network, spec = load_model(tmp_path / "model.onnx")
    assert spec == recipe.generator.spec
    for rgb in (room, room[:, 100:180], room[:3]):
        scene = reduce(Scene(rgb), spec)
        span = np.full((1, 1), scene.curve.span, np.float32)
        inputs = [each[None, None] for each in (scene.compressed, scene.coverage, span)]
        expected = as_operator(generator, spec).network(*inputs)
        assert np.ptp(expected) > 0.01
        assert np.abs(network(*inputs) - expected).max() < 1e-4


def before_and_after(workshop, generator, measure, *, pretrain_steps=20, steps=50):
    """`measure` of the generator and a batch, around training on the adversarial loss alone."""
    recipe = load_recipe(str(workshop / "tiny.toml"))
    changes = {
        "generator": recipe.generator.model_copy(update=generator),
        "data": recipe.data.model_copy(update={"undone_share": 0}),
        "loss": LossRecipe(structure=0),
        "schedule": ScheduleRecipe(
            pretrain_steps=pretrain_steps, batch_size=4, meter_batch_size=12, learning_rate=3e-3
        ),
    }
    recipe = recipe.model_copy(update=changes)
    data = load_data(recipe, workshop / "hdr", workshop / "ldr", lambda *_: None)
    training = AdversarialTraining(recipe, Accelerator())
    probe = data.batch(999)
    before = measure(training.average, probe)
    for step in range(pretrain_steps + steps):
        training.step(step, data.batch(step))
    return before, measure(training.average, probe)


def test_a_global_curve_moves_toward_the_brightness_of_the_photographs(workshop):
    """They are brighter than anything that the untrained generator makes."""
    before, after = before_and_after(
        workshop,
        {"kind": "global_curve", "compression": "adaptive"},
        lambda generator, batch: generator(*batch.scenes).mean(),
    )
    assert after > before + 0.02


def test_natural_moves_toward_the_local_contrast_of_the_photographs(workshop):
    def gap(generator, batch):
        ours, theirs = (
            each.diff().abs().mean() for each in (generator(*batch.scenes), batch.photographs)
        )
        return (ours / theirs).log().abs()

    before, after = before_and_after(workshop, {}, gap)
    assert after < before - 0.02


def test_the_light_meter_learns_the_key_of_photographs(workshop):
    def error(generator, batch):
        return (
            (generator.key(*batch.easy_scenes) - batch.easy_luma.mean((2, 3), True)[0]).abs().mean()
        )

    before, after = before_and_after(workshop, {}, error, pretrain_steps=40, steps=0)
    assert after < before / 2


def test_the_night_detector_learns_to_tell_made_up_nights(workshop):
    def error(generator, _):
        recipe = load_recipe(str(workshop / "tiny.toml"))
        data = load_data(recipe, workshop / "hdr", workshop / "ldr", lambda *_: None)
        unseen = make_night_examples(data, 200, np.random.default_rng(1), lambda _: None)
        misses = [generator.night(maps.float()).sigmoid() - answers for maps, answers in unseen]
        return torch.cat(misses).square().mean()

    before, after = before_and_after(workshop, {"width": 12}, error, pretrain_steps=80, steps=0)
    # Guessing the share of nights for every scene would give about 0.23.
    assert after < 0.19 < before


def test_each_member_of_the_night_detector_answers_as_it_would_alone():
    torch.manual_seed(0)
    together, alone = (NightDetector(4, members, Fraction(1)) for members in (3, 1))
    maps = torch.randn(2, 10, 8, 12)
    for member in range(3):
        alone.load_state_dict({k: v.chunk(3)[member] for k, v in together.state_dict().items()})
        torch.testing.assert_close(alone(maps)[:, 0], together(maps)[:, member])


@pytest.mark.parametrize("working_size", [256, 320, 512, 1024])
def test_the_night_detector_sees_a_working_image_at_the_size_of_its_views(working_size):
    recipe = Recipe(format_version=2, generator={"width": 4, "working_size": working_size})
    generator, seen = build_generator(recipe), []
    generator.night.register_forward_pre_hook(lambda _, maps: seen.append(maps[0].shape))
    image, span = torch.ones(1, 1, working_size, working_size), torch.ones(1, 1, 1, 1)
    generator.night.weight(span[0], image, image, span)
    # The image, and its mirror image.
    assert seen == 2 * [night_maps(image[..., :256, :256], span).shape]


def test_a_folder_is_never_taken_over(run, workshop, tmp_path):
    recipe = load_recipe(str(workshop / "tiny.toml"))
    hdr, ldr = workshop / "hdr", workshop / "ldr"
    with pytest.raises(FileError, match="another recipe"):
        train(recipe.model_copy(update={"seed": 1}), hdr, ldr, run)
    with pytest.raises(FileError, match="other images"):
        train(recipe, hdr / "panoramas", ldr, run)
    shutil.copy(run / "model.onnx", tmp_path)
    with pytest.raises(FileError, match="would be replaced"):
        train(recipe, hdr, ldr, tmp_path)
    (tmp_path / "checkpoint.safetensors").write_bytes(b"half of one")
    with pytest.raises(FileError, match="damaged"):
        train(recipe, hdr, ldr, tmp_path)


def test_a_damaged_foreign_or_newer_model_is_named(run, room, tmp_path):
    model, path = onnx.load(run / "model.onnx"), tmp_path / "model.onnx"
    for metadata, cause in [
        ({}, "not a Tonewright"),
        ({"tonewright": '{"format_version": 3}'}, "newer"),
    ]:
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        with pytest.raises(FileError, match=cause):
            tonemap(room, model=path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(FileError, match="damaged"):
        tonemap(room, model=path)
