"""Moved. This goes once its importers follow."""

from tonewright.training.diffusion.crops import load_crop_data

__all__ = ['load_crop_data']
