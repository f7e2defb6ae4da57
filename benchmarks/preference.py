"""Does the default give a picture that a person would keep? It is set beside what people chose.

    python benchmarks/preference.py DATA_FOLDER [--model FILE] [--write PAGE]

The status is 1 if a limit is missed.
"""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
import trials
import typer
from PIL import Image
from trials import SceneMapper, delta_e, lab

from tonewright import Scene, merge, read, tonemap
from tonewright.arrays import Array
from tonewright.image.rgb import luminance, srgb_to_linear
from tonewright.image.scene import StatedExposure
from tonewright.io.read.reader import find_images
from tonewright.metrics.guards import luma
from tonewright.metrics.pictures import read_picture
from tonewright.metrics.tmqi import tmqi
from tonewright.tone.coverage import log_light

START, END = "<!-- preference table: start -->", "<!-- preference table: end -->"
REC709_TO_REC2020 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)


class Row(NamedTuple):
    measure: str
    value: float
    lowest: float = -math.inf
    highest: float = math.inf

    def __str__(self) -> str:
        limit = f"{self.lowest:g} to {self.highest:g}"
        limit = limit.replace("-inf to", "at most").replace("to inf", "or more")
        limit = limit.replace("at most inf", "None")
        digits = 3 if self.measure.startswith("TMQI") else 2 if self.value < 2 else 1
        value = f"{self.value:.{digits}f}"
        return f"| {self.measure} | {value if self.holds else f'**{value}**, missed'} | {limit} |"

    @property
    def holds(self) -> bool:
        return self.lowest <= self.value <= self.highest


def picture(path: Path) -> Array:
    return np.asarray(Image.open(path).convert("RGB"))


def levels(first: Array, second: Array) -> float:
    return float(np.abs(luma(first[..., :3]) - luma(second[..., :3])).mean())


def chroma(shown: Array) -> float:
    return float(np.linalg.norm(lab(shown)[..., 1:], axis=2).mean())


def form(shown: Array) -> float:
    fine, coarse = (cv2.GaussianBlur(lab(shown)[..., 0], (0, 0), sigma) for sigma in (2, 12))
    return float(np.abs(fine - coarse).mean())


def area(shown: Array, left: float, right: float, top: float, bottom: float) -> float:
    height, width = shown.shape[:2]
    rows, columns = np.s_[
        int(top * height) : int(bottom * height), int(left * width) : int(right * width)
    ]
    return float(luma(shown[rows, columns]).mean())


def cabinets_and_sky(pantry: Array) -> tuple[float, float]:
    return area(pantry, 0.1, 0.4, 0.72, 0.82), area(pantry, 0.52, 0.68, 0.2, 0.33)


def through_pq(rgb: Array) -> Scene:
    """The light, saved as a PQ AVIF with 1 at 203 cd/m2 and read again."""
    power = ((rgb @ REC709_TO_REC2020.T).clip(0) * 203 / 10000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    codes = np.rint(4095 * signal.clip(0, 1)).astype(np.uint16)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pq.avif")
        path.write_bytes(
            imagecodecs.avif_encode(
                codes, 100, speed=10, bitspersample=12, primaries=9, transfer=16
            )
        )
        return read(path)


def span(shown: Array) -> float:
    return float(np.ptp(np.percentile(luma(shown), [0.5, 99.5])))


def survey(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    paths = sorted(data.glob("survey/*.exr"))
    shown = [(mapper(read(path)), picture(path.with_suffix(".jpg"))) for path in paths]
    distances = [delta_e(*pair).mean() for pair in shown]
    yield Row("Survey: delta E from the photographer's, mean", np.mean(distances), highest=11.5)
    yield Row("Survey: the same, worst", max(distances), highest=24)
    yield Row("Survey: the narrowest span of luma", min(span(ours) for ours, _ in shown), 185)
    ratios = [chroma(ours) / chroma(theirs) for ours, theirs in shown]
    yield Row("Survey: chroma over his, median", np.median(ratios), 0.88, 1.15)


def crops(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    changes = []
    for path in (*data.glob("survey/*.exr"), *data.glob("hdr/test/*"), *data.glob("pairs/*.exr")):
        rgb = np.asarray(read(path))
        top = len(rgb) // 10
        changes.append(
            abs(luma(mapper(Scene(rgb[top:]))).mean() - luma(mapper(Scene(rgb)))[top:].mean())
        )
    yield Row("Crop: levels of change without the top tenth, mean", np.mean(changes), highest=5)
    yield Row("Crop: the same, worst", max(changes), highest=20)


def floors(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    for folder, pattern in (("hdr/test", "*"), ("survey", "*.exr")):
        scenes = [read(path) for path in (data / folder).glob(pattern)]
        for metering, least in (("average", 0.93), ("auto", 0.9)):
            scores = [tmqi(each, mapper(each, metering=metering)).tmqi for each in scenes]
            yield Row(f"TMQI on `{folder}`, `--metering {metering}`", np.mean(scores), least)


def interiors(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    for folder in (data / "formats/brackets/pantry", data / "rated/House"):
        scene, name = merge(find_images(folder)), f"Interior `{folder.name}`"
        shown = mapper(scene, preset="interior")
        light = cv2.GaussianBlur(log_light(luminance(np.asarray(scene))), (0, 0), 3)
        view = light > np.quantile(light, 0.88)
        yield Row(f"{name}: median luma", np.median(luma(shown)), lowest=140)
        yield Row(f"{name}: 1st percentile", np.percentile(luma(shown), 1), highest=35)
        yield Row(f"{name}: luma of the view", luma(shown)[view].mean(), highest=215)
    lightness = lab(shown)[..., 0]
    detail = np.abs(lightness - cv2.GaussianBlur(lightness, (0, 0), 6))
    yield Row(f"{name}: detail in the view", detail[view].mean(), lowest=5.4)


def raws(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    for path in sorted(data.glob("formats/raw/*.CRW")):
        own, shown = picture(path.with_suffix(".THM")), mapper(read(path))
        own = (
            np.rot90(own, -1) if (len(own) > own.shape[1]) != (len(shown) > shown.shape[1]) else own
        )
        shown = cv2.resize(shown, own.shape[1::-1], interpolation=cv2.INTER_AREA)
        yield Row(f"RAW `{path.stem}`: chroma over the camera's", chroma(shown) / chroma(own), 0.95)
        yield Row(f"RAW `{path.stem}`: levels from the camera's", levels(shown, own), highest=14)


def finished(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    paths = [*find_images(data / "formats/gainmap"), *find_images(data / "ldr/reference")[:5]]
    moved = [levels(mapper(read(path)), read_picture(path) / 257) for path in paths]
    yield Row("Finished: levels from a photograph's own picture, worst", max(moved), highest=3)


def pairs(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    stated, unitless = [], []
    for path in sorted(data.glob("pairs/*.exr")):
        rgb, own = np.asarray(read(path)), picture(path.with_suffix(".jpg"))
        stated.append(levels(mapper(through_pq(rgb)), own))
        unitless.append(levels(mapper(Scene(rgb * 37)), own))
    yield Row("Stated: levels from the camera's picture, as PQ", np.mean(stated), highest=11)
    yield Row("No unit: the same, in an untagged unit", np.mean(unitless), highest=28)
    photographs = [picture(path) for path in find_images(data / "ldr/reference")]
    errors = [
        levels(mapper(Scene(srgb_to_linear(each / np.float32(255)))), each) for each in photographs
    ]
    yield Row("No unit: levels from ordinary photographs, linearised, median", np.median(errors))


def rated(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    figures = []
    for path in sorted(data.glob("rated/*.png")):
        ours, favourite = mapper(merge(find_images(path.with_suffix("")))), picture(path)
        ratios = (measure(ours) / measure(favourite) for measure in (chroma, form))
        figures.append([*ratios, delta_e(ours, favourite).mean()])
    chromas, forms, distances = np.transpose(figures)
    yield Row("Chroma: over the best-rated fusion's, median", np.median(chromas), 0.92, 1.15)
    yield Row("Form: the same for mid-scale contrast", np.median(forms), 0.95, 1.2)
    yield Row("Distance: delta E from it, median", np.median(distances), highest=11)
    yield Row("Distance: the same, mean", np.mean(distances), highest=11)


def renders(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    for name in ("white", "white_chrome", "grey", "lowkey"):
        path = data / f"renders/{name}.exr"
        distance = delta_e(mapper(read(path)), picture(path.with_suffix(".png"))).mean()
        yield Row(f"Render `{name}`: delta E from Khronos PBR Neutral", distance, highest=8)
    scenes = (np.asarray(read(path)) for path in data.glob("renders/*.exr"))
    fall = max(trials.measure_more_light(mapper, rgb) for rgb in scenes)
    yield Row("More light: levels that a render darkens by, worst", fall, highest=2)
    yield Row("Brand colours: delta E, worst", trials.measure_swatches(mapper).max(), highest=6)


def brackets(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    pantry, night = (
        mapper(merge(find_images(data / "formats/brackets" / name)))
        for name in ("pantry", "night_city")
    )
    cabinets, sky = cabinets_and_sky(pantry)
    yield Row("Window: luma of the cabinets", cabinets, lowest=120)
    yield Row("Window: luma of the sky", sky, highest=210)
    yield Row("Night: luma of the sky", area(night, 0.1, 0.4, 0.05, 0.35), highest=100)


def upsets(data: Path, mapper: SceneMapper) -> Iterator[Row]:
    exposures = (None, StatedExposure("render"), StatedExposure("display"))
    step, change = np.max([trials.measure_glint(mapper, each) for each in exposures], axis=0)
    yield Row("Glint: the wall's largest step", step, highest=3)
    yield Row("Glint: the wall's whole change", change, highest=12)
    bars = [
        trials.measure_bars(mapper, np.asarray(read(path)))
        for path in find_images(data / "hdr/test")
    ]
    yield Row("Bars: levels of change, worst", max(bars), highest=3)
    lamps = [
        trials.measure_lamp(mapper, colour, ratio, exposure=exposure)
        for colour in trials.TUBE_COLOURS
        for ratio in (20, 200)
        for exposure in exposures
    ]
    yield Row("Lamp: its luma over its glow's, worst", min(lamps), lowest=5)


def main(data: Path, model: Path | None = None, write: Path | None = None) -> None:
    mapper = partial(tonemap, model=model)
    parts = (
        survey,
        crops,
        floors,
        finished,
        pairs,
        rated,
        interiors,
        brackets,
        raws,
        renders,
        upsets,
    )
    rows = [row for part in parts for row in part(data, mapper)]
    table = "\n".join(["| Measure | Tonewright | Limit |", "|---|--:|--:|", *map(str, rows)])
    print(table)
    if write is not None:
        before, _, rest = write.read_text("utf-8").partition(START)
        write.write_text(f"{before}{START}\n\n{table}\n\n{END}{rest.partition(END)[2]}", "utf-8")
    raise typer.Exit(0 if all(row.holds for row in rows) else 1)


if __name__ == "__main__":
    typer.run(main)
