"""Moved. This goes once its importers follow."""

from tonewright.training.diffusion.export import export_diffusion

__all__ = ["export_diffusion"]
