"""Picture quality metrics. SciPy and the Inception network load only when a metric needs them."""

from tonewright.metrics.niqe import NiqeModel, niqe
from tonewright.metrics.tmqi import Tmqi, tmqi

__all__ = ["NiqeModel", "Tmqi", "niqe", "tmqi"]
