from dataclasses import replace
from pathlib import Path

import pytest
from bracket_camera import save, save_bracket, save_dng, scene, shoot

from tonewright.brackets.grouping import Shot, group
from tonewright.io.read import reader
from tonewright.jobs.merge.shoot import find_brackets

MANUAL, AUTOMATIC, BRACKETING = 1, 0, 2


def burst(start, steps=(0, -2, 2), base=0.01, gap=0.3, mode=BRACKETING, **others):
    return [
        Shot(
            taken=None if start is None else start + gap * index,
            seconds=base * 2**step,
            bias=0 if mode == MANUAL else step,
            mode=mode,
            **others,
        )
        for index, step in enumerate(steps)
    ]


def grouped(shots, frames=None):
    brackets = group({Path(f"{index}.jpg"): shot for index, shot in enumerate(shots)}, frames)
    return sorted([int(path.stem) for path in bracket] for bracket in brackets)


@pytest.mark.parametrize(
    "shots",
    [
        pytest.param(burst(0) + burst(0.9), id="back to back"),
        pytest.param(burst(0) + burst(0.9, base=0.016), id="metered anew"),
        pytest.param(burst(0, mode=MANUAL) + burst(20, base=0.02, mode=MANUAL), id="a pause"),
        pytest.param(burst(0, gap=20, mode=MANUAL) + burst(60, gap=20, mode=MANUAL), id="by hand"),
        pytest.param(burst(0, base=15, gap=90) + burst(400, base=15, gap=90), id="at night"),
        pytest.param(burst(0, camera=("a",)) + burst(0.1, camera=("b",)), id="two cameras"),
        pytest.param(burst(None) + burst(None), id="no clock"),
        pytest.param(
            burst(0, mode=MANUAL, focal_length=24)
            + burst(1, base=0.02, mode=MANUAL, focal_length=50),
            id="zoomed",
        ),
    ],
)
def test_two_brackets_are_told_apart(shots):
    assert grouped(shots) == [[0, 1, 2], [3, 4, 5]]


def test_brackets_of_different_lengths_among_snapshots():
    snapshots = [Shot(taken=10 * n, seconds=0.002 * 2**n, bias=0, mode=AUTOMATIC) for n in range(3)]
    shots = snapshots + burst(22, steps=(-2, -1, 0, 1, 2)) + burst(25, steps=(0, 0, 0))
    assert grouped(shots + burst(99, steps=(0, 2))) == [[3, 4, 5, 6, 7], [11, 12]]


def test_a_folder_is_grouped_without_decoding_and_raw_beats_its_twin(tmp_path, monkeypatch):
    truth = scene(height=40, width=60)
    jpegs = save_bracket(tmp_path, truth, "a")
    tiffs = save_bracket(tmp_path, truth, "b", start=1, suffix=".tif")
    twins = save_bracket(tmp_path, truth, "c", start=2)
    raws = [
        save_dng(twin.with_suffix(".dng"), truth, e, e / 64)
        for twin, e in zip(twins, (1, 1 / 4, 4), strict=True)
    ]
    single = save(tmp_path / "d.jpg", shoot(truth, 1), ExposureTime=0.01)
    (tmp_path / "a0.xmp").write_text("sidecar")
    monkeypatch.setattr(reader, "read", lambda path: pytest.fail(f"decoded {path}"))
    found = find_brackets([tmp_path], one_output=False)
    assert (found.brackets, found.singles, found.problems) == ([jpegs, tiffs, raws], [single], [])


@pytest.mark.parametrize("block", [b"", b"II*\0\xff\xff\xff\xff", b"not EXIF"])
def test_unusable_exif_says_nothing(block):
    assert Shot.of(block).exposure is None


def delayed(shots, start, seconds):
    return shots[:start] + [replace(each, taken=each.taken + seconds) for each in shots[start:]]


@pytest.mark.parametrize("mode", [MANUAL, BRACKETING])
@pytest.mark.parametrize("steps", [(-4, -2, 0, 2, 4), (2, 1, 0, -1, -2), (0, -1, 1, -2, 2)])
@pytest.mark.parametrize("start", range(1, 5))
def test_a_pause_inside_a_steady_run_does_not_split_it(mode, steps, start):
    shots = delayed(burst(0, steps, gap=1, mode=mode), start, 17)
    following = burst(40, steps, base=0.013, gap=1, mode=mode)
    assert grouped(shots + following) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_a_count_overrules_the_exposures_and_starts_afresh_after_a_long_pause():
    rising = burst(0, steps=range(6), mode=MANUAL)
    assert grouped(rising, 3) == [[0, 1, 2], [3, 4, 5]]
    assert grouped([Shot()] * 12, 4) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    assert grouped(burst(0, steps=[0]) + burst(100) + burst(102), 3) == [[1, 2, 3], [4, 5, 6]]
