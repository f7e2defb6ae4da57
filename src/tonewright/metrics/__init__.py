"""Picture quality metrics. SciPy and the Inception network load only when a metric needs them."""

from tonewright.metrics.btmqi import BtmqiModel, btmqi, btmqi_features
from tonewright.metrics.niqe import NiqeModel, niqe
from tonewright.metrics.pixfid import PixFid, pixfid
from tonewright.metrics.tmqi import Tmqi, tmqi, tmqi_with_map

__all__ = [
    "BtmqiModel",
    "NiqeModel",
    "PixFid",
    "Tmqi",
    "btmqi",
    "btmqi_features",
    "niqe",
    "pixfid",
    "tmqi",
    "tmqi_with_map",
]
