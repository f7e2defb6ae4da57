"""Presets: what to aim for in a kind of picture, in place of what the light meter reads."""

PRESETS = ("interior", "landscape", "night")
