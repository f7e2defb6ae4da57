"""Moved. This goes once its importers follow."""

from tonewright.training.diffusion.step import DiffusionTraining

__all__ = ['DiffusionTraining']
