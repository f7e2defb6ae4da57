"""Moved. This goes once its importers follow."""

from tonewright.operators.diffusion.weights import save_model

__all__ = ["save_model"]
