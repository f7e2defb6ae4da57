"""Time and memory of the diffusion operator beside mantiuk06. Run it on an idle machine.

python benchmarks/diffusion_speed.py [HDR_FILE]
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer

import tonewright
from tonewright.cli.sample import SAMPLE

WIDTH, HEIGHT = 1224, 816
ROUNDS = 3
MOST_TIMES_SLOWER, MOST_MEGABYTES, MOST_GROWTH = 15, 2000, 1.1
# Samples a square of the given side in 256 px tiles.
TILES = """
import sys, torch
from tonewright.diffusion.decomposition import Conditions
from tonewright.diffusion.operator import load_diffusion
operator = load_diffusion(None, steps=2, seed=0, device="cpu")
operator.model.design = operator.model.design.model_copy(update={"tile_size": 256})
plane = torch.rand(1, 1, int(sys.argv[1]), int(sys.argv[1]))
operator.paint(Conditions(plane, plane), wraps=False)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*command: str | Path) -> Cost:
    """Of a whole process."""
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    start = time.perf_counter()
    with TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{command[0]} failed: {log.read()}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def race(hdr_file: Path, folder: Path) -> tuple[Cost, Cost]:
    """Alternate the two, after one warm-up each, and give their medians."""
    source, target = folder / "scene.exr", folder / "scene.jpg"
    tonewright.write(source, cv2.resize(np.asarray(tonewright.read(hdr_file)), (WIDTH, HEIGHT)))
    commands = (
        [sys.executable, "-m", "tonewright", "map", source, "--operator", "diffusion"],
        ["luminance-hdr-cli", "-l", source, "--tmo", "mantiuk06"],
    )
    costs: tuple[list[Cost], list[Cost]] = ([], [])
    for _ in range(1 + ROUNDS):
        for command, record in zip(commands, costs, strict=True):
            target.unlink(missing_ok=True)
            record.append(cost_of(*command, "-o", target))
    ours, peer = (Cost(*map(statistics.median, zip(*each[1:], strict=True))) for each in costs)
    return ours, peer


def main(hdr_file: Annotated[Path, typer.Argument()] = SAMPLE) -> None:
    with TemporaryDirectory() as folder:
        ours, peer = race(hdr_file, Path(folder))
    few, many = (cost_of(sys.executable, "-c", TILES, side).megabytes for side in ("384", "1408"))
    ratio = ours.seconds / peer.seconds
    print("| 1 MP EXR to JPEG, whole process | Time | Peak memory |\n|---|---|---|")
    for name, cost in (("`diffusion`", ours), ("Luminance HDR mantiuk06", peer)):
        print(f"| {name} | {cost.seconds:.1f} s | {cost.megabytes:.0f} MB |")
    print(f"\nTime ratio {ratio:.1f}. Sampling 4 tiles takes {few:.0f} MB, and 100 {many:.0f} MB.")
    if ratio > MOST_TIMES_SLOWER or ours.megabytes > MOST_MEGABYTES or many > MOST_GROWTH * few:
        raise SystemExit("a target is missed")


if __name__ == "__main__":
    typer.run(main)
