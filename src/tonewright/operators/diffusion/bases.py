"""The two latent diffusion models that the control branch can steer, with their autoencoders."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn

from tonewright.errors import FileError
from tonewright.operators.diffusion.model_file import COMPACT_SHRINK, Design

_WIDTH = 32
# Brings what a blur takes from a photograph to about unit deviation.
_DETAIL_GAIN = 12.0
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_UNET_FILE = "unet/diffusion_pytorch_model.safetensors"


class Autoencoder(nn.Module):
    """Both directions are also given the luma condition."""

    shrink: int
    """How many pixels one latent spans."""
    encoder: nn.Module

    def encoder_input(self, image: Tensor, luma: Tensor) -> Tensor:
        raise NotImplementedError

    def decode(self, latent: Tensor, luma: Tensor) -> Tensor:
        raise NotImplementedError

    def encode(self, image: Tensor, luma: Tensor) -> Tensor:
        return self.encoder(self.encoder_input(image, luma))

    def timed_encoder(self) -> nn.Module:
        """A copy of the encoder with one more input channel, which at first it ignores."""
        encoder = copy.deepcopy(self.encoder)
        first = next(each for each in encoder.modules() if isinstance(each, nn.Conv2d))
        unused = torch.zeros_like(first.weight[:, :1])
        first.weight = nn.Parameter(torch.cat([first.weight.detach(), unused], dim=1))
        first.in_channels += 1
        return encoder.requires_grad_(True)


class CompactAutoencoder(Autoencoder):
    """Codes only what the luma condition lacks, so a small model cannot drift in brightness."""

    shrink = COMPACT_SHRINK

    def __init__(self, latent_channels: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(1, _WIDTH, 2 * self.shrink, self.shrink, self.shrink // 2),
            _Residual(),
            nn.Conv2d(_WIDTH, latent_channels, 1),
        )
        self.decoder = nn.Sequential(
            nn.Conv2d(latent_channels, _WIDTH, 3, padding=1),
            _Residual(),
            nn.Conv2d(_WIDTH, self.shrink**2, 3, padding=1),
            nn.PixelShuffle(self.shrink),
        )

    def encoder_input(self, image: Tensor, luma: Tensor) -> Tensor:
        return (image - luma) * _DETAIL_GAIN

    def decode(self, latent: Tensor, luma: Tensor) -> Tensor:
        return luma + self.decoder(latent) / _DETAIL_GAIN


class StableAutoencoder(Autoencoder):
    """Stable Diffusion's, on grey images."""

    def __init__(self, vae: AutoencoderKL) -> None:
        super().__init__()
        self.shrink = 2 ** (len(vae.config.block_out_channels) - 1)
        self._scale = vae.config.scaling_factor
        self.encoder = nn.Sequential(vae.encoder, vae.quant_conv, _ScaledMean(self._scale))
        self.decoder = nn.Sequential(vae.post_quant_conv, vae.decoder)

    def encoder_input(self, image: Tensor, luma: Tensor) -> Tensor:
        return (2 * image - 1).expand(-1, 3, -1, -1)

    def decode(self, latent: Tensor, luma: Tensor) -> Tensor:
        rgb = (self.decoder(latent / self._scale) + 1) / 2
        return (rgb * rgb.new_tensor(_LUMA_WEIGHTS)[:, None, None]).sum(dim=1, keepdim=True)


class _Residual(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1), nn.SiLU(), nn.Conv2d(_WIDTH, _WIDTH, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _ScaledMean(nn.Module):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self._scale = scale

    def forward(self, mean_and_log_variance: Tensor) -> Tensor:
        return mean_and_log_variance.chunk(2, dim=1)[0] * self._scale


Base = tuple[Autoencoder, UNet2DConditionModel, DDIMScheduler]
"""Of the scheduler, only the noise levels and the kind of prediction are used."""


def compact_base(design: Design) -> Base:
    """Untrained, with Stable Diffusion's noise levels and no attention."""
    levels = len(design.widths)
    denoiser = UNet2DConditionModel(
        in_channels=design.latent_channels,
        out_channels=design.latent_channels,
        block_out_channels=design.widths,
        down_block_types=("DownBlock2D",) * levels,
        mid_block_type="UNetMidBlock2D",
        up_block_types=("UpBlock2D",) * levels,
        layers_per_block=1,
        norm_num_groups=1,
    )
    # Finding the clean latent from predicted noise would magnify a small model's errors 15 times.
    scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
    )
    return CompactAutoencoder(design.latent_channels), denoiser, scheduler


def stable_diffusion_base(name: str) -> Base:
    """Frozen, from a hub name or a folder in diffusers' layout. Only safetensors files are read.

    A base that was downloaded before is not looked up again, so no newer revision replaces it.
    """
    with _opening(name):
        # The U-Net is downloaded last, so with it the other parts are there too.
        is_local = Path(name).is_dir() or isinstance(try_to_load_from_cache(name, _UNET_FILE), str)
        options = {"local_files_only": is_local, "use_safetensors": True}
        scheduler = DDIMScheduler.from_pretrained(
            name, subfolder="scheduler", local_files_only=is_local
        )
        vae = AutoencoderKL.from_pretrained(name, subfolder="vae", **options)
        unet = UNet2DConditionModel.from_pretrained(name, subfolder="unet", **options)
        _check_family(scheduler, vae, unet)
    return StableAutoencoder(vae.requires_grad_(False)), unet.requires_grad_(False), scheduler


def _check_family(scheduler: DDIMScheduler, vae: AutoencoderKL, unet: UNet2DConditionModel) -> None:
    """Others in this layout need inputs or scalings that the control branch does not give."""
    if scheduler.config.prediction_type not in ("epsilon", "v_prediction"):
        raise ValueError("it predicts neither noise nor velocity")
    if unet.config.in_channels != vae.config.latent_channels:
        raise ValueError("it takes an image beside the latent, as for inpainting")
    extras = ("addition_embed_type", "class_embed_type", "encoder_hid_dim", "time_cond_proj_dim")
    if any(unet.config[name] for name in extras) or vae.config.shift_factor:
        raise ValueError("it is not of the 1.x kind, which needs only a prompt")


def empty_prompt(name: str) -> Tensor:
    """The checkpoint's embedding of no text. Models keep it, so only training needs this."""
    from transformers import CLIPTextModel, CLIPTokenizer

    with _opening(name):
        tokenizer = CLIPTokenizer.from_pretrained(name, subfolder="tokenizer")
        encoder = CLIPTextModel.from_pretrained(
            name, subfolder="text_encoder", use_safetensors=True
        )
    with torch.no_grad():
        tokens = tokenizer("", padding="max_length", return_tensors="pt").input_ids
        return encoder(tokens).last_hidden_state.float()


@contextmanager
def _opening(name: str) -> Iterator[None]:
    """Turn a failure to load the checkpoint into one line that names it."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise FileError(name, f"cannot open this Stable Diffusion checkpoint: {cause}") from error
