import numpy as np
import pytest
from bracket_camera import save, save_bracket, save_dng, scene, shoot
from PIL import Image

from tonewright import merge, read
from tonewright.brackets.merge import in_common_unit
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.merge.shoot import find_brackets

TRUTH = scene(height=120, width=160)
DIALS = {"Model": "Pinhole", "FNumber": 8.0, "ISOSpeedRatings": 100}


def photograph(path, light, exposure, time, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    tags |= {"ExposureTime": exposure / 64, "DateTimeOriginal": f"2024:05:01 10:{time}"}
    return save(path, shoot(light, exposure), **DIALS, **tags)


def bracket(paths, light, minute, metered=1):
    steps = enumerate(zip(paths, (1, 1 / 4, 4), strict=True))
    return [photograph(path, light, e * metered, f"{minute:02}:0{at}") for at, (path, e) in steps]


def mean_level(path):
    return np.asarray(Image.open(path)).mean()


def test_a_bracket_carries_on_into_a_cards_next_folder_but_into_no_other(tmp_path):
    names = "100CANON/IMG_9998.JPG", "100CANON/IMG_9999.JPG", "101CANON/IMG_0001.JPG"
    across = bracket([tmp_path / "DCIM" / name for name in names], TRUTH, 0)
    copies = bracket([tmp_path / f"backup/{at}.JPG" for at in range(3)], TRUTH, 0)
    found = find_brackets([tmp_path, tmp_path / "backup"], one_output=False, recursive=True)
    assert [set(each) for each in found.brackets] == [set(across), set(copies)]
    assert not found.singles
    assert not found.problems


def test_photographs_in_no_bracket_are_developed_as_map_does(cli, tmp_path):
    singles = [photograph(tmp_path / f"in/{n}.jpg", TRUTH, 1, f"0{n}:00") for n in (1, 5)]
    result = cli("merge", tmp_path / "in", "-o", tmp_path / "out", "--exposure", 1)
    assert result.returncode == 0
    assert "from 5.jpg, in no bracket" in result.stderr
    cli("map", singles[1], "-o", tmp_path / "mapped.jpg", "--exposure", 1)
    assert (tmp_path / "out/5.jpg").read_bytes() == (tmp_path / "mapped.jpg").read_bytes()


def test_matched_pictures_follow_the_light_and_not_the_cameras_meter(cli, tmp_path):
    def three(name):
        return [tmp_path / f"in/{name}{at}.jpg" for at in range(3)]

    key = bracket(three("key"), TRUTH, 0)
    bracket(three("same"), TRUTH, 2, metered=2)
    bracket(three("dim"), TRUTH / 4, 4, metered=4)
    wall = np.full_like(TRUTH, 0.1)
    photograph(tmp_path / "in/wall_dark.jpg", wall, 1, "10:00")
    photograph(tmp_path / "in/wall_light.jpg", wall, 4, "20:00")
    result = cli("merge", tmp_path / "in", "-o", tmp_path / "out", "--match", key[2].name)
    assert result.returncode == 0
    level = {path.stem: mean_level(path) for path in (tmp_path / "out").iterdir()}
    assert level["same0"] == pytest.approx(level["key0"], abs=2)
    assert level["dim0"] < level["key0"] - 15
    assert level["wall_dark"] == pytest.approx(level["wall_light"], abs=2)
    again = cli("merge", tmp_path / "in", "-o", tmp_path / "out", "--match", key[0])
    assert "5 skipped" in again.stderr


def test_a_photograph_without_exif_is_not_matched_to_a_bracket_with_it(cli, tmp_path):
    frames = save_bracket(tmp_path, TRUTH)
    save(tmp_path / "plan.png", shoot(TRUTH, 1))
    result = cli("merge", tmp_path, "-o", tmp_path / "out", "--match", frames[0])
    assert (result.returncode, result.stdout) == (1, f"{tmp_path / 'out/a0.jpg'}\n")
    assert "plan.png: cannot be matched" in result.stderr


@pytest.mark.parametrize("raw", [False, True])
def test_a_single_photograph_takes_the_unit_of_a_bracket(tmp_path, raw):
    if raw:
        frames = [save_dng(tmp_path / f"{e}.dng", TRUTH, e, e / 64) for e in (1, 1 / 4, 4)]
    else:
        frames = bracket([tmp_path / f"{at}.png" for at in range(3)], TRUTH, 0)
    single = in_common_unit(read(frames[1]))
    assert np.median(single.rgb / merge(frames).rgb) == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("suffix", [".png", ".exr"])
def test_a_saved_edit_sets_the_reference_and_the_strength(cli, tmp_path, suffix):
    frames = save_bracket(tmp_path, TRUTH)
    SavedEdits().save(frames, {"reference_frame": 3, "deghost_strength": 2.0})
    saved, typed, plain = (tmp_path / f"out/{name}{suffix}" for name in "abc")
    cli("merge", *frames, "-o", saved)
    options = "--reference-frame", 3, "--deghost-strength", 2
    cli("merge", *frames, "-o", typed, "--no-edits", *options)
    cli("merge", *frames, "-o", plain, "--no-edits")
    assert saved.read_bytes() == typed.read_bytes()
    assert not np.array_equal(read(saved).rgb, read(plain).rgb)


@pytest.mark.parametrize("suffix", [".jpg", ".exr"])
def test_a_guessed_spacing_is_named_until_stops_gives_it(cli, tmp_path, suffix):
    frames = [save(tmp_path / f"{e}.png", shoot(TRUTH, e, "contrasty")) for e in (0.2, 1, 5)]
    guessed = cli("merge", *frames, "-o", tmp_path / f"guessed{suffix}")
    assert (guessed.returncode, guessed.stderr.count("--stops")) == (0, 1)
    told = cli("merge", *frames, "-o", tmp_path / f"told{suffix}", "--stops", "2,3")
    assert (told.returncode, told.stderr) == (0, "")


def test_radiance_takes_a_name_and_a_copyright(cli, tmp_path):
    options = "--format", "dng", "--name", "elm_{number:02}", "--copyright", "Example Ltd"
    cli("merge", *save_bracket(tmp_path, TRUTH), "-o", tmp_path / "out", *options)
    assert b"Example Ltd" in read(tmp_path / "out/elm_01.dng").metadata["exif"]


@pytest.mark.parametrize("by_way_of", [None, ".exr", ".dng"])
def test_a_raw_bracket_has_its_lens_corrected_once(cli, tmp_path, by_way_of):
    light = scene(height=200, width=300, stops=0)
    frames = [save_dng(tmp_path / f"{e}.dng", light, e, e / 64, lens=True) for e in (1, 1 / 4, 4)]
    plain = "--operator", "curve", "--sharpen", 0
    if by_way_of is None:
        cli("merge", *frames, "-o", tmp_path / "merged.png", *plain)
    else:
        cli("merge", *frames, "-o", tmp_path / f"radiance{by_way_of}")
        cli("map", tmp_path / f"radiance{by_way_of}", "-o", tmp_path / "merged.png", *plain)
    cli("map", frames[0], "-o", tmp_path / "once.png", *plain)
    cli("merge", *frames, "-o", tmp_path / "never.png", *plain, "--no-lens")
    greens = [read(tmp_path / f"{n}.png").rgb[..., 1].ravel() for n in ("once", "merged", "never")]
    _, merged, never = np.corrcoef(greens)[0]
    assert merged > 0.99 > 0.9 > never
