"""The size and error of each picture format, the cost of a gain map, and a LUT's distance.

python benchmarks/outputs.py HDR_FOLDER
python benchmarks/outputs.py --avif HDR_FILE    # the command's time for AVIF, over JPEG
"""

import re
import subprocess
import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

import tonewright
from tonewright.arrays import Pixels
from tonewright.io.read.reader import find_images
from tonewright.jobs.convert import Mapper
from tonewright.jobs.notices import noticing
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings

LONG_SIDE = 512
FORMATS = {"JPEG": "jpg", "AVIF": "avif", "WebP": "webp", "PNG": "png"}


def encoded(picture: Pixels, extension: str, **options: object) -> bytes:
    tonewright.write(file := BytesIO(), picture, format=extension, strip_metadata=True, **options)
    return file.getvalue()


def lut_distance(source: Path) -> float:
    said: list[str] = []
    with tempfile.TemporaryDirectory() as folder, noticing(said.append):
        mapper = Mapper(Settings(), Replacement([], overwrite=False))
        mapper.map_file(Job(source, Path(folder, "look.cube")))
    return float(re.findall(r"by ([\d.]+) levels", said[-1])[0])


def time_avif(source: Path) -> None:
    def seconds(extension: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            command = ["-m", "tonewright", "map", source, "-o", f"{folder}/a.{extension}"]
            start = time.perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            return time.perf_counter() - start

    jpeg, avif = (min(seconds(each) for _ in range(3)) for each in ("jpg", "avif"))
    print(f"AVIF takes {avif:.2f} s, {avif / jpeg:.1f} times as long as JPEG.")


def main(folder: Path) -> None:
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in FORMATS}
    growths, distances = [], []
    for source in find_images(folder):
        scene = tonewright.read(source)
        picture = tonewright.tonemap(scene, size=LONG_SIDE)[..., :3]
        for name, extension in FORMATS.items():
            file = encoded(picture, extension)
            error = np.abs(np.array(Image.open(BytesIO(file)), int) - picture).mean()
            costs[name].append((8 * len(file) / picture[..., 0].size, error))
        with_map = encoded(picture, "jpg", source=scene, gain_map=2)
        growths.append(len(with_map) / len(encoded(picture, "jpg")) - 1)
        distances.append(lut_distance(source))
    print("| | Bits per pixel | Mean error, in levels |\n|---|--:|--:|")
    for name, each in costs.items():
        print("| {} | {:.1f} | {:.1f} |".format(name, *np.mean(each, axis=0)))
    print(f"\nA gain map adds {min(growths):.0%} to {max(growths):.0%} to a JPEG.")
    low, middle, high = np.percentile(distances, [0, 50, 100])
    print(f"A LUT is off by {middle:.1f} levels in the median scene ({low:.1f} to {high:.1f}).")


if __name__ == "__main__":
    (time_avif if sys.argv[1] == "--avif" else main)(Path(sys.argv[-1]))
