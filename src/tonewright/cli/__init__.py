"""The command line. Commands import their machinery when they run, so that help is instant."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from tonewright import __version__
from tonewright.cli import compare, fuse, learn, map, merge, sample, score, studio, train
from tonewright.cli.console import complain, note
from tonewright.cli.options import option
from tonewright.errors import TonewrightError
from tonewright.jobs.notices import noticing

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _module in (map, merge, fuse, learn, studio, score, compare, train, sample):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tonewright {__version__}")
        raise typer.Exit


@app.callback()
def _tonewright(
    version: bool = option(False, "Print the version.", "--version", callback=_print_version),
) -> None:
    """Turn high-dynamic-range images into natural photographs."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command, by default the process's own, and give its exit status."""
    # The command names a bad file's fault itself, in one line.
    for decoder in ("imagecodecs", "tifffile"):
        logging.getLogger(decoder).addHandler(logging.NullHandler())
    try:
        with noticing(note):
            app(arguments, prog_name="tonewright")
    except TonewrightError as error:
        complain(error)
    except SystemExit as ending:
        return int(ending.code or 0)
    return 1


def _leave(status: list[int]) -> None:
    """Skip taking the libraries apart, which lasts as long as mapping a large image."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status[0])


def main() -> None:
    """Set up the process, which the library never does, and run its command."""
    status = [1]
    # Registered before the commands' own handlers, it runs after them and after all threads end.
    atexit.register(_leave, status)
    # Unwinding on `kill` or a closed terminal, as on Ctrl-C, removes a file that is half written.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    # Loading libraries makes many objects and no garbage. These commands collect after each image.
    if sys.argv[1:2] in (["map"], ["fuse"]):
        gc.set_threshold(200_000)
        # They have their own threads. Those of BLAS would only spin while the libraries load.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # PyTorch's libraries may load ONNX Runtime before `operators.runtime` does.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")
    status[0] = run()
