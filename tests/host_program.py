"""A program with settings of its own that uses the library, and prints those that changed.

python host_program.py FOLDER [diffusion]
"""

import gc
import importlib
import json
import locale
import logging
import os
import pkgutil
import random
import signal
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import OpenImageIO as oiio
import PIL.Image
import PIL.ImageFile

LOGGERS = ["", "PIL", "tifffile", "imagecodecs", "huggingface_hub", "diffusers", "torch"]
OIIO_ATTRIBUTES = "threads exr_threads openexr:core limits:imagesize_MB limits:channels"
SUFFIXES = [".exr", ".hdr", ".jpg", ".png", ".tif", ".webp", ".avif"]


def state():
    loggers = {name: logging.getLogger(name) for name in LOGGERS}
    torch = sys.modules.get("torch")
    settings = {
        **{f"${name}": value for name, value in os.environ.items()},
        **{f"OpenImageIO {name}": oiio.getattribute(name) for name in OIIO_ATTRIBUTES.split()},
        **{f"logger {name}": (each.level, each.handlers) for name, each in loggers.items()},
        "OpenCV": (cv2.getNumThreads(), cv2.useOptimized(), cv2.utils.logging.getLogLevel()),
        "Pillow": (PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES),
        "Pillow's formats": sorted(PIL.Image.OPEN),
        "NumPy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tobytes()),  # noqa: NPY002
        "subnormal floats": np.float32(1e-38) / np.float32(4),
        "random": random.getstate(),
        "garbage collection": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "warnings": (warnings.filters, warnings.showwarning),
        "signals": [signal.getsignal(each) for each in signal.Signals],
        "streams": (sys.stdout, sys.stderr, sys.excepthook, threading.excepthook),
        "threads": threading.enumerate(),
        "folder, path and locale": (Path.cwd(), sys.path, locale.setlocale(locale.LC_ALL)),
        "PyTorch": torch and (torch.get_num_threads(), torch.is_grad_enabled()),
        "PyTorch's generator": torch and torch.get_rng_state().tolist(),
    }
    return {name: repr(value) for name, value in settings.items()}


def import_core():
    for folder in ("image", "io", "tone", "brackets"):
        package = importlib.import_module(f"tonewright.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def use_library(folder, operators):
    import tonewright
    from tonewright.io import SAMPLE
    from tonewright.metrics import niqe, tmqi

    import_core()
    scene = np.asarray(tonewright.read(SAMPLE))[::2, ::2].copy()
    for operator in operators:
        picture = tonewright.tonemap(scene, operator)
    tmqi(scene, picture)
    niqe(picture)
    for suffix in SUFFIXES:
        path = folder / f"whole{suffix}"
        tonewright.write(path, (scene if suffix in (".exr", ".hdr") else picture)[:64, :64])
        tonewright.read(path)
        path.write_bytes(path.read_bytes()[:-300])
        with suppress(tonewright.FileError):
            tonewright.read(path)
    (folder / "cut.raf").write_bytes(b"FUJIFILMCCD-RAW " + bytes(500))
    with suppress(tonewright.FileError):
        tonewright.read(folder / "cut.raf")
    frames = [folder / f"frame{stops}.jpg" for stops in (-2, 0, 2)]
    for path, gain in zip(frames, (0.25, 1, 4), strict=True):
        tonewright.write(path, (np.clip(scene * gain, 0, 1) ** (1 / 2.2) * 255).astype(np.uint8))
    tonewright.merge(frames)


def use_diffusion():
    from tonewright import tonemap

    scene = np.geomspace(0.01, 100, 64 * 64).reshape(64, 64)
    for model in (None, Path(__file__).parent / "stored/version_1/diffusion.safetensors"):
        tonemap(scene, "diffusion", model=model, steps=1)


def main(folder, diffusion=False):
    # What a dependency does as it loads is its own affair.
    for name in ["imagecodecs", "llvmlite.binding", "pi_heif", "rawpy", "tifffile"]:
        importlib.import_module(name)
    if diffusion:
        from diffusers import ControlNetModel, DDIMScheduler  # noqa: F401
    PIL.Image.init()
    cv2.setNumThreads(3)
    oiio.attribute("threads", 3)
    oiio.attribute("exr_threads", 3)
    oiio.attribute("limits:imagesize_MB", 1234)

    before = state()
    # These would be put back, but other threads would meet them meanwhile.
    with patch("os.dup2") as redirect, patch("gc.disable") as pause:
        if diffusion:
            use_diffusion()
        else:
            use_library(Path(folder), ["curve", "unet", "natural"])
    after = state()
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    print(json.dumps(changed + ["dup2"] * redirect.called + ["gc.disable"] * pause.called))


if __name__ == "__main__":
    main(*sys.argv[1:])
