"""The model in PyTorch: a base, its control branch, and the encoder that refinement uses.

Images are Nx1xHxW luma, from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from torch import Tensor, nn

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.operators.diffusion import decomposition
from tonewright.operators.diffusion.bases import compact_base, stable_diffusion_base
from tonewright.operators.diffusion.model_file import COMPACT, METADATA_KEY, Design
from tonewright.operators.layers import blur, zeroed
from tonewright.operators.weights import open_described, save_described

FORMAT_VERSION = 2
# Brings each input of the hint encoders to about unit deviation.
_STRUCTURE_GAIN, _LUMA_GAIN, _RELIEF_GAIN = 2.0, 4.0, 30.0
# A schedule may end with no signal at all, by which nothing can be divided.
_LEAST_SIGNAL_SHARE = 2**-24

decomposition.blur.register(Tensor, blur)  # type: ignore[arg-type]


class ControlBranch(nn.Module):
    """Structure joins after the first convolution, and luma one resolution lower."""

    def __init__(self, denoiser: UNet2DConditionModel, shrink: int) -> None:
        super().__init__()
        self.trunk = ControlNetModel.from_unet(denoiser)
        del self.trunk.controlnet_cond_embedding
        width = denoiser.config.block_out_channels[0]
        self.structure_encoder = _hint_encoder(1, shrink, width)
        self.luma_encoder = _hint_encoder(2, 2 * shrink, width)

    def forward(
        self, latent: Tensor, timesteps: Tensor, hints: Sequence[Tensor], prompt: Tensor | None
    ) -> tuple[list[Tensor], Tensor]:
        """What to add to the denoiser's skip connections, and to its middle."""
        trunk, (structure_hint, luma_hint) = self.trunk, hints
        time = trunk.time_embedding(trunk.time_proj(timesteps).to(latent.dtype))

        def run(block: nn.Module, features: Tensor) -> Tensor:
            if getattr(block, "has_cross_attention", False):
                return block(features, time, encoder_hidden_states=prompt)
            return block(features, time)

        features = trunk.conv_in(latent) + structure_hint
        skips = [features]
        for depth, block in enumerate(trunk.down_blocks):
            features, outputs = run(block, features)
            skips += outputs
            if depth == 0:
                features = skips[-1] = features + luma_hint
        zero_convolutions = zip(trunk.controlnet_down_blocks, skips, strict=True)
        middle = trunk.controlnet_mid_block(run(trunk.mid_block, features))
        return [convolve(skip) for convolve, skip in zero_convolutions], middle


def _hint_encoder(channels: int, shrink: int, width: int) -> nn.Module:
    last = zeroed(nn.Conv2d(width, width, 3, padding=1))
    first = nn.Conv2d(channels, width, 2 * shrink, shrink, shrink // 2)
    return nn.Sequential(first, nn.SiLU(), nn.Conv2d(width, width, 3, padding=1), nn.SiLU(), last)


class StructureDiffusion(nn.Module):
    """A `model_file.Model`, with a method for each of its four parts."""

    def __init__(self, design: Design, prompt: Tensor | None = None) -> None:
        """`prompt` is the embedded empty prompt, which a Stable Diffusion base needs."""
        super().__init__()
        self.design, is_compact = design, design.base == COMPACT
        base = compact_base(design) if is_compact else stable_diffusion_base(design.base)
        self.autoencoder, self.denoiser, self.scheduler = base
        self.control = ControlBranch(self.denoiser, self.autoencoder.shrink)
        self.refiner = self.autoencoder.timed_encoder()
        # Group norms tie each pixel to its tile. Without them, small crops teach what tiles need.
        for name, module in list(self.named_modules()):
            if is_compact and isinstance(module, nn.GroupNorm):
                self.set_submodule(name, nn.Identity())
        self.prompt = None if prompt is None else nn.Buffer(prompt, persistent=False)
        shares = self.scheduler.alphas_cumprod.clamp(min=_LEAST_SIGNAL_SHARE)
        self.signal_shares: Any = nn.Buffer(shares, persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def own_parts(self) -> nn.ModuleDict:
        """The parts that Tonewright trains and stores. A Stable Diffusion base is not one."""
        base = ["autoencoder", "denoiser"] if self.design.base == COMPACT else []
        return nn.ModuleDict({name: getattr(self, name) for name in [*base, "control", "refiner"]})

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int]:
        shrink = self.autoencoder.shrink
        return self.denoiser.config.in_channels, height // shrink, width // shrink

    def forward(self, part: str, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Run one of `model_file.PARTS`."""
        outputs = getattr(self, part)(*inputs)
        return outputs if part == "hints" else (outputs,)

    @torch.inference_mode()
    def run(self, part: str, *inputs: Array) -> list[Array]:
        """The same, from arrays to arrays."""
        tensors = (torch.from_numpy(each).to(self.signal_shares.device) for each in inputs)
        return [each.cpu().numpy() for each in self(part, *tensors)]

    def mixture(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The factors of the clean latent and of the noise in a latent at these timesteps."""
        share = self.signal_shares[timesteps].view(-1, 1, 1, 1)
        return share.sqrt(), (1 - share).sqrt()

    def hints(self, structure: Tensor, luma: Tensor) -> tuple[Tensor, Tensor]:
        """The two conditions encoded for the control branch. They are the same at every step."""
        # The luma's faint relief tells how high an edge is. Beside its level, it is slow to learn.
        with torch.autocast(luma.device.type, enabled=False):
            relief = luma - blur(luma, self.design.blur)
        tone = torch.cat([_LUMA_GAIN * (luma - 0.5), _RELIEF_GAIN * relief], dim=1)
        control = self.control
        return control.structure_encoder(_STRUCTURE_GAIN * structure), control.luma_encoder(tone)

    def predict(self, latent: Tensor, timesteps: Tensor, hints: Sequence[Tensor]) -> Tensor:
        """The denoiser's output under control: noise or velocity, as the scheduler says."""
        latent = latent.contiguous(memory_format=torch.channels_last)
        prompt = None if self.prompt is None else self.prompt.expand(len(latent), -1, -1)
        skips, middle = self.control(latent, timesteps, hints, prompt)
        added = {"down_block_additional_residuals": skips, "mid_block_additional_residual": middle}
        return self.denoiser(latent, timesteps, prompt, **added).sample

    def denoise(self, latent: Tensor, timesteps: Tensor, *hints: Tensor) -> Tensor:
        """The predicted clean latent: line 3 of Algorithm 1."""
        signal, noise = self.mixture(timesteps)
        prediction = self.predict(latent, timesteps, hints)
        if self.scheduler.config.prediction_type == "v_prediction":
            return signal * latent - noise * prediction
        return (latent - noise * prediction) / signal

    def refine(
        self, clean: Tensor, timesteps: Tensor, structure: Tensor, luma: Tensor, gamma: Any
    ) -> Tensor:
        """Decode, put in `gamma` times the structure, and encode: lines 5 and 6 of Algorithm 1."""
        image = self.finish(clean, gamma * structure, luma)
        time = (timesteps / len(self.signal_shares)).view(-1, 1, 1, 1).expand_as(image)
        return self.refiner(torch.cat([self.autoencoder.encoder_input(image, luma), time], dim=1))

    def finish(self, clean: Tensor, structure: Tensor, luma: Tensor) -> Tensor:
        """The latent's tone with this structure: lines 13 and 14, at the authors' gamma of 1."""
        mean, deviation, _ = decomposition.decompose(self.autoencoder.decode(clean, luma))
        return mean + deviation * structure


def save_model(model: StructureDiffusion, recipe: dict[str, Any], path: Path) -> None:
    """Write the model's own parts as one safetensors file, with its design and its recipe."""
    prompt = {} if model.prompt is None else {"prompt": model.prompt}
    described = {"format_version": FORMAT_VERSION, "design": asdict(model.design), "recipe": recipe}
    save_described(path, model.own_parts().state_dict() | prompt, METADATA_KEY, described)


def load_model(path: Path, device: str = "cpu") -> StructureDiffusion:
    """Open a file that `save_model` wrote."""
    with open_described(path, METADATA_KEY, FORMAT_VERSION, "diffusion model") as (weights, about):
        # Building a network draws weights from the random numbers that the caller uses too.
        with torch.random.fork_rng(devices=[]):
            model = StructureDiffusion(Design(**about["design"]), weights.pop("prompt", None))
        model.own_parts().load_state_dict(weights)
    if not all(each.isfinite().all() for each in weights.values()):
        raise FileError(path, "the model is damaged: some weights are not numbers")
    # Undilated 1x1 kernels round differently on one thread, as in a cluster's worker, than on
    # several. Dilating them changes nothing but the routine that PyTorch picks.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
            layer.dilation = (2, 2)
    return model.eval().requires_grad_(False).to(device)
