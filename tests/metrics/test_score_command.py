import json
import subprocess
import sys

import numpy as np
import pytest

from tonewright import Scene, read, tonemap, write
from tonewright.metrics import NiqeModel, btmqi, niqe, tmqi
from tonewright.metrics.pictures import read_picture


@pytest.fixture
def pair(tmp_path):
    def save(picture):
        write(tmp_path / "scene.exr", np.exp(picture / np.float32(40)))
        write(tmp_path / "picture.png", picture)
        return tmp_path / "scene.exr", tmp_path / "picture.png"

    return save


def test_json_holds_the_librarys_scores(cli, pair, photograph, regressor):
    picture, model = photograph(), regressor(np.ones((2, 11)), [1, 2], gamma=0.001)
    hdr, ldr = pair(picture)
    done = cli("score", hdr, ldr, "--json", "--btmqi-model", model)
    assert (done.returncode, done.stderr) == (0, "")
    expected = tmqi(read(hdr), picture)._asdict()
    expected |= {"niqe": niqe(picture), "btmqi": btmqi(picture, model)}
    assert json.loads(done.stdout) == pytest.approx(expected | {"niqe_model": "tonewright-niqe-1"})


def test_text_names_the_niqe_model(cli, pair, photograph, tmp_path):
    model = NiqeModel.fit([photograph(seed=1), photograph(seed=2)])
    model.save(tmp_path / "mine.npz")
    done = cli("score", *pair(photograph()), "--niqe-model", tmp_path / "mine.npz")
    lines = dict(line.split() for line in done.stdout.splitlines())
    assert lines["niqe_model"] == "mine.npz"
    assert lines["niqe"] == f"{niqe(photograph(), model):.4f}"


@pytest.mark.parametrize("kind", ["small", "black"])
def test_tmqi_is_still_given_where_niqe_cannot_be(cli, pair, photograph, kind):
    picture = photograph(170, 170) if kind == "small" else photograph() * 0
    done = cli("score", *pair(picture), "--json")
    assert (done.returncode, done.stderr) == (0, "")
    scores = json.loads(done.stdout, parse_constant=pytest.fail)
    assert scores["niqe"] is None
    assert 0.5 < scores["tmqi"] <= 1


def test_swapped_arguments_and_unequal_sizes_get_one_line(cli, pair, photograph):
    hdr, ldr = pair(photograph())
    write(ldr, photograph(200, 200))
    for files, cause in [((ldr, hdr), "is an HDR image"), ((hdr, ldr), "is 200x200, but")]:
        done = cli("score", *files, "--json")
        assert (done.returncode, done.stdout) == (1, "")
        (line,) = done.stderr.splitlines()
        assert f"{files[1]}: " in line
        assert cause in line


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_picture_is_read_as_its_exact_code_values(tmp_path, dtype):
    top = np.iinfo(dtype).max
    picture = np.resize(np.arange(top + 1, dtype=dtype), (256, 256, 3))
    write(tmp_path / "levels.png", picture)
    assert np.array_equal(read_picture(tmp_path / "levels.png") / (65535 // top), picture)


def test_importing_the_metrics_is_light():
    code = "import sys, tonewright.metrics; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "tonewright.metrics.pixfid" in loaded
    assert not loaded & {"scipy", "onnx", "onnxruntime", "OpenImageIO", "huggingface_hub", "torch"}


def test_a_gain_map_is_left_out_of_the_picture(tmp_path, room):
    picture, scene = tonemap(room, "curve"), Scene(room)
    write(tmp_path / "plain.jpg", picture, source=scene)
    write(tmp_path / "ultra.jpg", picture, source=scene, gain_map=3.0)
    assert np.asarray(read(tmp_path / "ultra.jpg")).max() > 2
    assert np.array_equal(*(read_picture(tmp_path / name) for name in ("plain.jpg", "ultra.jpg")))
