"""Measure raw developing, white balance, sharpening and automatic perspective.

    python benchmarks/developing.py DATA_FOLDER [--no-speed]

Prints the table of docs/benchmarks/developing.md. --no-speed leaves out the runs at 240 MP.
The status is 1 if a limit is missed.
"""

import sys
import tempfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import rawpy
import typer
from PIL import Image
from preference import Row, chroma, levels, picture
from speed_runs import process
from speed_scenes import as_exr
from trials import delta_e, lab

from tonewright import Scene, read, tonemap
from tonewright.arrays import Array
from tonewright.image.development import Geometry
from tonewright.image.reframe import levelled, placement
from tonewright.metrics.guards import luma

DAYLIGHT = (
    "hdr/test/MtTamWest.exr", "hdr/test/Tree.exr", "hdr/test/Ocean.hdr", "hdr/test/groveC.hdr",
    "pairs/android_desert_palms.exr", "pairs/dji_0927_d.exr", "pairs/iphone_img_3853.exr",
    "pairs/pixel6_04.exr",
)  # fmt: skip
WARM_CAST = np.float32([1.5, 1, 0.45])
# In the preview of IMG_5952.CR2.
SKY = np.s_[300:420, 900:1500]
# In its own picture.
CLEAR_SKY = np.s_[70:170, 1760:1890]
VIEW_SIZES = ((900, 600), (640, 480), (512, 768), (1200, 800))
MOST_TILT, MOST_LEAN = 12, 0.7  # degrees


def fitted(ours: Array, theirs: Array) -> Array:
    return cv2.resize(ours, theirs.shape[1::-1], interpolation=cv2.INTER_AREA)


def chroma_noise(shown: Array) -> float:
    colour = np.ascontiguousarray(lab(shown)[..., 1:])
    return float((colour - cv2.GaussianBlur(colour, (0, 0), 2)).std())


def thumbnails(data: Path) -> Iterator[Row]:
    percents, distances = [], []
    for path in data.glob("formats/raw/*.CRW"):
        theirs = picture(path.with_suffix(".THM"))
        ours = fitted(tonemap(read(path), lens=False), theirs)
        percents.append(100 * chroma(ours) / chroma(theirs))
        distances.append(levels(ours, theirs))
    yield Row("CRW files: chroma, in % of the camera's, lowest", min(percents), lowest=95)
    yield Row("The same: levels from the camera's, worst", max(distances), highest=14)


def sky(data: Path) -> Iterator[Row]:
    path = data / "formats/raw/IMG_5952.CR2"
    with rawpy.imread(str(path)) as raw:
        theirs = np.asarray(Image.open(BytesIO(raw.extract_thumb().data)))
    scene = read(path)
    untouched, default = (
        chroma_noise(fitted(tonemap(scene, denoise=amount), theirs)[SKY])
        / chroma_noise(theirs[SKY])
        for amount in (0, None)
    )
    yield Row(
        f"Sky's chroma noise over the camera's ({untouched:.1f} at `--denoise 0`)",
        default,
        highest=1,
    )


def casts(data: Path) -> Iterator[Row]:
    distances = []
    for name in DAYLIGHT:
        rgb = np.asarray(read(data / name))[::2, ::2]
        pictures = (tonemap(each, white_balance="auto") for each in (rgb, rgb * WARM_CAST))
        distances.append(delta_e(*pictures).mean())
    yield Row("`auto`: delta E between a scene and its warm copy, worst", max(distances), highest=5)


def sharpening(data: Path) -> Iterator[Row]:
    scene = read(data / "formats/raw/IMG_5952.CR2")
    soft, sharp = (luma(tonemap(scene, sharpen=amount)).astype(np.float32) for amount in (0, None))
    slopes = [np.percentile(np.hypot(*np.gradient(each)), 99.9) for each in (soft, sharp)]
    yield Row("Sharpening: steepest edges, in % of before", 100 * slopes[1] / slopes[0], lowest=110)
    grain = [(each - cv2.GaussianBlur(each, (0, 0), 2))[CLEAR_SKY] for each in (soft, sharp)]
    yield Row(
        "Sharpening: the sky's grain, over before", grain[1].std() / grain[0].std(), highest=1.05
    )


def tilted_view(
    panorama: Array, size: tuple[int, int], random: np.random.Generator
) -> tuple[Scene, Array]:
    """A random view, and the matrix from its pixels to directions as a level camera sees them."""
    (width, height), heading = size, random.uniform(0, 2 * np.pi)
    focal = max(size) / 2 / np.tan(np.radians(random.uniform(65, 100)) / 2)
    pitch, roll = np.radians(random.uniform(-MOST_TILT, MOST_TILT, 2))
    turn = cv2.Rodrigues(np.array([pitch, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, 0, roll]))[0]
    to_level = turn @ [[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, focal]]
    rows, columns = np.mgrid[:height, :width] + 0.5
    x, y, z = cv2.split(cv2.transform(np.dstack([columns, rows]), to_level))
    across = ((np.arctan2(x, z) + heading) / (2 * np.pi) % 1) * panorama.shape[1] - 0.5
    down = (np.arctan2(y, np.hypot(x, z)) / np.pi + 0.5) * len(panorama) - 0.5
    places = np.dstack([across, down]).astype(np.float32)
    view = cv2.remap(panorama, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return Scene(view), to_level


def worst_lean(view: Scene, to_level: Array, geometry: Geometry) -> float:
    """In degrees: of the horizon, and of true verticals 25 degrees to either side."""
    to_frame = np.linalg.inv(to_level @ placement(view.rgb.shape[:2], geometry).to_source)
    side = np.tan(np.radians(25))
    lines = [[(-side, 0), (side, 0)]]
    # A view that is levelled by its horizon alone has no verticals.
    lines += [[(x, -0.2), (x, 0.2)] for x in (-side, side) if geometry.perspective]
    ends = cv2.perspectiveTransform(np.array(lines), to_frame)
    return float(np.degrees(np.arctan2(*np.sort(np.abs(ends[:, 1] - ends[:, 0])).T)).max())


def perspective(data: Path) -> Iterator[Row]:
    random, leans, forests = np.random.default_rng(1), [], 0
    paths = sorted(data.glob("hdr/train/panoramas/*.exr"))
    for path in paths:
        panorama = np.asarray(read(path))
        for size in VIEW_SIZES:
            view, to_level = tilted_view(panorama, size, random)
            if (found := levelled(view, Geometry(perspective="auto"))) != Geometry():
                leans.append(worst_lean(view, to_level, found))
                forests += "forest" in path.name
    changed = f"{len(leans)} of {len(paths) * len(VIEW_SIZES)} views changed"
    yield Row(f"Perspective, {changed}: median lean", float(np.median(leans)), highest=MOST_LEAN)
    yield Row("The same: 95th percentile", float(np.percentile(leans, 95)), highest=MOST_LEAN)
    over = sum(lean > MOST_LEAN for lean in leans)
    yield Row(f"The same: worst, of {over} over the limit", max(leans), highest=MOST_LEAN)
    yield Row("Perspective: views of a forest changed", forests, highest=0)


def costs(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "huge.exr")
        as_exr(data / DAYLIGHT[0], 240, source)
        command = sys.executable, "-m", "tonewright", "map", source
        plain, turned, denoised = (
            process(*command, *options, output=source.with_suffix(".jpg"))
            for options in ([], ["--straighten", "3"], ["--denoise", "1"])
        )
    for name, cost, most in (("straighten", turned, 2.5), ("denoise", denoised, 3)):
        ratio = cost.cpu_seconds / plain.cpu_seconds
        yield Row(f"`--{name}` at 240 MP: processor time over plain", ratio, highest=most)
        yield Row("The same: elapsed time", cost.seconds / plain.seconds, highest=most)
        yield Row("The same: megabytes", cost.megabytes, highest=1000)


def main(data: Path, speed: bool = True) -> None:
    measures = [thumbnails, sky, casts, sharpening, perspective] + [costs] * speed
    rows = [row for measure in measures for row in measure(data)]
    print("| Measure | Tonewright | Limit |", "|---|--:|--:|", *rows, sep="\n")
    raise typer.Exit(0 if all(row.holds for row in rows) else 1)


if __name__ == "__main__":
    typer.run(main)
