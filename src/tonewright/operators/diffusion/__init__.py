"""Zero-shot structure-preserving diffusion (Zhu et al., CVPR 2024).

The numbers are those of the paper's supplement. `training/diffusion/` has its Eq. 1.

    TSD, the tone-structure decomposition   decomposition.decompose
    The two conditions of an HDR image      published.published_conditions
    The control branch                      model.ControlBranch
    Algorithm 1                             sampling.sample
        line 3, the predicted clean latent  model.StructureDiffusion.denoise
        lines 5 and 6, refinement           model.StructureDiffusion.refine
        lines 13 and 14, the picture        model.StructureDiffusion.finish
    Eq. 2, blending tiles                   sampling.blend_tiles
    Eq. 3, colour                           tonewright.tone.colour.reproduce_colour

`published.py` runs these as the paper does. `operator.py` is Tonewright's variant, which adds
`exposure.py` and `flatness.py`. Only `bases`, `model`, `refinement` and `weights` need PyTorch.
"""
