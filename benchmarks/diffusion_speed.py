"""Time and memory of the diffusion operator beside mantiuk06. Run it on an idle machine.

python benchmarks/diffusion_speed.py [HDR_FILE]
"""

import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import typer
from speed_runs import Cost, process, race

import tonewright
from tonewright.io import SAMPLE

WIDTH, HEIGHT = 1224, 816
ROUNDS = 3
MOST_TIMES_SLOWER, MOST_MEGABYTES, MOST_GROWTH = 6, 1000, 1.1
# Samples a square of the given side in 256 px tiles. Its conditions take no memory themselves.
TILES = """
import sys
from dataclasses import replace
import numpy as np
from tonewright.operators.diffusion.decomposition import Conditions
from tonewright.operators.registry import load_operator
operator = load_operator("diffusion", steps=1)
model = replace(operator.model, design=replace(operator.model.design, tile_size=256))
plane = np.broadcast_to(np.float32(0.5), (int(sys.argv[1]),) * 2)
replace(operator, model=model).paint(Conditions(plane, plane), wraps=False)
"""


def beside_peer(hdr_file: Path, folder: Path) -> list[Cost]:
    source, target = folder / "scene.exr", folder / "scene.jpg"
    tonewright.write(source, cv2.resize(np.asarray(tonewright.read(hdr_file)), (WIDTH, HEIGHT)))
    commands = (
        [sys.executable, "-m", "tonewright", "map", source, "--operator", "diffusion"],
        ["luminance-hdr-cli", "-l", source, "--tmo", "mantiuk06"],
    )
    return race([partial(process, *command, output=target) for command in commands], ROUNDS)


def main(hdr_file: Annotated[Path, typer.Argument()] = SAMPLE) -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    with TemporaryDirectory() as folder:
        ours, peer = beside_peer(hdr_file, Path(folder))
    few, many = (process(sys.executable, "-c", TILES, side).megabytes for side in ("384", "1408"))
    ratio = ours.seconds / peer.seconds
    print("| 1 MP EXR to JPEG, whole process | Time | Peak memory |\n|---|---|---|")
    for name, cost in (("`diffusion`", ours), ("Luminance HDR mantiuk06", peer)):
        print(f"| {name} | {cost.seconds:.1f} s | {cost.megabytes:.0f} MB |")
    print(f"\nTime ratio {ratio:.1f}. Sampling 4 tiles takes {few:.0f} MB, and 100 {many:.0f} MB.")
    if ratio > MOST_TIMES_SLOWER or ours.megabytes > MOST_MEGABYTES or many > MOST_GROWTH * few:
        raise SystemExit("a target is missed")


if __name__ == "__main__":
    typer.run(main)
