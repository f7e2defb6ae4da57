"""A damaged model or checkpoint is refused, and never takes the place of a good model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file, safe_open, save_file

import tonewright
from tonewright import FileError
from tonewright.operators.registry import SHIPPED_MODELS
from tonewright.training import export
from tonewright.training.diffusion import export as diffusion_export
from tonewright.training.recipe import load_recipe
from tonewright.training.trainer import CHECKPOINT, train

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "version_1"
OPERATORS = ["natural", "diffusion"]


@pytest.fixture(scope="module", autouse=True)
def quick_exports():
    """An export takes longer than the run. These write the weights alone."""

    def write_weights(network, recipe, path):
        save_file({k: v.clone().contiguous() for k, v in network.state_dict().items()}, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "export_model", write_weights)
        patch.setattr(diffusion_export, "export_diffusion", write_weights)
        yield


def run_in(folder, operator, images, **schedule):
    recipe, messages = load_recipe(str(STORED / f"{operator}.toml")), []
    recipe = recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update=schedule)})
    model = train(recipe, images / "hdr", images / "ldr", folder, on_message=messages.append)
    return model, messages


@pytest.fixture(scope="module")
def models(images, tmp_path_factory):
    return {each: run_in(tmp_path_factory.mktemp("run"), each, images)[0] for each in OPERATORS}


def damaged_copies(content):
    rng, label = np.random.default_rng(0), content.index(b"tonewright-sha256")
    version = content.index(b"format_version", label)
    places = [label, label + 30, content.index(b"2", version), *rng.integers(len(content), size=9)]
    for place in places:
        yield content[:place] + bytes([content[place] ^ 3]) + content[place + 1 :]
    half = len(content) // 2
    yield from (content[:half].ljust(len(content), b"\0"), content[:half], content + b"\0", b"")


@pytest.mark.parametrize(("operator", "own"), [("unet", 0), ("diffusion", 0), ("diffusion", 1)])
def test_any_change_to_a_model_is_refused(operator, own, models, tmp_path):
    model = models[operator] if own else SHIPPED_MODELS / f"{operator}.onnx"
    for content in damaged_copies(model.read_bytes()):
        (tmp_path / model.name).write_bytes(content)
        with pytest.raises(FileError, match="damaged"):
            tonewright.tonemap(np.ones((8, 8)), operator, model=tmp_path / model.name)


def test_a_damaged_checkpoint_leaves_the_model_alone(models, images, tmp_path):
    model = models["natural"]
    shutil.copy(model, tmp_path)
    for content in list(damaged_copies((model.parent / CHECKPOINT).read_bytes()))[::3]:
        (tmp_path / CHECKPOINT).write_bytes(content)
        with pytest.raises(FileError, match="damaged"):
            run_in(tmp_path, "natural", images)
    assert (tmp_path / model.name).read_bytes() == model.read_bytes()


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("damage", ["half zeroed", "block zeroed", "block of noise"])
def test_damage_to_a_version_1_checkpoint_is_found(operator, damage, images, tmp_path):
    content = bytearray((STORED / f"{operator}_checkpoint.safetensors").read_bytes())
    if damage == "half zeroed":
        content[len(content) // 2 :] = bytes(len(content) - len(content) // 2)
    else:
        block = np.random.default_rng(0).bytes(4096) if "noise" in damage else bytes(4096)
        content[-8192:-4096] = block
    (tmp_path / CHECKPOINT).write_bytes(content)
    with pytest.raises(FileError, match="damaged"):
        run_in(tmp_path, operator, images)
    assert [path.name for path in tmp_path.iterdir()] == [CHECKPOINT]


def test_a_finished_version_1_checkpoint_does_not_replace_its_model(models, images, tmp_path):
    with safe_open(models["natural"].parent / CHECKPOINT, "pt") as file:
        described = json.loads(file.metadata()["tonewright"])
    described |= {"checksum": None, "format_version": 1}
    tensors = load_file(models["natural"].parent / CHECKPOINT)
    tensors[next(name for name in tensors if name.startswith("networks/average"))] += 0.1
    save_file(tensors, tmp_path / CHECKPOINT, {"tonewright": json.dumps(described)})
    shutil.copy(models["natural"], tmp_path)
    model, _ = run_in(tmp_path, "natural", images)
    assert model.read_bytes() == models["natural"].read_bytes()


def test_more_steps_extend_a_finished_run_as_if_it_had_never_stopped(models, images, tmp_path):
    shutil.copytree(models["natural"].parent, tmp_path / "extended")
    extended, messages = run_in(tmp_path / "extended", "natural", images, steps=7)
    assert messages[0].startswith("Resuming at step 6")
    straight, _ = run_in(tmp_path / "straight", "natural", images, steps=7)
    assert extended.read_bytes() == straight.read_bytes() != models["natural"].read_bytes()
    for changes in ({"steps": 5}, {"steps": 9, "batch_size": 3}):
        with pytest.raises(FileError, match="another recipe"):
            run_in(tmp_path / "extended", "natural", images, **changes)
