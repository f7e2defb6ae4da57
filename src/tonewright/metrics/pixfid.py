"""pixFID (Vinker et al. 2021): the Fréchet distance with 64 samples from each picture.

The samples are features of Inception-v3 (Szegedy et al. 2016) at Mixed_6e, which ONNX Runtime runs.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import Array
from tonewright.errors import FileError, InputError, TonewrightError
from tonewright.extras import needs_extra
from tonewright.metrics.pictures import as_picture, full_scale, size_text

RESAMPLES = 100
REPOSITORY = "timm/inception_v3.tv_in1k"
REVISION = "393d84cc85c467d8fbc0dc81a65c04e87a32572c"
_BORDER, _SIDE = 10, 299
_Z_95 = 1.959964

MAX_POOL, MEAN_POOL = "max pool", "mean pool"
_STEM = ["Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3", MAX_POOL]
_STEM += ["Conv2d_3b_1x1", "Conv2d_4a_3x3", MAX_POOL]


def _chain(name: str, length: int) -> list[str]:
    """The names of a branch's layers, which are numbered from 1."""
    return [f"{name}_{number + 1}" for number in range(length)]


_POOLED = [MEAN_POOL, "branch_pool"]
_AT_35 = [["branch1x1"], _chain("branch5x5", 2), _chain("branch3x3dbl", 3), _POOLED]
_TO_17 = [["branch3x3"], _chain("branch3x3dbl", 3), [MAX_POOL]]
_AT_17 = [["branch1x1"], _chain("branch7x7", 3), _chain("branch7x7dbl", 5), _POOLED]
# Each block's prefix in the weights' names, and its parallel branches. The weights give the widths
# and kernel sizes.
BLOCKS = {
    "": [_STEM],
    **{f"Mixed_5{letter}.": _AT_35 for letter in "bcd"},
    "Mixed_6a.": _TO_17,
    **{f"Mixed_6{letter}.": _AT_17 for letter in "bcde"},
}
_STRIDED = {"Conv2d_1a_3x3", "Mixed_6a.branch3x3", "Mixed_6a.branch3x3dbl_3"}
_UNPADDED = _STRIDED | {"Conv2d_2a_3x3", "Conv2d_4a_3x3"}


class PixFid(NamedTuple):
    """The distance, and its 95 % interval. One picture has no interval."""

    pixfid: float
    low: float | None
    high: float | None


class Inception:
    """Describes a picture as 64 cells of 768 features. Needs the `fid` extra."""

    def __init__(self, weights: str | PathLike[str] | None = None) -> None:
        """Without `weights`, a safetensors file, the published ones are downloaded once."""
        with needs_extra("fid"):
            import onnx  # noqa: F401
            from safetensors.numpy import load_file

            from tonewright.operators.runtime import onnxruntime

            path = _download() if weights is None else Path(weights)
        if not path.is_file():
            raise FileError(path, "no such file")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            graph = _inception_graph(load_file(path))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            np.asarray_chkfinite(self(np.zeros((_SIDE, _SIDE), np.uint8)))
        except Exception as error:  # These libraries' errors share no narrower base.
            raise FileError(path, f"not the weights of {REPOSITORY}, or damaged") from error

    def __call__(self, image: ArrayLike) -> Array:
        picture = as_picture(image)
        if min(picture.shape[:2]) <= 2 * _BORDER:
            raise InputError(
                f"pixFID needs over {2 * _BORDER} pixels a side, not {size_text(picture)}"
            )
        inner = np.atleast_3d(picture)[_BORDER:-_BORDER, _BORDER:-_BORDER, :3]
        small = cv2.resize(inner.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        signed = np.atleast_3d(small * np.float32(2 / full_scale(picture)) - 1)
        batch = np.broadcast_to(signed.transpose(2, 0, 1), (1, 3, _SIDE, _SIDE))
        features = self._session.run(None, {"picture": np.ascontiguousarray(batch)})[0][0]
        return features.reshape(len(features), -1).T


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:
        raise TonewrightError(
            f"cannot download model.safetensors from {REPOSITORY} on Hugging Face"
            f" ({type(error).__name__}); give a copy of it with --inception-weights"
        ) from error


def _inception_graph(weights: Mapping[str, Array]) -> bytes:
    """An ONNX model from a picture in -1 to 1 to Mixed_6e, pooled from 17 cells a side to 8."""
    from onnx import TensorProto, helper, numpy_helper

    picture = helper.make_tensor_value_info("picture", TensorProto.FLOAT, [1, 3, _SIDE, _SIDE])
    graph, pooling = helper.make_graph([], "inception", [picture], []), {"kernel_shape": [3, 3]}

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        graph.node.append(helper.make_node(kind, inputs, [f"{len(graph.node)}"], **attributes))
        return graph.node[-1].output[0]

    def layer(value: str, name: str) -> str:
        if name.endswith(MAX_POOL):
            return node("MaxPool", value, **pooling, strides=[2, 2])
        if name.endswith(MEAN_POOL):
            return node("AveragePool", value, **pooling, pads=[1] * 4, count_include_pad=1)
        kernel = f"{name}.conv.weight"
        norm = [f"{name}.bn.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        graph.initializer.extend(numpy_helper.from_array(weights[k], k) for k in (kernel, *norm))
        pads = [0 if name in _UNPADDED else size // 2 for size in weights[kernel].shape[2:]]
        value = node("Conv", value, kernel, pads=pads * 2, strides=[1 + (name in _STRIDED)] * 2)
        return node("Relu", node("BatchNormalization", value, *norm, epsilon=1e-3))

    value = "picture"
    for prefix, branches in BLOCKS.items():
        ends = [reduce(layer, [prefix + name for name in names], value) for names in branches]
        value = node("Concat", *ends, axis=1)
    value = node("AveragePool", value, **pooling, strides=[2, 2])
    graph.output.append(helper.make_tensor_value_info(value, TensorProto.FLOAT, None))
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


class Reference:
    """The Gaussian of a set of photographs, from each one's cells x features."""

    def __init__(self, features: Iterable[Array]) -> None:
        cells = _stack(features)
        samples = cells.reshape(-1, cells.shape[2])
        self._mean = samples.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(samples, rowvar=False))
        self._trace = variances.sum()
        self._root = axes * np.sqrt(variances.clip(0))

    def pixfid(self, features: Iterable[Array], resamples: int = RESAMPLES) -> PixFid:
        """The distance of a set of pictures, with a bootstrap over whole pictures.

        Repeating pictures raises the distance, so the resamples' percentiles would all lie too
        high. The interval is the value plus or minus 1.96 times their deviation.
        """
        cells = _stack(features) - self._mean
        projected, count = cells @ self._root, len(cells)
        value = self._distance(cells, projected, np.ones(count, int))
        if count < 2 or resamples < 2:
            return PixFid(value, None, None)
        draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, resamples)
        values = [self._distance(cells, projected, repeats) for repeats in draws]
        margin = _Z_95 * float(np.std(values, ddof=1))
        return PixFid(value, max(value - margin, 0.0), value + margin)

    def _distance(self, cells: Array, projected: Array, repeats: Array) -> float:
        """The squared Fréchet distance, with each picture counted `repeats` times."""
        drawn = repeats > 0
        weights = np.repeat(repeats[drawn], cells.shape[1])
        scale = np.sqrt(weights / (weights.sum() - 1))[:, None]
        samples, rotated = (each[drawn].reshape(len(weights), -1) for each in (cells, projected))
        offset = weights @ samples / weights.sum()
        trace = np.sum(((samples - offset) * scale) ** 2)
        spread = (rotated - offset @ self._root) * scale
        # Either product has the eigenvalues of the two covariances' product.
        gram = spread.T @ spread if len(spread) > spread.shape[1] else spread @ spread.T
        shared = np.sqrt(np.linalg.eigvalsh(gram).clip(0)).sum()
        return max(float(offset @ offset + trace + self._trace - 2 * shared), 0.0)


def pixfid(
    pictures: Iterable[ArrayLike],
    photographs: Iterable[ArrayLike],
    *,
    weights: str | PathLike[str] | None = None,
    resamples: int = RESAMPLES,
) -> PixFid:
    """How unlike a set of ordinary photographs a set of pictures is; lower is better."""
    describe = Inception(weights)
    return Reference(map(describe, photographs)).pixfid(map(describe, pictures), resamples)


def _stack(features: Iterable[Array]) -> Array:
    if not (pictures := list(features)):
        raise InputError("pixFID needs at least one picture in each set")
    return np.array(pictures, np.float64)
