"""Other tone mappers, each run with its default settings and the encoding that it needs."""

import math
import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Array
from tonewright.image.rgb import linear_to_srgb, luminance

Peer = Callable[[Array, Path], None]
"""Writes a PNG of a scene's linear RGB."""

GAMMA = 2.2
# These write linear light unless they are told a gamma.
_LINEAR_OPERATORS = ("lischinski", "reinhard02", "drago", "kimkautz", "fattal")
LUMINANCE_HDR_OPERATORS = (*_LINEAR_OPERATORS, "mai", "mantiuk08", "durand", "mantiuk06")
_BRACKET_STOPS = 2


def clean(rgb: Array) -> Array:
    """Negative and zero values become the scene's darkest light, as the peers take logarithms."""
    light = luminance(rgb)
    return np.where(rgb > 0, rgb, light[light > 0].min() if light.any() else np.float32(1))


def luminance_hdr(operator: str, rgb: Array, target: Path) -> None:
    gamma = GAMMA if operator in _LINEAR_OPERATORS else 1
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "scene.exr")
        if not oiio.ImageBuf(rgb).write(str(source), oiio.FLOAT):
            raise OSError(f"cannot write {source}")
        options = ["--load", source, "--tmo", operator, "--postgamma", gamma, "--output", target]
        # An empty home keeps the user's saved settings out of the run.
        homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), scratch)
        _run("luminance-hdr-cli", *options, QT_QPA_PLATFORM="offscreen", **homes)


def opencv(create: Callable[[float], cv2.Tonemap], rgb: Array, target: Path) -> None:
    picture = create(GAMMA).process(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    _write_png(target, np.nan_to_num(picture), np.uint8)


def enfuse(rgb: Array, target: Path) -> None:
    """Fuse a bracket that runs from holding the highlights to showing the shadows as mid-grey."""
    shadows, highlights = np.percentile(luminance(rgb), [5, 99.9])
    span = math.log2(0.18 / shadows * highlights)
    with TemporaryDirectory() as scratch:
        frames = []
        for step in range(max(math.ceil(span / _BRACKET_STOPS), 1) + 1):
            exposed = rgb * (2 ** (_BRACKET_STOPS * step) / highlights)
            frames.append(Path(scratch, f"{step}.png"))
            _write_png(frames[-1], linear_to_srgb(exposed.clip(0, 1))[..., ::-1], np.uint16)
        fused = Path(scratch, "fused.png")
        _run("enfuse", "--depth=8", f"--output={fused}", *frames)
        # Enfuse adds an alpha channel that it leaves at 0 in an 8-bit PNG.
        _write_png(target, cv2.imread(str(fused), cv2.IMREAD_COLOR) / 255, np.uint8)


PEERS: dict[str, Peer] = {
    **{name: partial(luminance_hdr, name) for name in LUMINANCE_HDR_OPERATORS},
    "opencv-drago": partial(opencv, cv2.createTonemapDrago),
    "opencv-reinhard": partial(opencv, cv2.createTonemapReinhard),
    "opencv-mantiuk": partial(opencv, cv2.createTonemapMantiuk),
    "enfuse": enfuse,
}


def _write_png(path: Path, bgr: Array, dtype: type[np.unsignedinteger]) -> None:
    levels = np.rint(bgr.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)
    path.write_bytes(cv2.imencode(".png", levels)[1].tobytes())


def _run(*command: object, **environment: str) -> None:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words[0]} failed: {done.stderr}")
