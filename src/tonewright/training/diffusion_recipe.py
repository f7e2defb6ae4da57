"""Moved. This goes once its importers follow."""

from tonewright.training.diffusion.recipe import DiffusionRecipe, on_base

__all__ = ["DiffusionRecipe", "on_base"]
