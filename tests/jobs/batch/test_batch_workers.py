import os
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import tonewright
from tonewright import FileError
from tonewright.io.atomic import atomic_path
from tonewright.jobs.batch.workers import local_pool
from tonewright.jobs.notices import notice, noticing
from tonewright.jobs.plan import Job
from tonewright.progress import READING, listening, report

pytestmark = pytest.mark.slow


def job(name):
    return Job(Path(name), Path("unused"))


def decode(spoilt, job):
    """`spoilt` stands for the mapper: each process has its own copy."""
    name = job.source.name
    if name == "crash" or spoilt:
        os._exit(3)
    if name == "bug":
        raise IndexError("out of range")
    spoilt += [name] * (name == "spoiler")
    notice(f"read {name}")
    return name


def hang(_, job):
    if job.source.name == "hang":
        report(READING, 0, 0)
        threading.Event().wait()
    return job.source.name


def slow_write(_, job):
    if job.source.name == "slow":
        with atomic_path(job.target):
            report("Working", 0, 1)
            while True:
                time.sleep(0.01)


@pytest.mark.parametrize("at_once", [1, 2])
def test_a_file_that_kills_its_process_costs_only_itself(at_once):
    names, heard = ["spoiler", "innocent", "crash", "bug", "last"], []
    with local_pool([], at_once, len(names)) as workers, noticing(heard.append):
        spoiler, innocent, crash, bug, last = workers(decode, [(job(name),) for name in names])
    assert (spoiler, innocent, last) == ("spoiler", "innocent", "last")
    assert isinstance(crash, FileError) and str(crash).startswith("crash: the process")
    assert str(bug) == "bug: failed unexpectedly: IndexError: out of range"
    assert heard == ["read spoiler", "read innocent", "read last"]


def test_a_decoder_that_hangs_costs_only_its_file(monkeypatch):
    monkeypatch.setattr("tonewright.jobs.batch.workers._READ_SECONDS", 0)
    with local_pool(None, 1, 3) as workers:
        first, hung, last = workers(hang, [(job(name),) for name in ("first", "hang", "last")])
    assert (first, last) == ("first", "last")
    assert str(hung).startswith("hang: its decoder gave no picture")


def test_leaving_a_batch_stops_the_image_under_way_and_leaves_nothing(tmp_path):
    def interrupt(*_):
        assert len(list(tmp_path.iterdir())) == 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), local_pool(None, 1, 2) as workers, listening(interrupt):
        next(workers(slow_write, [(Job(Path("slow"), tmp_path / "a.jpg"),)]))
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and pipes")
def test_a_decoder_that_crashes_and_a_pipe_leave_the_rest_of_a_folder(cli, tmp_path):
    shoot = tmp_path / "shoot"
    shoot.mkdir()
    for name in ("a.exr", "b.hdr"):
        tonewright.write(shoot / name, np.ones((8, 8, 3), np.float32))
    shutil.copy(shoot / "a.exr", shoot / "c.exr")
    os.mkfifo(pipe := shoot / "x.exr")
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "class Crash:\n"
        "    def find_spec(name, *_):\n"
        "        if name == 'tonewright.io.read.radiance': os.kill(os.getpid(), 9)\n"
        "sys.meta_path.insert(0, Crash)\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    result = cli("map", shoot, pipe, "--operator=curve", "-o", tmp_path / "out", env=environment)
    crash, named_pipe, summary = result.stderr.splitlines()
    assert "b.hdr" in crash and "died" in crash
    assert "x.exr: not a regular file" in named_pipe
    assert (result.returncode, summary) == (1, "2 written, 0 skipped, 2 failed")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.jpg", "c.jpg"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_clip_that_crashes_its_decoder_leaves_the_other_clips(cli, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        tonewright.write_video(tmp_path / name, np.zeros((1, 16, 16, 3), np.uint8), fps=25)
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def crash(event, arguments):\n"
        "    if event == 'open' and '.tonewright-' in str(arguments[0]):\n"
        "        if not os.path.exists(mark := os.path.dirname(__file__) + '/crashed'):\n"
        "            os.mkdir(mark), os.kill(os.getpid(), 9)\n"
        "sys.addaudithook(crash)\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    clips = tmp_path / "a.mp4", tmp_path / "b.mp4"
    result = cli("map", *clips, "--operator=curve", "-o", tmp_path / "out", env=environment)
    crash, summary = result.stderr.splitlines()
    assert "a.mp4" in crash and "died" in crash
    assert summary == "1 written, 0 skipped, 1 failed"
