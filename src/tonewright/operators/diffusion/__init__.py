"""Zero-shot structure-preserving diffusion (Zhu et al., CVPR 2024).

The numbers are those of the paper's supplement. `training/diffusion/` has its Eq. 1.

    TSD, the tone-structure decomposition   decomposition.decompose
    The two conditions of an HDR image      operator.published_conditions
    The control branch                      model.ControlBranch
    Algorithm 1                             sampling.sample, with model.StructureDiffusion
    Eq. 2, blending tiles                   sampling.blend_tiles
    Eq. 3, colour                           tonewright.tone.colour.reproduce_colour

Tonewright's variant adds `exposure.py` and `flatness.py`. Only `bases` and `model` need PyTorch.
"""
