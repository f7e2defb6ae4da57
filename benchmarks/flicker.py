"""Flicker on pans across panoramas: `--sequence` against mapping frame by frame.

    python benchmarks/flicker.py PANORAMA_FOLDER

Flicker is the mean change of luma, in levels, at the same points of the scene from one frame to
the next. Resampling alone gives some, so a pan locked to its middle frame shows the floor.
"""

import math
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import typer

from tonewright import Scene, read
from tonewright.arrays import Array
from tonewright.image.panorama import perspective_view
from tonewright.io.read.reader import find_images
from tonewright.jobs.sequence.change import sketch_of
from tonewright.jobs.sequence.timeline import Survey, steady
from tonewright.metrics.guards import luma
from tonewright.operators.base import Locked, lockable, untrimmed
from tonewright.operators.registry import load_operator
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.tone.reduce import reduce

SIDE = 384
FIELD_OF_VIEW = math.radians(70)


def changes(pictures: list[Array], turn: float) -> Array:
    """The mean absolute change for each pair of frames, after undoing the camera's turn."""
    focal, centre = SIDE / 2 / math.tan(FIELD_OF_VIEW / 2), (SIDE - 1) / 2
    camera = np.array([[focal, 0, centre], [0, focal, centre], [0, 0, 1]])
    to_next = camera @ cv2.Rodrigues(np.array([0, -turn, 0]))[0] @ np.linalg.inv(camera)
    inner = (slice(SIDE // 8, -SIDE // 8),) * 2
    return np.array([
        np.abs(cv2.blur(cv2.warpPerspective(old, to_next, old.shape) - new, (9, 9))[inner]).mean()
        for old, new in pairwise(pictures)
    ])  # fmt: skip


def main(folder: Path, frames: int = 48, degrees_per_frame: float = 2.0) -> None:
    operator, turn = lockable(load_operator()), math.radians(degrees_per_frame)
    steps: dict[str, list[Array]] = {"Frame by frame": [], "`--sequence`": [], "`--match`": []}
    for path in find_images(folder):
        panorama = np.asarray(read(path))
        scenes = [
            Scene(perspective_view(panorama, SIDE, frame * turn, 0, FIELD_OF_VIEW))
            for frame in range(frames)
        ]
        reduced = [reduce(scene, untrimmed(operator.spec)) for scene in scenes]
        surveys = [Survey(operator.meter(each), sketch_of(each)) for each in reduced]
        own = [survey.metering for survey in surveys]
        ways = (own, steady(surveys), [own[frames // 2]] * frames)
        for found, meterings in zip(steps.values(), ways, strict=True):
            pictures = [
                255 * luma(render(scene, Locked(operator, metering), Controls(), dtype=np.float32))
                for scene, metering in zip(scenes, meterings, strict=True)
            ]
            found.append(changes(pictures, turn))
    print("| Mapping | Mean flicker | Worst frame |\n|---|---|---|")
    for name, found in steps.items():
        print(f"| {name} | {np.mean(found):.2f} | {np.max(found):.2f} |")


if __name__ == "__main__":
    typer.run(main)
