"""The default operator as a PyTorch module. Needs the `torch` extra."""

from tonewright.extras import needs_extra

with needs_extra("torch"):
    from tonewright.nn.tone_mapper import ToneMapper

__all__ = ["ToneMapper"]
