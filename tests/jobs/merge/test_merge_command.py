import shutil
import tempfile
import tracemalloc

import numpy as np
import pytest
import rawpy
from bracket_camera import errors, save, save_bracket, scene, shoot
from PIL import Image

from tonewright.brackets import frame
from tonewright.brackets.merge import merge
from tonewright.errors import TonewrightError
from tonewright.io.read.reader import read
from tonewright.io.write.record import Record
from tonewright.io.write.writer import write
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.merge.files import BracketMapper
from tonewright.jobs.merge.shoot import find_brackets
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings

TRUTH = scene(height=120, width=160)


@pytest.fixture
def frames(tmp_path):
    return save_bracket(tmp_path, TRUTH)


@pytest.mark.parametrize("suffix", [".exr", ".jpg"])
def test_the_order_of_the_frames_changes_no_byte(cli, frames, tmp_path, suffix):
    first, second = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}"
    result = cli("merge", *frames, "-o", first)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{first}\n", "")
    cli("merge", *reversed(frames), "-o", second)
    assert first.read_bytes() == second.read_bytes()
    if suffix == ".jpg":
        assert b"Pinhole" in read(first).metadata["exif"]
    else:
        assert np.median(errors(read(first), TRUTH)) < 0.03


def test_picture_options(cli, frames, tmp_path):
    options = "--no-align", "--no-deghost", "--size", 80, "--depth", 16, "--strip-metadata"
    assert cli("merge", *frames, "-o", tmp_path / "out", *options).returncode == 0
    data = (tmp_path / "out/a0.png").read_bytes()
    assert read(tmp_path / "out/a0.png").rgb.shape == (60, 80, 3)
    assert data[24] == 16
    recorded = Record.carried_by(tmp_path / "out/a0.png").settings
    assert (recorded["align"], recorded["deghost"]) == (False, False)
    assert b"Pinhole" not in data
    assert b"a0.jpg" not in data


@pytest.mark.parametrize("suffix", [".exr", ".jpg"])
def test_an_output_is_skipped_when_done_and_kept_when_it_differs(frames, tmp_path, suffix):
    target = tmp_path / f"out{suffix}"

    def run(deghost=True, overwrite=False):
        replacement = Replacement(frames, overwrite=overwrite)
        merger = BracketMapper(Settings.of(operator="curve", deghost=deghost), replacement)
        return merger.map_file(Job(frames[0], target, named=True, frames=tuple(frames)))

    assert (run(), run()) == (True, False)
    before = target.read_bytes()
    with pytest.raises(TonewrightError, match="--overwrite"):
        run(deghost=False)
    assert target.read_bytes() == before
    assert run(deghost=False, overwrite=True)
    assert target.read_bytes() != before


def test_a_frame_is_never_replaced(cli, frames):
    before = frames[1].read_bytes()
    result = cli("merge", *frames, "-o", frames[1], "--overwrite")
    assert (result.returncode, frames[1].read_bytes()) == (1, before)


def test_a_shoot_with_a_damaged_frame_and_a_snapshot(cli, frames, tmp_path):
    damaged = save_bracket(tmp_path, TRUTH, "b", start=1)[2]
    damaged.write_bytes(damaged.read_bytes()[:2000])
    save_bracket(tmp_path, scene(1, 120, 160), "c", start=2)
    save(tmp_path / "snap.jpg", shoot(TRUTH, 1))
    for outcome in ("2 written, 0 skipped, 1 failed", "0 written, 2 skipped, 1 failed"):
        result = cli("merge", tmp_path, "-o", tmp_path, "--format", "exr")
        assert result.returncode == 1
        assert result.stdout.split() == [str(tmp_path / name) for name in ("a0.exr", "c0.exr")]
        assert "b2.jpg: truncated" in result.stderr
        assert "snap.jpg: in no bracket" in result.stderr
        assert outcome in result.stderr
    np.testing.assert_array_equal(read(tmp_path / "a0.exr").rgb, merge(frames).rgb)
    assert cli("merge", tmp_path, "-o", tmp_path / "one.exr").returncode == 2


def test_a_folder_without_exif_is_one_bracket_only_for_one_output(cli, tmp_path):
    for exposure in (1 / 4, 1, 4):
        save(tmp_path / f"{exposure}.png", shoot(TRUTH, exposure))
    refused = cli("merge", tmp_path, "-o", tmp_path / "out")
    assert (refused.returncode, refused.stderr.count("EXIF shows no bracket")) == (1, 1)
    assert cli("merge", tmp_path, "-o", tmp_path / "out.hdr").returncode == 0
    assert np.median(errors(read(tmp_path / "out.hdr"), TRUTH)) < 0.03


@pytest.mark.parametrize(
    "arguments",
    [
        "a0.jpg a0.jpg -o out.exr",
        "a0.jpg a1.jpg -o out.exr --size 50",
        "a0.jpg a1.jpg -o out.exr --format jpg",
        "a0.jpg a1.jpg -o out.gif",
        "a0.jpg a1.jpg -o out.dng --exposure 1",
        "a0.jpg a1.jpg -o out.jpg --reference a2.jpg",
        "a0.jpg a1.jpg -o out.jpg --reference a0.jpg --reference a1.jpg",
        "a0.jpg a1.jpg -o out.jpg --deghost-strength nan",
        "a0.jpg a1.jpg a2.jpg -o out --frames 2",
        "a0.jpg a1.jpg -o out.exr --match a2.jpg",
        "a0.jpg a1.jpg -o out.jpg --stops 0",
    ],
)
def test_wrong_usage(cli, frames, tmp_path, arguments):
    result = cli("merge", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert not list(tmp_path.glob("out*"))


def test_what_is_no_bracket_is_named(frames, tmp_path):
    write(tmp_path / "light.exr", TRUTH * 100)
    cases = {
        "is 160x100, but": [save(tmp_path / "short.jpg", shoot(TRUTH[:100], 1))],
        "HDR radiance already": [tmp_path / "light.exr"],
        "No such file": [tmp_path / "missing.jpg"],
        "cannot be mixed": [tmp_path / "a0.dng"],
        "limited to 32 frames": [tmp_path / f"{number}.jpg" for number in range(30)],
    }
    for message, others in cases.items():
        with pytest.raises(TonewrightError, match=message):
            merge(frames + others)


def test_transparent_borders_do_not_darken_the_result(tmp_path):
    paths = []
    for exposure, empty in [(1 / 4, np.s_[-12:]), (1, np.s_[:5]), (4, np.s_[:20])]:
        codes = np.dstack([shoot(TRUTH, exposure), np.full(TRUTH.shape[:2], 255, np.uint8)])
        codes[empty, :100] = 0
        paths.append(save(tmp_path / f"{exposure}.png", codes, ExposureTime=exposure / 64))
    result = merge(paths, deghost=False)
    assert not result.alpha[:5, :100].any()
    assert np.quantile(errors(result.rgb[5:, 40:100], TRUTH[5:, 40:100]), 0.999) < 0.1


def test_the_sample_stacks_are_found_in_one_folder(cli, data, tmp_path):
    for path in (data / "formats/brackets").glob("stack*/*"):
        shutil.copy(path, tmp_path)
    result = cli("merge", tmp_path, "-o", tmp_path / "out", "--format", "exr")
    assert result.returncode == 0
    assert [line.count(",") + 1 for line in result.stderr.splitlines()[:3]] == [3, 3, 7]

    room = read(tmp_path / "out/stack_room_exp_0.exr").rgb
    assert room.min() >= 0
    assert room.max() / np.quantile(room[..., 1], 0.01) > 2**14
    # The darkest corner is black noise in most frames, and must come from the longest.
    corner = room[10:120, 580:].reshape(-1, 3)
    assert (corner.std(axis=0) < 0.3 * corner.mean(axis=0)).all()


@pytest.mark.parametrize(
    ("stack", "middle", "window", "switch"),
    [
        ("stack_alignment", "IMG_4209.jpg", np.s_[550:850, 150:400], "align"),
        ("stack_ghost", "IMG_0959.JPG", np.s_[400:495, 660:725], "deghost"),
    ],
)
def test_a_sample_stack_shows_what_its_middle_frame_shows(data, stack, middle, window, switch):
    folder = data / "formats/brackets" / stack

    def likeness(**options):
        pair = merge(folder.iterdir(), **options), read(folder / middle)
        greens = (each.rgb[window][..., 1].ravel() / each.exposure.white for each in pair)
        return np.corrcoef([np.log(green + 0.01) for green in greens])[0, 1]

    assert likeness() > 0.97
    assert likeness(**{"deghost": False, switch: False}) < 0.8


def levels_of(path):
    return np.asarray(Image.open(path)).astype(int)


@pytest.mark.parametrize("suffix", [".exr", ".dng"])
@pytest.mark.parametrize("seconds", [1 / 4000, 4])
def test_radiance_and_then_map_gives_the_picture_that_merge_gives(cli, tmp_path, suffix, seconds):
    dials = {"FNumber": 8.0, "ISOSpeedRatings": 100}
    frames = [
        save(tmp_path / f"{e}.jpg", shoot(TRUTH, e), ExposureTime=float(e * seconds), **dials)
        for e in (1 / 4, 1, 4)
    ]
    options = "--exposure", 0.5, "--shadows", 0.3, "--white-balance", 5000, "--size", 100
    radiance, direct, mapped = (tmp_path / name for name in (f"r{suffix}", "a.png", "b.png"))
    cli("merge", *frames, "-o", radiance)
    cli("merge", *frames, "-o", direct, *options)
    cli("map", radiance, "-o", mapped, *options)
    assert levels_of(direct).shape == (75, 100, 3)
    assert np.abs(levels_of(direct) - levels_of(mapped)).max() <= (suffix == ".dng")


def test_libraw_opens_a_merged_dng_and_a_second_run_does_not_merge_it(cli, frames, tmp_path):
    for outcome in ("from a0.jpg, a1.jpg, a2.jpg", "already done"):
        assert outcome in cli("merge", tmp_path, "-o", tmp_path, "--format", "dng").stderr
    with rawpy.imread(str(tmp_path / "a0.dng")) as raw:
        light = raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, gamma=(1, 1), output_bps=16
        )
    assert np.median(errors(light, TRUTH)[:, 60:120]) < 0.03


def test_saved_edits_group_and_set_a_bracket(cli, frames, tmp_path):
    SavedEdits().save(frames[:2], {"exposure": -1.0})
    cli("merge", tmp_path, "-o", tmp_path / "saved.png")
    cli("merge", *frames[:2], "-o", tmp_path / "typed.png", "--no-edits", "--exposure", -1)
    cli("merge", *frames[:2], "-o", tmp_path / "plain.png", "--no-edits")
    assert (tmp_path / "saved.png").read_bytes() == (tmp_path / "typed.png").read_bytes()
    assert levels_of(tmp_path / "plain.png").mean() > levels_of(tmp_path / "saved.png").mean() + 10


def test_a_bracket_that_was_split_in_the_studio_stays_apart(frames, tmp_path):
    kept = save_bracket(tmp_path, TRUTH, "b", start=1)
    SavedEdits().save(frames, {}, split=True)
    found = find_brackets([tmp_path], one_output=False, saved=SavedEdits())
    assert (found.brackets, found.singles) == ([kept], frames)


def test_a_count_groups_frames_without_exif(tmp_path):
    paths = [save(tmp_path / f"{number}.png", shoot(TRUTH[:8], 1)) for number in range(7, 11)]
    for inputs in ([tmp_path], paths):
        found = find_brackets(inputs, one_output=False, frames=2).brackets
        assert sorted(map(set, found), key=lambda each: paths[2] in each) == [
            {*paths[:2]},
            {*paths[2:]},
        ]


def test_the_reference_gives_the_moment_but_not_the_brightness(cli, frames, tmp_path):
    visited = TRUTH.copy()
    visited[40:80, 60:90] = 0.01
    save(frames[2], shoot(visited, 4, "contrasty"), Model="Pinhole", ExposureTime=1 / 16)
    cli("merge", *frames, "-o", tmp_path / "out.exr", "--reference", frames[2].name)
    chosen, usual = read(tmp_path / "out.exr"), merge(frames)
    assert np.median(errors(chosen, visited)[40:80, 60:90]) < 0.1
    assert np.median(errors(usual, TRUTH)[40:80, 60:90]) < 0.1
    assert chosen.exposure.white == pytest.approx(usual.exposure.white, rel=0.02)


@pytest.mark.parametrize("orientation", [3, 6, 8])
@pytest.mark.parametrize(("odd", "width"), [(0, 160), (1, 120), (2, 160)])
def test_a_frame_that_the_camera_tagged_as_turned(tmp_path, orientation, odd, width):
    truth = TRUTH[:, :width]
    frames = [
        save(tmp_path / f"{e}.png", shoot(truth, e), Orientation=orientation if at == odd else 1)
        for at, e in enumerate((1 / 4, 1, 4))
    ]
    assert np.quantile(errors(merge(frames), truth), 0.9) < 0.05


@pytest.fixture
def small_frames_count_as_large(monkeypatch):
    monkeypatch.setattr(frame, "_PREVIEW_SIDE", 100)
    monkeypatch.setattr("tonewright.brackets.merge._HELD_BYTES", 1)


@pytest.mark.usefixtures("small_frames_count_as_large")
def test_memory_does_not_grow_by_whole_frames(tmp_path, monkeypatch):
    # With more threads, the peak depends on how their strips happen to overlap.
    monkeypatch.setattr("tonewright.image.strips._thread_limit", 1)
    truth = scene(height=400, width=600)
    frames = [save(tmp_path / f"{n}.jpg", shoot(truth, 2 ** (n / 2 - 2))) for n in range(9)]

    def peak(paths):
        tracemalloc.start()
        merge(paths, align=False)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    merge(frames[:2], align=False)
    assert peak(frames) - peak(frames[3:6]) < 6 * truth.size


@pytest.mark.usefixtures("small_frames_count_as_large")
def test_an_unusable_temporary_folder_is_named(frames, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(TonewrightError, match="gone: no room in this temporary folder"):
        merge(frames)
