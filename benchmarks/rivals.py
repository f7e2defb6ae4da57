"""Tonewright beside other tools, on the scenes that have a picture which a person chose.

    python benchmarks/rivals.py DATA_FOLDER --work FOLDER

It needs Luminance HDR and Enfuse. The work folder keeps their pictures.
"""

import subprocess
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from peers import PEERS, clean
from preference import picture
from trials import delta_e

from tonewright import merge, read, tonemap
from tonewright.arrays import Array
from tonewright.io.read.reader import find_images
from tonewright.metrics.tmqi import tmqi


def survey(data: Path, work: Path) -> None:
    paths = sorted(data.glob("survey/*.exr"))
    scenes = [np.asarray(read(path)) for path in paths]
    wanted = [picture(path.with_suffix(".jpg")) for path in paths]

    def by_peer(name: str) -> list[Array]:
        targets = [work / f"{path.stem}.{name}.png" for path in paths]
        for scene, target in zip(scenes, targets, strict=True):
            if not target.exists():
                PEERS[name](clean(scene), target)
        return list(map(picture, targets))

    methods = {name: by_peer(name) for name in PEERS}
    for metering in ("auto", "average"):
        name = f"Tonewright, `--metering {metering}`"
        methods[name] = [tonemap(scene, metering=metering) for scene in scenes]
    rows = []
    for name, shown in methods.items():
        distances = [each.mean() for each in map(delta_e, shown, wanted)]
        quality = np.mean([each.tmqi for each in map(tmqi, scenes, shown)])
        rows.append((np.mean(distances), max(distances), quality, name))
    print("| `survey` | Delta E, mean | Worst | TMQI |\n|---|--:|--:|--:|")
    for row in sorted(rows):
        print("| {3} | {0:.1f} | {1:.1f} | {2:.3f} |".format(*row))


def rated(data: Path, work: Path) -> None:
    distances = []
    for path in sorted(data.glob("rated/*.png")):
        frames, fused = find_images(path.with_suffix("")), work / f"{path.stem}.fused.png"
        subprocess.run(["enfuse", "-o", fused, *frames], check=True, capture_output=True)
        pictures = tonemap(merge(frames)), picture(fused)
        distances.append([delta_e(each, picture(path)).mean() for each in pictures])
    print(
        "\n`rated`, median delta E: Tonewright {:.1f}, Enfuse {:.1f}".format(
            *np.median(distances, 0)
        )
    )


def main(data: Path, work: Annotated[Path, typer.Option()]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    survey(data, work)
    rated(data, work)


if __name__ == "__main__":
    typer.run(main)
