"""Time and memory of `score` and `fuse` at 24 MP, beside `map`. Run it on an idle machine.

python benchmarks/score_and_fuse.py [HDR_FILE]
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import typer
from speed_runs import process, race
from speed_scenes import as_exr

import tonewright
from tonewright.io import SAMPLE

MEGAPIXELS, ROUNDS, MOST_MEGABYTES = 24, 3, 1000


def write_inputs(hdr_file: Path, folder: Path) -> None:
    """A scene, a hazy picture of it, and a crisp grey one that stands for the infrared."""
    as_exr(hdr_file, MEGAPIXELS, folder / "scene.exr")
    picture = tonewright.tonemap(tonewright.read(folder / "scene.exr"))
    tonewright.write(folder / "visible.jpg", picture // 2 + 100)
    tonewright.write(folder / "infrared.jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def main(hdr_file: Annotated[Path, typer.Argument()] = SAMPLE) -> None:
    with TemporaryDirectory() as name:
        folder, run = Path(name), partial(process, sys.executable, "-m", "tonewright")
        write_inputs(hdr_file, folder)
        scene, visible, out = folder / "scene.exr", folder / "visible.jpg", folder / "out.jpg"
        jobs = {
            "map": partial(run, "map", scene, output=out),
            "score": partial(run, "score", scene, visible),
            "fuse": partial(run, "fuse", visible, folder / "infrared.jpg", output=out),
        }
        costs = race(list(jobs.values()), ROUNDS)
    print("| 24 MP | Time | Over `map` | Processor time | Peak memory |\n|---|--:|--:|--:|--:|")
    for job, cost in zip(jobs, costs, strict=True):
        times = f"{cost.seconds:.1f} s | {cost.seconds / costs[0].seconds:.1f}"
        print(f"| `{job}` | {times} | {cost.cpu_seconds:.1f} s | {cost.megabytes:.0f} MB |")
    if max(cost.megabytes for cost in costs) > MOST_MEGABYTES:
        raise SystemExit("the memory target is missed")


if __name__ == "__main__":
    typer.run(main)
