# SHIM
from tonewright.training.recipe import DiffusionRecipe, on_base  # noqa: F401
