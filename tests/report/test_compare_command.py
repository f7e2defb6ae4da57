import csv
import json
import os
import shutil

import numpy as np
import pytest

from tonewright import FileError, InputError, read, write
from tonewright.metrics.scorer import mean_scores
from tonewright.operators.registry import SHIPPED_MODELS
from tonewright.report.methods import DEFAULT_OPERATORS, FolderMethod, find_scenes, load_methods
from tonewright.report.pages import Destination, cell
from tonewright.report.views import CROP, choose_crops


@pytest.fixture
def compare(cli, tmp_path):
    def run(*options):
        return cli("compare", "hdr", "--operator", "curve", *options, cwd=tmp_path)

    return run


def test_the_scores_are_those_of_map_and_score(cli, compare, make_folders, tmp_path):
    hdr, _ = make_folders(tmp_path)
    done = compare("--against", "theirs=dim", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    table = json.loads(done.stdout)
    cli("map", hdr / "hall.exr", "--operator", "curve", "-o", tmp_path / "hall.png")
    alone = json.loads(cli("score", hdr / "hall.exr", tmp_path / "hall.png", "--json").stdout)
    assert alone.pop("niqe_model") == table["niqe_model"]
    assert table["images"]["hall.exr"]["curve"] == pytest.approx(alone)
    theirs = [scores["theirs"]["tmqi"] for scores in table["images"].values()]
    assert table["means"]["theirs"]["tmqi"] == pytest.approx(np.mean(theirs))
    assert table["means"]["theirs"]["tmqi"] < table["means"]["curve"]["tmqi"]


def test_failures_are_named_and_kept_out_of_every_mean(compare, make_folders, tmp_path):
    hdr, dim = make_folders(tmp_path, ["a", "b", "c"])
    (dim / "b.png").unlink()
    write(dim / "c.png", np.zeros((180, 180, 3), np.uint8))
    (hdr / "d.exr").write_bytes((hdr / "a.exr").read_bytes()[:2000])
    write(hdr / "e.exr", np.ones((50, 50), np.float32))
    done = compare("--against", dim, "--csv")
    assert done.returncode == 1
    causes = [
        "no picture of b.exr",
        "c.png: the picture is 180x180",
        "d.exr: ",
        "e.exr: TMQI needs",
    ]
    assert all(cause in line for cause, line in zip(causes, done.stderr.splitlines(), strict=True))
    rows = {(row["image"], row["method"]): row for row in csv.DictReader(done.stdout.splitlines())}
    assert ("b.exr", "curve") in rows
    assert rows["(mean)", "curve"]["tmqi"] == rows["a.exr", "curve"]["tmqi"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "no picture of b.exr" in page
    assert str(tmp_path) not in page


def test_a_rerun_gives_the_same_bytes_and_a_change_needs_overwrite(compare, make_folders, tmp_path):
    hdr, _ = make_folders(tmp_path)
    report = tmp_path / "report.html"
    assert compare().stdout == "report.html\n"
    first = report.read_bytes()
    assert (compare().returncode, report.read_bytes()) == (0, first)
    shutil.copy(hdr / "hall.exr", hdr / "yard.exr")
    refused = compare()
    assert (refused.returncode, report.read_bytes()) == (1, first)
    assert "--overwrite" in refused.stderr
    assert compare("--overwrite").returncode == 0
    assert report.read_bytes() != first


@pytest.mark.parametrize("edit_of_a_report", [False, True])
def test_a_users_page_is_never_replaced(tmp_path, edit_of_a_report):
    path = tmp_path / "report.html"
    pending = Destination(path, "abc", overwrite=True)
    if edit_of_a_report:
        pending.write("<p>scores</p>")
    with path.open("a") as file:
        file.write("<p>my notes</p>")
    for attempt in (lambda: Destination(path, "abc", overwrite=True), lambda: pending.write("")):
        with pytest.raises(FileError, match="Tonewright did not write it"):
            attempt()
    assert path.read_text().endswith("my notes</p>")


@pytest.mark.parametrize(
    "options", [["-o", "hdr/hall.exr"], ["--blind", "--csv"], ["--operator", "sepia"]], ids=str
)
def test_wrong_usage_gets_one_line(compare, make_folders, tmp_path, options):
    make_folders(tmp_path)
    done = compare(*options)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert not (tmp_path / "report.html").exists()


def test_the_methods_are_operators_then_models_then_folders(make_folders, tmp_path):
    hdr, dim = make_folders(tmp_path)

    def names(*choice):
        return [method.name for method in load_methods(find_scenes(hdr), *choice)]

    assert names() == list(DEFAULT_OPERATORS)
    model = SHIPPED_MODELS / "natural.onnx"
    assert names(["none"], [model], [str(dim)]) == ["models/natural.onnx", "dim"]
    with pytest.raises(InputError, match="two methods are called curve"):
        names(["curve"], [], [f"curve={dim}"])
    with pytest.raises(InputError, match="nothing to compare"):
        names(["none"])


@pytest.mark.parametrize("ending", ["", "_toned", "_pregamma_1_drago_bias_0.85", ".exr"])
def test_pictures_are_matched_through_a_shared_ending(make_folders, tmp_path, ending):
    hdr, dim = make_folders(tmp_path, ["hall", "hall_2"], ending)
    method = FolderMethod("dim", dim, find_scenes(hdr))
    assert [path.name for path in method.files] == [f"hall{ending}.png", f"hall_2{ending}.png"]


def test_a_doubtful_match_is_refused(make_folders, tmp_path):
    hdr, dim = make_folders(tmp_path, ["hall"], "_drago")
    source = hdr / "hall.exr"
    shutil.copy(dim / "hall_drago.png", dim / "hall_drago.tif")
    with pytest.raises(FileError, match=r"this or hall_drago\.tif"):
        FolderMethod("dim", dim, [source]).picture(source, read(source))
    shutil.copy(dim / "hall_drago.png", dim / "hall_mai.png")
    with pytest.raises(FileError, match="'_drago' and in '_mai'"):
        FolderMethod("dim", dim, [source])
    with pytest.raises(FileError, match="no picture in it is named after"):
        FolderMethod("dim", dim, [hdr / "yard.exr"])


def test_a_jpeg_beside_its_hdr_file_is_a_picture_and_no_scene(make_folders, tmp_path):
    hdr, _ = make_folders(tmp_path, ["hall"])
    write(hdr / "hall.jpg", np.zeros((200, 300), np.uint8))
    assert find_scenes(hdr) == [hdr / "hall.exr"]
    assert FolderMethod("camera", hdr, find_scenes(hdr)).files == [hdr / "hall.jpg"]


def test_a_score_that_one_method_lacks_is_left_out_for_all():
    scenes = [
        {"a": {"tmqi": 1, "niqe": 2}, "b": {"tmqi": 2, "niqe": 4}},
        {"a": {"tmqi": 3, "niqe": 9}, "b": {"tmqi": 4, "niqe": None}},
    ]
    assert mean_scores(scenes) == {"a": {"tmqi": 2, "niqe": 2}, "b": {"tmqi": 3, "niqe": 4}}


def test_crops_find_the_lamp_and_the_dark_corner():
    scene = np.ones((600, 900, 3), np.float32)
    scene[100:160, 700:760], scene[440:, :160] = 500, 0.01
    highlights, shadows, _ = choose_crops(scene)
    assert 160 - CROP <= highlights.top <= 100
    assert 760 - CROP <= highlights.left <= 700
    assert scene[shadows.top + CROP // 2, shadows.left + CROP // 2, 0] < 1


def test_names_stay_text_in_a_spreadsheet():
    names = ["=1+1", " @sum", "-2", "two\nlines", os.fsdecode(b"caf\xe9"), "café"]
    expected = ["'=1+1", "' @sum", "'-2", "two\\nlines", "caf\\udce9", "café"]
    assert list(map(cell, names)) == expected
