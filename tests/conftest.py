import importlib.util
import os
import re
import shutil
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from command_runs import run_here, run_in_new_process
from hypothesis import settings

import tonewright
from tonewright.io import SAMPLE

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SLOW_FIXTURES = {"chromium", "firefox", "data"}
HAS_PYTORCH = importlib.util.find_spec("torch") is not None
NEEDS_PYTORCH = re.compile(
    r"^E .*(No module named '(torch|accelerate|diffusers|onnxscript)'|\[(torch|train|diffusion)\])",
    re.M,
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def pytest_configure(config):
    # Each worker has a core. PyTorch's and BLAS's idle threads would spin on the others' cores.
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    # Files with slow tests start first, so that no worker is left to finish one alone.
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


def skip_if_pytorch_is_missing(report):
    """Without PyTorch, a test that stops for want of it, or of an extra with it, is skipped."""
    if report.failed and not HAS_PYTORCH and NEEDS_PYTORCH.search(report.longreprtext):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, "needs PyTorch")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return skip_if_pytorch_is_missing((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return skip_if_pytorch_is_missing((yield))


@pytest.fixture(scope="session", autouse=True)
def user_data_folder(tmp_path_factory):
    """No test reads or writes the user's own saved edits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user_data")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real HDR files and photographs."""
    if "TONEWRIGHT_DATA" not in os.environ:
        pytest.skip("set TONEWRIGHT_DATA to run the tests on real files")
    return Path(os.environ["TONEWRIGHT_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process, or in a new one if given more of `subprocess`'s options."""

    def run(*args, **options):
        if options.keys() <= {"cwd"} and threading.current_thread() is threading.main_thread():
            return run_here(*args, **options)
        return run_in_new_process(*args, **options)

    return run


@pytest.fixture(scope="session")
def cli_process():
    """For tests of the process itself: signals, memory, or bytes that must match between runs."""
    return run_in_new_process


@pytest.fixture(scope="session")
def room():
    """The bundled render at half size: linear RGB with a bright window."""
    rgb = np.asarray(tonewright.read(SAMPLE))
    rgb = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    rgb.flags.writeable = False
    return rgb


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("install Chromium to test the pages in a browser")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)
