"""Time a 24 MP image beside the simplest operators of other tools. Run it on an idle machine.

python benchmarks/speed.py [HDR_FILE]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import OpenImageIO as oiio
import typer

import tonewright
from tonewright.cli.sample import SAMPLE

WIDTH, HEIGHT = 6000, 4000
ROUNDS = 5


def large_scene(path: Path) -> np.ndarray:
    """The image enlarged, with 1 % grain so that it compresses like a capture."""
    rgb = cv2.resize(np.asarray(tonewright.read(path)), (WIDTH, HEIGHT))
    return rgb * (1 + 0.01 * np.random.default_rng(0).standard_normal(rgb.shape, np.float32))


def race(job: str, ours: Callable[[], object], peer_name: str, peer: Callable[[], object]) -> float:
    """Alternate the two, after one warm-up each, and print a row with their median times."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(1 + ROUNDS):
        for contender, record in zip((ours, peer), times, strict=True):
            start = time.perf_counter()
            contender()
            record.append(time.perf_counter() - start)
    own, other = (statistics.median(record[1:]) for record in times)
    print(f"| {job} | {own:.2f} s | {peer_name} | {other:.2f} s | {own / other:.2f} |")
    return own / other


def race_files(rgb: np.ndarray, folder: Path) -> None:
    source, target = folder / "scene.exr", folder / "scene.jpg"
    image = oiio.ImageBuf(rgb)
    image.specmod()["compression"] = "zip"
    image.write(str(source), "half")

    def run(*command: str | Path) -> None:
        target.unlink(missing_ok=True)
        environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        subprocess.run([*command, "-o", target], env=environment, check=True, capture_output=True)

    race(
        "ZIP half EXR to JPEG, whole process",
        lambda: run(sys.executable, "-m", "tonewright", "map", source),
        "Luminance HDR reinhard02",
        lambda: run("luminance-hdr-cli", "-l", source, "--tmo", "reinhard02"),
    )


def main(hdr_file: Annotated[Path, typer.Argument()] = SAMPLE) -> None:
    rgb = large_scene(hdr_file)
    reinhard = cv2.createTonemapReinhard(2.2)
    print("| Job | Tonewright | Peer | Peer's time | Ratio |\n|---|---|---|---|---|")
    ratio = race(
        "Array to array",
        lambda: tonewright.tonemap(rgb),
        "OpenCV Reinhard",
        lambda: reinhard.process(rgb),
    )
    if shutil.which("luminance-hdr-cli"):
        with tempfile.TemporaryDirectory() as folder:
            race_files(rgb, Path(folder))
    if ratio >= 1:
        raise SystemExit("array to array must take less time than OpenCV's Reinhard operator")


if __name__ == "__main__":
    typer.run(main)
