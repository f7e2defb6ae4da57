import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from accelerate import Accelerator
from safetensors.torch import load_file

from tonewright import FileError, Scene, tonemap
from tonewright.operators.natural import NaturalOperator
from tonewright.operators.onnx_model import load_model
from tonewright.operators.weights import load_part
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import reduce
from tonewright.training.adversarial.examples import load_data
from tonewright.training.adversarial.step import AdversarialTraining, build_generator
from tonewright.training.export import export_model
from tonewright.training.natural.generator import Generator
from tonewright.training.natural.meter import Meter
from tonewright.training.natural.model import NaturalModel
from tonewright.training.recipe import AdversarialRecipe, load_recipe
from tonewright.training.trainer import batches, train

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
        generator, meter = Generator(recipe.generator.widths), Meter()
        generator.load_state_dict(
            {k.removeprefix(prefix): v for k, v in weights(run).items() if k.startswith(prefix)}
        )
        assert load_part(meter, "meter", weights(run))
        operator = NaturalOperator(NaturalModel(generator, meter), recipe.generator.spec)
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
    recipe = AdversarialRecipe(format_version=2, data={"view_size": 64}, schedule={"batch_size": 2})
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
    name = "networks/generator.head.weight"
    assert (weights(tmp_path)[name] - weights(run)[name]).abs().max() > 1e-3


@pytest.mark.parametrize("kind", ["natural", "global_curve", "unet"])
def test_the_export_matches_pytorch(kind, room, tmp_path):
    recipe = AdversarialRecipe(format_version=2, generator={"kind": kind, "width": 4})
    torch.manual_seed(0)
    generator = build_generator(recipe).requires_grad_(False)
    for parameter in generator.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    export_model(generator, recipe, tmp_path / "model.onnx")
    network, spec = load_model(tmp_path / "model.onnx")
    assert spec == recipe.generator.spec
    for rgb in (room, room[:, 100:180], room[:3]):
        scene = reduce(Scene(rgb), spec)
        span = np.full((1, 1), scene.curve.span, np.float32)
        inputs = [each[None, None] for each in (scene.compressed, scene.coverage, span)]
        expected = generator(*map(torch.from_numpy, inputs)).numpy()
        assert np.ptp(expected) > 0.01
        assert np.abs(network(*inputs) - expected).max() < 1e-4
    if kind != "unet":
        other = [inputs[0] ** 2, *inputs[1:]]
        tables, scalars = network.globals(*other)
        metering = Metering(scene.curve, tables=tables, scalars=scalars)
        held = generator.render(*map(torch.from_numpy, other))[1:]
        locked = generator.render(*map(torch.from_numpy, inputs), torch.ones(1), *held)[0].numpy()
        assert np.abs(network(*inputs, held=metering) - locked).max() < 1e-4
        assert np.abs(expected - locked).max() > 0.01


def test_a_global_curve_moves_toward_the_brightness_of_the_photographs(workshop):
    """They are brighter than anything that the untrained generator makes."""
    recipe = AdversarialRecipe(
        format_version=2,
        generator={"kind": "global_curve", "width": 4, "working_size": 128},
        data={"view_size": 64, "opening_share": 0.5, "noise_share": 0.5},
        loss={"structure": 0},
        schedule={"pretrain_steps": 20, "batch_size": 4, "learning_rate": 3e-3},
    )
    data = load_data(recipe, workshop / "hdr", workshop / "ldr", lambda *_: None)
    training, probe = AdversarialTraining(recipe, Accelerator()), data.batch(999)
    before = training.average(*probe.scenes).mean()
    for step in range(70):
        training.step(step, data.batch(step))
    assert training.average(*probe.scenes).mean() > before + 0.02


def test_a_run_starts_from_a_model_beside_its_recipe_and_can_keep_its_meter(
    run, workshop, room, tmp_path
):
    shutil.copy(run / "model.onnx", tmp_path / "earlier.onnx")
    text = (workshop / "tiny.toml").read_text().replace("examples = 40", "examples = 0")
    (tmp_path / "r.toml").write_text('start = "earlier.onnx"' + text.replace("= 30", "= 0"))
    recipe = load_recipe(str(tmp_path / "r.toml"))
    model = train(recipe, workshop / "hdr", workshop / "ldr", tmp_path / "run")
    assert np.array_equal(tonemap(room, model=model), tonemap(room, model=run / "model.onnx"))
    assert str(tmp_path).encode() not in model.read_bytes()

    wider = recipe.model_copy(update={"generator": type(recipe.generator)(widths=(8, 8))})
    with pytest.raises(FileError, match="no weights for a generator of this recipe"):
        train(wider, workshop / "hdr", workshop / "ldr", tmp_path / "wider")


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
        ({"tonewright": '{"format_version": 99}'}, "newer"),
    ]:
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        with pytest.raises(FileError, match=cause):
            tonemap(room, model=path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(FileError, match="damaged"):
        tonemap(room, model=path)
