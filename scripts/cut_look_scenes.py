"""Cut the scenes that `tonewright learn` uses without `--hdr`.

    python scripts/cut_look_scenes.py BLENDER/datafiles/studiolights/world views.exr

That command makes the shipped file, which lies in src/tonewright/looks. The panoramas are by Greg
Zaal of Poly Haven, and are CC0.
"""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import typer

import tonewright
from tonewright.colour import luminance
from tonewright.looks.material import view_of

# Each view's panorama and direction in degrees. The first four are on the sheet.
VIEWS = [
    ("courtyard", 120), ("sunrise", 0), ("interior", 120), ("sunset", 120),
    ("forest", 0), ("forest", 120), ("city", 120), ("courtyard", 0), ("courtyard", 240),
    ("interior", 0), ("sunrise", 120), ("sunset", 20), ("city", 0), ("night", 240), ("studio", 240),
]  # fmt: skip


def main(panoramas: Path, output: Path) -> None:
    if output.exists():
        raise typer.BadParameter(f"{output} exists")
    views = [view_of(tonewright.read(panoramas / f"{name}.exr").rgb, yaw) for name, yaw in VIEWS]
    # A common level keeps every view within what half floats and DWA hold well.
    stack = np.vstack([view * 0.18 / np.median(luminance(view)) for view in views]).clip(0, 6e4)
    image = oiio.ImageBuf(stack.astype(np.float32))
    image.specmod()["compression"] = "dwab:300"
    image.specmod()["DateTime"] = ""
    image.specmod()["Copyright"] = "CC0. Panoramas by Greg Zaal, Poly Haven"
    if not image.write(str(output), oiio.HALF):
        raise typer.BadParameter(image.geterror())


if __name__ == "__main__":
    typer.run(main)
