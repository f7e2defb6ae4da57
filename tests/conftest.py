import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings

import tonewright
from tonewright.cli.sample import SAMPLE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real HDR files and photographs."""
    if "TONEWRIGHT_DATA" not in os.environ:
        pytest.skip("set TONEWRIGHT_DATA to run the tests on real files")
    return Path(os.environ["TONEWRIGHT_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the command as a user would."""

    def run(*args, **options):
        command = [sys.executable, "-m", "tonewright", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture(scope="session")
def room():
    """The bundled render at half size: linear RGB with a bright window."""
    rgb = np.asarray(tonewright.read(SAMPLE))
    rgb = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    rgb.flags.writeable = False
    return rgb
