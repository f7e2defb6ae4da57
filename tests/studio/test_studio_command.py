import os
import re
import signal
import subprocess
import sys

import pytest
from studio_client import Client

from tonewright.studio.access import Listener


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize(
    "stop", [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]
)
def test_it_prints_its_address_serves_and_cleans_up(folder, scratch, stop):
    def restore_the_signal():
        # A background job inherits an ignored Ctrl-C, and nohup an ignored hang-up.
        signal.signal(stop, signal.SIG_DFL)

    with subprocess.Popen(
        [sys.executable, "-m", "tonewright", "studio", ".", "--no-browser"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=restore_the_signal,
    ) as server:
        try:
            address = server.stdout.readline()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{48}\n", address)
            studio = Client(address.strip())
            studio.upload("dropped.exr", (folder / "room.exr").read_bytes())
            assert list(studio.listed()) == ["mirror.hdr", "room.exr", "dropped.exr"]
            (private,) = scratch.glob("tonewright-*")
            assert private.stat().st_mode & 0o077 == 0
        finally:
            server.send_signal(stop)
        printed, said = server.communicate(timeout=60)
    assert (server.returncode, printed, len(said.splitlines())) == (0, "", 1)
    assert not private.exists()


def test_a_missing_path_or_a_taken_port_gets_one_line(cli, tmp_path):
    done = cli("studio", "gone", "--no-browser", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "tonewright: gone: No such file or directory\n"
    with Listener(0) as taken:
        done = cli("studio", "--port", taken.port, "--no-browser")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert f"cannot listen on port {taken.port}" in done.stderr


def test_without_the_extra_it_says_how_to_install_it():
    script = "import sys; sys.modules['uvicorn'] = None; from tonewright.cli import main; main()"
    command = [sys.executable, "-c", script, "studio", "--no-browser"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    assert "tonewright[studio]" in done.stderr
