"""Unpaired training. Needs the `train` extra; the core never imports it."""
