"""The model in PyTorch: a base, its control branch, and the encoder that refinement uses.

Images are Nx1xHxW luma, from 0 to 1.
"""

from typing import NamedTuple

import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from torch import Tensor, nn

from tonewright.operators.diffusion.bases import (
    compact_base,
    remove_group_norms,
    stable_diffusion_base,
)
from tonewright.operators.diffusion.design import COMPACT, Design
from tonewright.operators.diffusion.refinement import blur, restructure

# Brings each input of the hint encoders to about unit deviation.
_STRUCTURE_GAIN, _LUMA_GAIN, _RELIEF_GAIN = 2.0, 4.0, 30.0


class Hints(NamedTuple):
    """The encoded conditions, which are the same at every step."""

    structure: Tensor
    luma: Tensor


class ControlBranch(nn.Module):
    """Structure joins after the first convolution, and luma one resolution lower."""

    def __init__(self, denoiser: UNet2DConditionModel, shrink: int, sigma: float) -> None:
        super().__init__()
        self._sigma = sigma
        self.trunk = ControlNetModel.from_unet(denoiser)
        del self.trunk.controlnet_cond_embedding
        width = denoiser.config.block_out_channels[0]
        self.structure_encoder = _hint_encoder(1, shrink, width)
        self.luma_encoder = _hint_encoder(2, 2 * shrink, width)

    def hints(self, structure: Tensor, luma: Tensor) -> Hints:
        # The luma's faint relief tells how high an edge is. Beside its level, it is slow to learn.
        with torch.autocast(luma.device.type, enabled=False):
            relief = luma - blur(luma, self._sigma)
        return Hints(
            self.structure_encoder(_STRUCTURE_GAIN * structure),
            self.luma_encoder(torch.cat([_LUMA_GAIN * (luma - 0.5), _RELIEF_GAIN * relief], dim=1)),
        )

    def forward(
        self, latent: Tensor, timesteps: Tensor, hints: Hints, prompt: Tensor | None
    ) -> tuple[list[Tensor], Tensor]:
        """What to add to the denoiser's skip connections, and to its middle."""
        trunk = self.trunk
        time = trunk.time_embedding(trunk.time_proj(timesteps).to(latent.dtype))

        def run(block: nn.Module, features: Tensor) -> Tensor:
            if getattr(block, "has_cross_attention", False):
                return block(features, time, encoder_hidden_states=prompt)
            return block(features, time)

        features = trunk.conv_in(latent) + hints.structure
        skips = [features]
        for depth, block in enumerate(trunk.down_blocks):
            features, outputs = run(block, features)
            skips += outputs
            if depth == 0:
                features = skips[-1] = features + hints.luma
        zero_convolutions = zip(trunk.controlnet_down_blocks, skips, strict=True)
        return (
            [convolve(skip) for convolve, skip in zero_convolutions],
            trunk.controlnet_mid_block(run(trunk.mid_block, features)),
        )


def _hint_encoder(channels: int, shrink: int, width: int) -> nn.Module:
    last = nn.Conv2d(width, width, 3, padding=1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    first = nn.Conv2d(channels, width, 2 * shrink, shrink, shrink // 2)
    return nn.Sequential(first, nn.SiLU(), nn.Conv2d(width, width, 3, padding=1), nn.SiLU(), last)


# A schedule may end with no signal at all, by which nothing can be divided.
_LEAST_SIGNAL_SHARE = 2**-24


class StructureDiffusion(nn.Module):
    def __init__(self, design: Design, prompt: Tensor | None = None) -> None:
        """`prompt` is the embedded empty prompt, which a Stable Diffusion base needs."""
        super().__init__()
        self.design = design
        compact = design.base == COMPACT
        base = compact_base(design) if compact else stable_diffusion_base(design.base)
        self.autoencoder, self.denoiser, self.scheduler = base
        self.control = ControlBranch(self.denoiser, self.autoencoder.shrink, design.blur)
        self.refiner = self.autoencoder.timed_encoder()
        if compact:
            remove_group_norms(self)
        self.prompt: Tensor | None
        self.register_buffer("prompt", prompt, persistent=False)
        self.signal_shares: Tensor
        shares = self.scheduler.alphas_cumprod.clamp(min=_LEAST_SIGNAL_SHARE)
        self.register_buffer("signal_shares", shares, persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, part: str, *inputs: Tensor) -> tuple[Tensor, ...]:
        """One of `sampling.PARTS`."""
        if part == "hints":
            return tuple(self.control.hints(*inputs))
        return (getattr(self, part)(*inputs),)

    def own_parts(self) -> nn.ModuleDict:
        """The parts that Tonewright trains and stores. A Stable Diffusion base is not one."""
        base = ["autoencoder", "denoiser"] if self.design.base == COMPACT else []
        return nn.ModuleDict({name: getattr(self, name) for name in [*base, "control", "refiner"]})

    def mixture(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The factors of the clean latent and of the noise in a latent at these timesteps."""
        share = self.signal_shares[timesteps].view(-1, 1, 1, 1)
        return share.sqrt(), (1 - share).sqrt()

    def predict(self, latent: Tensor, timesteps: Tensor, hints: Hints) -> Tensor:
        """The denoiser's output under control: noise or velocity, as the scheduler says."""
        latent = latent.contiguous(memory_format=torch.channels_last)
        prompt = None if self.prompt is None else self.prompt.expand(len(latent), -1, -1)
        skips, middle = self.control(latent, timesteps, hints, prompt)
        return self.denoiser(
            latent,
            timesteps,
            prompt,
            down_block_additional_residuals=skips,
            mid_block_additional_residual=middle,
        ).sample

    def denoise(self, latent: Tensor, timesteps: Tensor, *hints: Tensor) -> Tensor:
        """The predicted clean latent: line 3 of Algorithm 1."""
        signal, noise = self.mixture(timesteps)
        prediction = self.predict(latent, timesteps, Hints(*hints))
        if self.scheduler.config.prediction_type == "v_prediction":
            return signal * latent - noise * prediction
        return (latent - noise * prediction) / signal

    def refine(
        self,
        clean: Tensor,
        timesteps: Tensor,
        structure: Tensor,
        luma: Tensor,
        gamma: float | Tensor,
    ) -> Tensor:
        """Decode, put the wanted structure back, and encode: lines 5 and 6 of Algorithm 1."""
        image = restructure(self.autoencoder.decode(clean, luma), structure, gamma)
        time = (timesteps / len(self.signal_shares)).view(-1, 1, 1, 1).expand_as(image)
        return self.refiner(torch.cat([self.autoencoder.encoder_input(image, luma), time], dim=1))

    def finish(self, clean: Tensor, structure: Tensor, luma: Tensor) -> Tensor:
        """The picture's luma: lines 13 and 14, with gamma 1 as in the authors' release."""
        return restructure(self.autoencoder.decode(clean, luma), structure)
