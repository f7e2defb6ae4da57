"""Model files: one ONNX graph that describes itself, and the runtime that runs it."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import FileError, InputError
from tonewright.image.strips import network_thread_limit
from tonewright.io.checksum import BLANK_CHECKSUM, check_version, verify_checksum
from tonewright.operators.devices import onnx_provider
from tonewright.operators.runtime import onnxruntime
from tonewright.tone.aim import RANK_LOGITS, Aim
from tonewright.tone.metering import Metering
from tonewright.tone.spec import OperatorSpec

FORMAT_VERSION = 4
METADATA_KEY = "tonewright"
_KIND = "model or look"
INPUT_NAMES = ("compressed", "coverage", "span")
OUTPUT_NAME = "luma"
# A graph that decides anything from the whole image also gives those quantities out, and takes
# them in when `hold` is 1. Tables are 1 x channels x knots, and scalars 1 x channels x 1.
GLOBAL_NAMES = ("tables", "scalars")
HELD_NAMES = ("hold", "held_tables", "held_scalars")
# A graph with a light meter takes a key, its weight and a rise in contrast, as 1 x 3 x 1.
PRIOR_NAME = "prior"
# From version 3, `natural` is a meter and a generator side by side, as `natural.Networks` says.
AIMED_INPUTS = ("thumbnails", "light", "ranks", "aim", "stars")
AIMED_OUTPUTS = ("key", "luma", "contrast")
# How the work is split decides how it rounds, so the split must not follow the core count.
_THREADS = 4

Network = Callable[[Array, Array, Array], Array]
"""Takes `INPUT_NAMES` as 1x1xHxW, 1x1xHxW and 1x1x1x1 arrays; gives display luma, 1x1xHxW."""


def describe(spec: OperatorSpec, recipe: dict[str, object]) -> str:
    """The text that a model file holds under `METADATA_KEY`."""
    return json.dumps(
        {
            "checksum": BLANK_CHECKSUM,
            "format_version": FORMAT_VERSION,
            "operator": asdict(spec),
            "recipe": recipe,
        }
    )


class Model:
    """A `Network` that ONNX Runtime runs."""

    def __init__(self, path: Path, session: onnxruntime.InferenceSession) -> None:
        self._path, self._session = path, session
        self._unheld = {
            each.name: np.zeros(each.shape, np.float32)
            for each in session.get_inputs()
            if each.name in (*HELD_NAMES, PRIOR_NAME)
        }

    @property
    def has_globals(self) -> bool:
        return bool(self._unheld)

    def with_prior(self, prior: tuple[float, float, float]) -> "Model":
        """The model, leaning toward the prior if it has a light meter."""
        leaning = copy.copy(self)
        if PRIOR_NAME in self._unheld:
            leaning._unheld = self._unheld | {
                PRIOR_NAME: np.array(prior, np.float32)[None, :, None]
            }
        return leaning

    def __call__(self, *inputs: Array, held: Metering | None = None) -> Array:
        feed = self._unheld
        if held is not None:
            values = (np.ones(1, np.float32), held.tables[None], held.scalars[None, :, None])
            feed = feed | dict(zip(HELD_NAMES, values, strict=True))
        (luma,) = self._run([OUTPUT_NAME], inputs, feed)
        if luma.shape != inputs[0].shape:
            raise FileError(self._path, "the model is damaged: it did not give a picture")
        return luma

    def globals(self, *inputs: Array) -> tuple[Array, Array]:
        tables, scalars = self._run(GLOBAL_NAMES, inputs, self._unheld)
        return tables[0].copy(), scalars.flatten()

    def _run(
        self, outputs: Sequence[str], inputs: Sequence[Array], held: dict[str, Array]
    ) -> list[Array]:
        feed = dict(zip(INPUT_NAMES, inputs, strict=True)) | held
        return _run(self._path, self._session, outputs, feed)


class AimedModel:
    """The `natural.Networks` that ONNX Runtime runs."""

    def __init__(self, path: Path, session: onnxruntime.InferenceSession) -> None:
        self._run = partial(_run, path, session)
        # A run takes the whole graph, so the half that is not wanted gets a tiny input.
        shapes = (
            (1, 3, 32, 32),
            (1, 1, 32, 32),
            (1, len(RANK_LOGITS)),
            (1, len(Aim._fields)),
            (1, 1),
        )
        self._idle = {
            name: np.full(shape, 0.5, np.float32)
            for name, shape in zip(AIMED_INPUTS, shapes, strict=True)
        }

    def key(self, thumbnails: Array, ranks: Array, stars: Array) -> float:
        feed = self._idle | {"thumbnails": thumbnails, "ranks": ranks, "stars": stars}
        (key,) = self._run(["key"], feed)
        return key.item()

    def render(self, light: Array, ranks: Array, aim: Array) -> tuple[Array, float]:
        feed = self._idle | {"light": light, "ranks": ranks, "aim": aim}
        luma, contrast = self._run(["luma", "contrast"], feed)
        return luma, contrast.item()


def _run(
    path: Path,
    session: onnxruntime.InferenceSession,
    outputs: Sequence[str],
    feed: dict[str, Array],
) -> list[Array]:
    try:
        results = session.run(outputs, feed)
    except Exception as error:
        raise FileError(path, f"the model failed to run: {error}") from error
    if not all(np.isfinite(each).all() for each in results):
        raise FileError(path, "the model is damaged: it did not give a picture")
    return list(results)


def load_model(path: Path, device: str = "cpu") -> tuple[Model | AimedModel, OperatorSpec]:
    """Open a model file. It holds only a graph and weights, so none of its code runs."""
    session, description = open_session(path, device, METADATA_KEY, _KIND)
    is_aimed = any(each.name == "aim" for each in session.get_inputs())
    try:
        spec = OperatorSpec(**description["operator"])
        return (AimedModel if is_aimed else Model)(path, session), spec
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(path, f"not a Tonewright {_KIND}, or damaged") from error


def open_session(
    path: Path, device: str, key: str, kind: str
) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """The file's graph, and the description that a `kind` of file holds under `key`."""
    provider = onnx_provider(device)
    has_checksum = verify_checksum(path)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = min(_THREADS, network_thread_limit())
    # Idle threads that spin would take cores from the full-size pass that follows.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A planned block of memory would be held beside the pieces that the first run took.
    options.enable_mem_pattern = False
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, [provider])
        description = json.loads(session.get_modelmeta().custom_metadata_map[key])
        version = int(description["format_version"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise FileError(path, f"not a Tonewright {kind}, or damaged") from error
    # The session keeps the file's bytes only to start again on another device.
    session.disable_fallback()
    session._model_bytes = None
    check_version(path, version, FORMAT_VERSION, has_checksum=has_checksum)
    # ONNX Runtime takes the CPU when the GPU does not start.
    if provider not in session.get_providers():
        raise InputError("there is no CUDA device: ONNX Runtime could not start one")
    return session, description
