"""What docs/reproducing.md promises."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import tonewright
from tonewright.training.adversarial.examples import load_data
from tonewright.training.adversarial.step import build_generator
from tonewright.training.recipe import load_recipe, parse_recipe

REPOSITORY = Path(__file__).parents[2]


def test_the_papers_generator_has_its_parameters():
    paper = load_recipe("vinker2021")
    no_square = paper.generator.model_copy(update={"square": False})
    millions = [
        round(sum(each.numel() for each in build_generator(recipe).parameters()) / 1e6, 2)
        for recipe in (paper, paper.model_copy(update={"generator": no_square}))
    ]
    assert millions == [4.49, 4.09]


def test_the_papers_recipe_trains_on_two_rescaled_halves_of_each_image(tmp_path):
    wide = np.full((300, 500, 3), 0.2, np.float32)
    wide[:, 250:] = 0.8
    for folder, name, image in (("hdr", "a.exr", wide), ("ldr", "a.png", wide.swapaxes(0, 1))):
        (tmp_path / folder).mkdir()
        tonewright.write(tmp_path / folder / name, np.ascontiguousarray(image))
    data = load_data(load_recipe("vinker2021"), tmp_path / "hdr", tmp_path / "ldr", lambda *_: None)
    for first, second in (data.scenes, data.photographs):
        assert first.shape == second.shape == (256, 256)
        assert first.max() < 0.3 * second.min()


def test_limits_that_no_photograph_meets_are_named(workshop):
    limits = {"view_size": 64, "photo_mean": [0, 1]}
    recipe = parse_recipe({"format_version": 2, "data": limits})
    data = load_data(recipe, workshop / "hdr", workshop / "ldr", lambda *_: None)
    with pytest.raises(tonewright.InputError, match="photo_mean and photo_contrast"):
        data.batch(0)


def test_the_pages_script_splits_the_sets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(4):
        for name in (f"results_20171023/{index}/merged.dng", f"DIV2K/HR/{index}.png"):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).touch()
    page = (REPOSITORY / "docs/reproducing.md").read_text("utf-8")
    Path("split.py").write_text(re.search(r"```python(.*?)```", page, re.DOTALL)[1])
    runpy.run_path("split.py")
    for folder in ("hdrplus", "div2k"):
        parts = [{each.stem for each in Path(folder, part).iterdir()} for part in ("train", "test")]
        assert [len(each) for each in (*parts, parts[0] | parts[1])] == [2, 2, 4]


@pytest.mark.slow
def test_the_benchmark_prints_the_published_table_beside_ours(room, tmp_path, monkeypatch, capsys):
    (tmp_path / "survey").mkdir()
    tonewright.write(tmp_path / "survey/room.exr", room)
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    main = runpy.run_path(str(REPOSITORY / "benchmarks/papers.py"))["main"]
    main(tmp_path / "survey", tmp_path / "work", size=320, only=["natural", "unet-full-size"])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()]
    scores = {row[0]: float(row[1]) for row in rows[2:]}
    assert scores["Vinker et al., as published"] == 0.919
    (scene,) = (tmp_path / "work/scenes-320").iterdir()
    rgb = tonewright.read(scene)
    expected = tonewright.metrics.tmqi(rgb, tonewright.tonemap(rgb, metering="average")).tmqi
    assert scores["**Tonewright natural**, 1 images"] == pytest.approx(expected, abs=6e-4)
    assert len(scores) == 14 + 2
