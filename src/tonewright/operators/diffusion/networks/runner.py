"""Moved. This goes once its importers follow."""

from tonewright.operators.diffusion.weights import TorchModel

__all__ = ["TorchModel"]
