"""Learn looks from restyled photographs, and measure them on scenes that they never saw.

    python benchmarks/looks.py "$TONEWRIGHT_DATA" [--no-times] [--scenes FOLDER] [--looks FOLDER]

Prints the tables of docs/benchmarks/looks.md. The times mean something only on an idle machine.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import typer

import tonewright
from tonewright.image.scene import Scene
from tonewright.io.read.reader import find_images
from tonewright.jobs.learn import material
from tonewright.jobs.learn.fit import Rendition, fit_look, with_area
from tonewright.metrics.guards import horizon_scene, luma, measure_sky
from tonewright.tone.look import Look

PHOTOGRAPHS = 30


def saturated(picture: np.ndarray, factor: float) -> np.ndarray:
    grey = luma(picture)[..., None]
    return grey + factor * (picture - grey)


STYLES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "unchanged": lambda x: x,
    "bright (gamma 0.55)": lambda x: x**0.55,
    "dark (gamma 1.8)": lambda x: x**1.8,
    "flat (contrast 0.5)": lambda x: 0.25 + 0.5 * x,
    "contrasty (1.6)": lambda x: 0.5 + 1.6 * (x - 0.5),
    "deep blacks": lambda x: (x - 0.12) / 0.88,
    "crisp": lambda x: x + 0.6 * (x - cv2.GaussianBlur(x, (0, 0), 8)),
    "vivid (1.6)": lambda x: saturated(x, 1.6),
    "muted (0.5)": lambda x: saturated(x, 0.5),
    "black and white": lambda x: saturated(x, 0),
}


def write_photographs(sources: list[Path], style: str, folder: Path) -> Path:
    folder.mkdir()
    for source in sources:
        picture = STYLES[style](cv2.imread(str(source))[..., ::-1] / 255)
        tonewright.write(folder / source.name, picture.clip(0, 1), quality=90)
    return folder


def pictures(look: Look, renditions: list[Rendition]) -> list[np.ndarray]:
    return [np.rint(255 * each.picture(look)).astype(np.uint8) for each in renditions]


def figures(shown: list[np.ndarray]) -> str:
    """Luma's mean, deviation and 1st percentile, and chroma, each averaged over the pictures."""
    rows = [
        (y.mean(), y.std(), np.percentile(y, 1), np.ptp(picture, axis=2).mean())
        for picture, y in zip(shown, map(luma, shown), strict=True)
    ]
    return " | ".join(f"{each:.0f}" for each in np.mean(rows, axis=0))


def sky_figures(look: Look, horizons: list[Rendition]) -> str:
    """The worst of the clean horizons, and the noise of the last one."""
    *clean, noisy = map(measure_sky, pictures(look, horizons))
    halo, _, _, brightest = np.max(clean, axis=0)
    return f"{halo:.1f} | {brightest:.0f} | {noisy.noise:.1f}"


def print_styles(data: Path, scenes: Path, work: Path, output: Path | None) -> None:
    ordinary = find_images(data / "ldr/train")
    chosen = random.Random(0).sample(ordinary, PHOTOGRAPHS)
    shipped = [Rendition.of(each) for each in material.with_shipped_scenes([])]
    real = [Rendition.of(each) for each in material.read_scenes(data / "hdr/train").items]
    real += shipped
    horizons = [Rendition.of(Scene(horizon_scene(radius))) for radius in (40, 10, 0)]
    horizons.append(Rendition.of(Scene(horizon_scene(sky_noise=0.02))))
    unseen = [
        Rendition.of(Scene(with_area(np.asarray(tonewright.read(path)), 384)))
        for path in find_images(scenes)
    ]
    print("| Photographs | Mean | Deviation | Blacks | Chroma | Halo | Sky | Noise | `--hdr` |")
    print("|---" * 9 + "|")
    print(f"| no look | {figures(pictures(Look(), unseen))} | {sky_figures(Look(), horizons)} | |")
    for style in STYLES:
        traits = material.read_photographs(write_photographs(chosen, style, work / style)).items
        look = fit_look(traits, shipped)
        shown, others = (pictures(each, unseen) for each in (look, fit_look(traits, real)))
        apart = np.mean([cv2.absdiff(*pair).mean() for pair in zip(shown, others, strict=True)])
        print(f"| {style} | {figures(shown)} | {sky_figures(look, horizons)} | {apart:.1f} |")
        if output is not None:
            output.mkdir(parents=True, exist_ok=True)
            (output / style).write_bytes(look.to_bytes())


def print_times(data: Path, work: Path) -> None:
    """The whole command, beside OpenCV only decoding the same photographs."""
    large = work / "large"
    large.mkdir()
    rng = np.random.default_rng(0)
    grain = rng.integers(8, size=(6144, 8192, 3), dtype=np.uint8)
    for source in find_images(data / "ldr/train")[: material.PIXEL_BUDGET // 50_000_000]:
        picture = cv2.add(cv2.resize(cv2.imread(str(source)), (8192, 6144)), grain)
        cv2.imwrite(str(large / source.name), picture)
    print("\n| Photographs | learn | Decoding alone |\n|---|---|---|")
    for name, folder in (("30 of 0.4 MP", work / "unchanged"), ("40 of 50 MP", large)):
        start = time.perf_counter()
        command = ["-m", "tonewright", "learn", str(folder), "-o", f"{folder}.look"]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        learned = time.perf_counter()
        for path in find_images(folder):
            cv2.imread(str(path))
        print(f"| {name} | {learned - start:.0f} s | {time.perf_counter() - learned:.1f} s |")


def main(
    data: Path, scenes: Path | None = None, looks: Path | None = None, times: bool = True
) -> None:
    """`--scenes` takes the place of hdr/test. `--looks` names a folder that keeps the looks."""
    with tempfile.TemporaryDirectory() as work:
        print_styles(data, scenes or data / "hdr/test", Path(work), looks)
        if times:
            print_times(data, Path(work))


if __name__ == "__main__":
    typer.run(main)
