"""The size and error of each picture format, the cost of a gain map, and a LUT's distance.

python benchmarks/outputs.py HDR_FOLDER
python benchmarks/outputs.py --speed MEGAPIXELS    # the command's cost, on an idle machine
"""

import re
import sys
import tempfile
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from speed_runs import process, race
from speed_scenes import as_exr

import tonewright
from tonewright.arrays import Array
from tonewright.io import SAMPLE
from tonewright.io.read.reader import find_images
from tonewright.jobs.convert import Mapper
from tonewright.jobs.notices import noticing
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings

LONG_SIDE = 512
MOST_AVIF_RATIO, MOST_AVIF_MEGABYTES = 6, 3000
FORMATS = {"JPEG": "jpg", "AVIF": "avif", "WebP": "webp", "PNG": "png"}


def encoded(picture: Array, extension: str, **options: object) -> bytes:
    tonewright.write(file := BytesIO(), picture, format=extension, strip_metadata=True, **options)
    return file.getvalue()


def lut_distance(source: Path) -> float:
    said: list[str] = []
    with tempfile.TemporaryDirectory() as folder, noticing(said.append):
        mapper = Mapper(Settings(), Replacement([], overwrite=False))
        mapper.map_file(Job(source, Path(folder, "look.cube")))
    return float(re.findall(r"by ([\d.]+) levels", said[-1])[0])


def speed(megapixels: int) -> None:
    """Map a grainy EXR to each format. A huge one is mapped once, and only to JPEG and AVIF."""
    is_huge = megapixels > 100
    names = list(FORMATS)[: 2 if is_huge else None]
    with tempfile.TemporaryDirectory() as folder:
        as_exr(SAMPLE, megapixels, scene := Path(folder, "scene.exr"))
        run = partial(process, sys.executable, "-m", "tonewright", "map", scene)
        runs = [partial(run, output=Path(folder, f"out.{FORMATS[name]}")) for name in names]
        costs = race(runs, 1 if is_huge else 3, warm=not is_huge)
    print(f"| {megapixels} MP | Time | Processor time | Over JPEG's | Peak memory |")
    print("|---|--:|--:|--:|--:|")
    for name, cost in zip(names, costs, strict=True):
        processor = f"{cost.cpu_seconds:.1f} s | {cost.cpu_seconds / costs[0].cpu_seconds:.1f}"
        print(f"| {name} | {cost.seconds:.1f} s | {processor} | {cost.megabytes:.0f} MB |")
    jpeg, avif = costs[:2]
    if avif.seconds > MOST_AVIF_RATIO * jpeg.seconds or avif.megabytes > MOST_AVIF_MEGABYTES:
        raise SystemExit("AVIF misses its target")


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
    if sys.argv[1] == "--speed":
        speed(int(sys.argv[2]))
    else:
        main(Path(sys.argv[1]))
