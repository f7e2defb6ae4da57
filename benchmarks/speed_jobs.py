"""Time each operator, format and option at each size: in the library, the command and PyTorch."""

import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from speed_runs import call, process, race
from speed_scenes import SIZES, as_array, as_exr, shape_of

import tonewright

COMMAND = (sys.executable, "-m", "tonewright", "map")
# Keywords of `tonemap`. The command has an option of each name.
OPTIONS: list[dict[str, Any]] = [
    {},
    {"operator": "unet"},
    {"operator": "curve"},
    {"preset": "interior"},
    {"metering": "file"},
    {"shadows": 0.5, "detail": 1.5},
    {"white_balance": "auto"},
    {"denoise": 1},
    {"sharpen": 1},
    {"straighten": 2},
    {"size": 2048},
]


class Job(NamedTuple):
    source: str = ".exr"
    target: str = ".jpg"
    options: tuple[str, ...] = ()
    longest_side: float = float("inf")

    def __str__(self) -> str:
        formats = f"{self.source} to {self.target}"
        return f"`{' '.join(self.options)}`" if self.options else formats


def _options(keywords: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(f"--{name.replace('_', '-')}={value}" for name, value in keywords.items())


JOBS = [
    *(Job(options=_options(each)) for each in OPTIONS),
    Job(options=("--gain-map",)),
    *(Job(source=each) for each in (".hdr", ".tif")),
    *(Job(target=each) for each in (".png", ".tif", ".avif")),
    Job(target=".webp", longest_side=16383),
]


def library_table(small: Path, quick: bool) -> str:
    columns = {}
    for name in list(SIZES)[:-1]:
        rgb, is_once = as_array(small, SIZES[name]), quick and name == "24 MP"
        calls = [partial(call, partial(tonewright.tonemap, rgb, **each)) for each in OPTIONS]
        columns[name] = race(calls, 1 if is_once else 3, warm=not is_once)
    labels = (", ".join(f"{key}={value!r}" for key, value in each.items()) for each in OPTIONS)
    return _table("`tonemap`", (f"`{each}`" if each else "Defaults" for each in labels), columns)


def command_table(small: Path, source: Path, quick: bool) -> str:
    columns = {}
    for name in ("1080p", "24 MP") if quick else SIZES:
        for suffix in {job.source for job in JOBS}:
            as_exr(small, SIZES[name], source.with_suffix(suffix))
        rounds = 1 if quick or name == "240 MP" else 3
        columns[name] = [
            race([partial(_run, job, source)], rounds, warm=False)[0]
            if max(shape_of(SIZES[name])) <= job.longest_side
            else "Too wide"
            for job in JOBS
        ]
    return _table("`tonewright map`", map(str, JOBS), columns)


def _run(job: Job, source: Path) -> Any:
    output = source.with_name(f"picture{job.target}")
    return process(*COMMAND, source.with_suffix(job.source), *job.options, output=output)


def module_table(small: Path, device: str) -> str:
    import torch

    mapper = tonewright.nn.ToneMapper().to(device)

    def forward(light: torch.Tensor) -> float:
        # Reading the result waits for the device.
        return mapper(light).mean().item()

    def backward(light: torch.Tensor) -> float:
        light = light.detach().requires_grad_()
        return torch.autograd.grad(mapper(light).mean(), light)[0].sum().item()

    columns = {}
    for name, steps, rounds in (("1080p", (forward, backward), 3), ("24 MP", (forward,), 1)):
        light = torch.from_numpy(as_array(small, SIZES[name])).permute(2, 0, 1)[None]
        light = light.contiguous().to(device)
        calls = [partial(call, partial(step, light)) for step in steps]
        columns[name] = [*race(calls, rounds, warm=rounds > 1), "Not timed"][:2]
    return _table(f"`ToneMapper` on {device}", ("Forward", "Forward and backward"), columns)


def _table(title: str, labels: Iterable[str], columns: Mapping[str, Iterable[object]]) -> str:
    rows = [(title, *columns), ["---"] * (1 + len(columns))]
    rows += zip(labels, *columns.values(), strict=True)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
