"""Time calls and whole processes, taking turns so that a busy spell hits them alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between the two.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float = 0

    def __str__(self) -> str:
        seconds = f"{self.seconds:.{3 if self.seconds < 0.1 else 2}f} s"
        return seconds + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


def call(function: Callable[[], object]) -> Cost:
    start, cpu_start = time.perf_counter(), time.process_time()
    function()
    return Cost(time.perf_counter() - start, time.process_time() - cpu_start)


def process(*command: str | Path, output: Path | None = None) -> Cost:
    """`output` is passed as -o. It must appear, and is then removed."""
    options = [] if output is None else ["-o", output]
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *command, *options]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    if output is not None:
        output.unlink()
    seconds, cpu_seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, cpu_seconds, peak * _RSS_BYTES / 1e6)


def race(contenders: Sequence[Callable[[], Cost]], rounds: int, *, warm: bool = True) -> list[Cost]:
    """Each one's median time and highest memory. With `warm`, a first round is not counted."""
    results = [[run() for run in contenders] for _ in range(warm + rounds)][warm:]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.cpu_seconds for cost in costs),
            max(cost.megabytes for cost in costs),
        )
        for costs in zip(*results, strict=True)
    ]
