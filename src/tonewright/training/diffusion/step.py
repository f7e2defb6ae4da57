"""One step of training structure-preserving diffusion, and the state that it changes."""

import copy
import math
from typing import Literal

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor, nn

from tonewright.operators.diffusion.bases import empty_prompt
from tonewright.operators.diffusion.model import StructureDiffusion
from tonewright.operators.diffusion.model_file import COMPACT
from tonewright.operators.diffusion.sampling import UNREFINED_SHARE
from tonewright.training.diffusion.crops import Crops
from tonewright.training.recipe import DiffusionRecipe, StagesSection
from tonewright.training.step import Training

Stage = Literal["autoencoder", "control", "refinement"]

_BETAS = (0.9, 0.99)
_WARM_UP_SHARE = 0.03
# The decoder learns to bear this much error in a latent of unit deviation.
_LATENT_NOISE = 0.1
_SCALE_WEIGHT = 0.01


def stage_at(schedule: StagesSection, step: int) -> tuple[Stage, int, int]:
    """The stage that this step belongs to, the steps of it already done, and its length."""
    if step < schedule.autoencoder_steps:
        return "autoencoder", step, schedule.autoencoder_steps
    step -= schedule.autoencoder_steps
    if step < schedule.control_steps:
        return "control", step, schedule.control_steps
    return "refinement", step - schedule.control_steps, schedule.refinement_steps


def learning_rate(schedule: StagesSection, step: int) -> float:
    """With `anneal`, each stage warms up and then falls to zero along a cosine."""
    stage, done, length = stage_at(schedule, step)
    rate = schedule.learning_rate
    if stage == "refinement":
        rate *= schedule.refinement_rate_factor
    if not schedule.anneal:
        return rate
    share = (done + 0.5) / length
    return rate * min(share / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * share)) / 2


class Objective(nn.Module):
    """Each stage's loss, as the one forward pass that several processes can share."""

    def __init__(self, model: StructureDiffusion, schedule: StagesSection) -> None:
        super().__init__()
        self.model, self._schedule = model, schedule

    def forward(self, stage: Stage, batch: Crops) -> Tensor:
        rng = torch.Generator().manual_seed(batch.seed)
        clean = self.model.autoencoder.encode(batch.photographs, batch.luma)
        noise = torch.randn(clean.shape, generator=rng).to(clean)
        if stage == "autoencoder":
            return self.reconstruction_loss(batch, clean, noise)
        return self.noise_loss(batch, clean, noise, rng, stage == "refinement")

    def reconstruction_loss(self, batch: Crops, clean: Tensor, noise: Tensor) -> Tensor:
        """For the compact autoencoder. The second term keeps each latent channel at unit size."""
        decoded = self.model.autoencoder.decode(clean + _LATENT_NOISE * noise, batch.luma)
        size = clean.square().mean(dim=(0, 2, 3)).log().square().mean()
        offset = clean.mean(dim=(0, 2, 3)).square().mean()
        return (decoded - batch.photographs).abs().mean() + _SCALE_WEIGHT * (size + offset)

    def noise_loss(
        self, batch: Crops, clean: Tensor, noise: Tensor, rng: torch.Generator, refining: bool
    ) -> Tensor:
        """Eq. 1. In stage 2 the noise is that of line 10, after refinement."""
        model, count = self.model, len(clean)
        # One draw from each equal part of the schedule, noisiest last, steadies the gradient.
        shares = (torch.arange(count) + torch.rand(count, generator=rng)) / count
        levels = len(model.signal_shares)
        timesteps = (shares * levels).long().clamp(max=levels - 1).to(clean.device)
        signal, spread = model.mixture(timesteps)
        latent = signal * clean + spread * noise
        is_reduced = self._schedule.precision == "bfloat16"
        with torch.autocast(latent.device.type, torch.bfloat16, enabled=is_reduced):
            hints = model.hints(batch.structure, batch.luma)
            predicted = model.denoise(latent, timesteps, *hints)
        if refining:
            late = slice(math.ceil(UNREFINED_SHARE * count), None)
            wanted = batch.structure[late], batch.luma[late]
            # At the sampler's gamma of 2, the encoder would learn to undo the enhancement.
            refined = model.refine(predicted[late], timesteps[late], *wanted, gamma=1)
            predicted = torch.cat([predicted[: late.start], refined])
        error = noise - (latent - signal * predicted) / spread
        return (error / signal if self._schedule.weighting == "velocity" else error).square().mean()


class DiffusionTraining(Training):
    """The model, its running average and the optimiser."""

    _max_gradient_norm = 1.0

    def __init__(self, recipe: DiffusionRecipe, accelerator: Accelerator) -> None:
        self._schedule, self._accelerator = recipe.schedule, accelerator
        design = recipe.model
        prompt = None if design.base == COMPACT else empty_prompt(design.base)
        torch.manual_seed(recipe.seed)
        self.model = StructureDiffusion(design, prompt).to(accelerator.device)
        frozen = {id(each): each for each in self.model.parameters() if not each.requires_grad}
        self.average = copy.deepcopy(self.model, memo=frozen).requires_grad_(False)
        self.networks = nn.ModuleDict(
            {"model": self.model.own_parts(), "average": self.average.own_parts()}
        )
        self._objective = accelerator.prepare(Objective(self.model, recipe.schedule))
        trained = self.networks["model"].parameters()
        self.optimisers = {"model": torch.optim.Adam(trained, betas=_BETAS, fused=True)}

    def step(self, step: int, batch: Crops) -> dict[str, float]:
        """Train on one batch and return its loss, under the stage's name."""
        stage, done, length = stage_at(self._schedule, step)
        # Stage 2 passes gradients through the decoder, which must not change.
        self.model.autoencoder.requires_grad_(stage == "autoencoder")
        loss = self._objective(stage, send_to_device(batch, self._accelerator.device))
        self._descend("model", loss, learning_rate(self._schedule, step))
        if stage == "autoencoder" and done + 1 == length:
            # The refining encoder starts from the trained one. The average gets the same latents.
            self.model.refiner.load_state_dict(self.model.autoencoder.timed_encoder().state_dict())
            self.networks["average"].load_state_dict(self.networks["model"].state_dict())
        else:
            self._update_average(self._schedule.average_decay, done)
        return {stage: loss.item()}
