"""Make the README's picture: a render, a night and an interior, above Enfuse's and below ours.

    python scripts/readme_pictures.py BLENDER/datafiles/studiolights/world docs/before_after.jpg

The render is the bundled sample. The others are views of CC0 panoramas that ship with Blender.
Each is mapped as `tonewright map` would.
"""

import math
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import typer

import tonewright
from tonewright.image.panorama import perspective_view
from tonewright.io import SAMPLE

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from peers import PEERS, clean

# Each panorama's name, and the view's yaw and pitch in degrees.
VIEWS = {"night": (180, 12), "interior": (30, 0)}
HEIGHT, WIDTH, GAP = 300, 450, 6


def main(panoramas: Path, output: Path) -> None:
    sample = tonewright.read(SAMPLE)
    small = cv2.resize(np.asarray(sample), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    scenes = [tonewright.Scene(small, exposure=sample.exposure)]
    for name, angles in VIEWS.items():
        panorama = tonewright.read(panoramas / f"{name}.exr")
        view = perspective_view(np.asarray(panorama), WIDTH, *map(math.radians, (*angles, 110)))
        view = np.ascontiguousarray(view[(WIDTH - HEIGHT) // 2 :][:HEIGHT])
        scenes.append(tonewright.Scene(view, exposure=panorama.exposure))
    columns = []
    for scene in scenes:
        with tempfile.TemporaryDirectory() as folder:
            PEERS["enfuse"](clean(scene.rgb), fused := Path(folder, "fused.png"))
            pair = [cv2.imread(str(fused), cv2.IMREAD_COLOR_RGB), tonewright.tonemap(scene)]
        gap = [(0, GAP), (0, GAP), (0, 0)]
        columns.append(np.vstack([np.pad(each, gap, constant_values=255) for each in pair]))
    tonewright.write(output, np.hstack(columns)[:-GAP, :-GAP], quality=88)


if __name__ == "__main__":
    typer.run(main)
