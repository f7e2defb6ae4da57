"""What a user gets from a built wheel or a git URL, outside the checkout and with no extras."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
QUOTE = '"' if sys.platform == "win32" else "'"
IMPORT_PLAIN_MODULES = """
import importlib, pkgutil
for folder in ("image", "io", "tone", "brackets", "jobs.learn", "jobs.merge", "report", "cli"):
    package = importlib.import_module(f"tonewright.{folder}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if "video" not in module.name:
            importlib.import_module(module.name)
"""


def run(*command, cwd):
    words, isolated = list(map(str, command)), os.environ | {"PYTHONPATH": ""}
    return subprocess.run(words, cwd=cwd, env=isolated, capture_output=True, text=True)


def succeed(*command, cwd):
    result = run(*command, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The `bin` folder of a new, empty environment."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if sys.platform == "win32" else "bin")


def bytes_in(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def check_installation(programs, folder):
    succeed(programs / "tonewright", "sample", cwd=folder)
    succeed(programs / "tonewright", "map", "sample.exr", cwd=folder)
    succeed(programs / "tonewright", "score", "sample.exr", "sample_toned.jpg", cwd=folder)
    result = run(
        programs / "tonewright", "train", "natural", "--hdr=.", "--ldr=.", "-o", "run", cwd=folder
    )
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    succeed(programs / "python", "-m", "pip", "uninstall", "-y", "tonewright", cwd=folder)
    return line


@pytest.mark.slow
def test_a_built_wheel_works_in_730_megabytes(programs, tmp_path):
    succeed(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 40e6
    empty = bytes_in(programs.parent)
    succeed(programs / "python", "-m", "pip", "install", wheel, cwd=tmp_path)
    assert bytes_in(programs.parent) - empty <= 730e6
    succeed(programs / "python", "-c", IMPORT_PLAIN_MODULES, cwd=tmp_path)
    line = check_installation(programs, tmp_path)
    assert line.endswith(f"pip install {QUOTE}tonewright[train] @ {wheel.as_uri()}{QUOTE}")


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a clone")
def test_a_git_url_works(programs, tmp_path):
    url = f"git+{ROOT.as_uri()}"
    succeed(programs / "python", "-m", "pip", "install", url, cwd=tmp_path)
    line = check_installation(programs, tmp_path)
    assert line.endswith(f"pip install {QUOTE}tonewright[train] @ {url}{QUOTE}")


def test_all_is_the_union_of_the_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    (everything,) = extras.pop("all")
    assert set(everything.removeprefix("tonewright[").rstrip("]").split(",")) == set(extras)
