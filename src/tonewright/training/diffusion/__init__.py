"""Training of structure-preserving diffusion (Zhu et al., CVPR 2024), on photographs alone.

The numbers are those of the paper's supplement. The networks are in `operators/diffusion/`.

    Section 1, crops and their conditions      crops.CropData.batch
    Section 1, the two stages                  step.stage_at, step.DiffusionTraining.step
    Eq. 1, the error of the predicted noise    step.Objective.noise_loss
"""
