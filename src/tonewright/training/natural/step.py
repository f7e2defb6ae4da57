"""A `natural` run: the meter is fitted as it begins, and each step trains the generator."""

import math
from pathlib import Path

import torch
from accelerate import Accelerator
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.errors import FileError, InputError
from tonewright.operators.weights import load_part, read_weights
from tonewright.training.adversarial import losses as paper
from tonewright.training.adversarial.networks import DiscriminatorEnsemble
from tonewright.training.data import OnProgress
from tonewright.training.natural import losses
from tonewright.training.natural.examples import Batch, NaturalData
from tonewright.training.natural.generator import RANKS, Generator
from tonewright.training.natural.meter import Meter
from tonewright.training.natural.readings import take_readings
from tonewright.training.natural.recipe import NaturalRecipe
from tonewright.training.step import Contest

_BETAS = (0.5, 0.99)
_DISCRIMINATOR_RATE_FACTOR = 1.5
_WARM_UP_STEPS, _LAST_RATE_SHARE = 100, 0.03
_STRUCTURE_EPSILON = 4e-5


class Discriminators(nn.Module):
    """The paper's three, and a fourth that sees only the histogram."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.ensemble = DiscriminatorEnsemble("shallow", paper.SCALES, size)
        self.histogram = nn.Sequential(
            nn.Linear(len(RANKS), 32), nn.LeakyReLU(0.2), nn.Linear(32, 1), nn.Sigmoid()
        )

    def forward(self, luma: Tensor) -> Tensor:
        verdict = self.histogram(losses.quantiles(4 * (luma - 0.5)))
        return torch.cat([self.ensemble(luma), verdict], 1)


class NaturalTraining(Contest):
    def __init__(self, recipe: NaturalRecipe, data: NaturalData, accelerator: Accelerator) -> None:
        self._recipe, self._data = recipe, data
        torch.manual_seed(recipe.seed)
        networks = Generator(recipe.generator.widths), Discriminators(recipe.data.view_size)
        super().__init__(*networks, accelerator, _BETAS, recipe.schedule.precision)
        self.meter = self.networks["meter"] = Meter().to(accelerator.device)

    def begin(self, on_progress: OnProgress) -> None:
        """Load the weights to start from, and fit the meter unless the recipe keeps theirs."""
        has_meter = load_part(self.meter, "meter", self.start_from(self._recipe))
        if not self._recipe.meter.examples:
            if not has_meter:
                raise InputError("a meter without examples needs a `start` that holds one")
            return
        if not has_meter:
            self.meter.backbone.load_timm(_backbone_weights(self._recipe))
        self.meter.fit(take_readings(self._data, self.meter, on_progress))

    def step(self, step: int, seed: int) -> dict[str, float]:
        """Train on the batch that the seed gives, and return its losses."""
        torch.manual_seed(seed)
        schedule, batch = self._recipe.schedule, self._data.draw()
        cosine = _LAST_RATE_SHARE + (1 + math.cos(math.pi * step / schedule.steps)) / 2
        rate = schedule.learning_rate * min((step + 10) / _WARM_UP_STEPS, 1) * cosine
        luma = self._render(batch.light, batch, slice(None))
        terms = self._generator_losses(batch, luma)
        weighted = [getattr(self._recipe.loss, name) * term for name, term in terms.items()]
        self._descend("generator", torch.stack(weighted).sum(), rate)
        self._update_average(schedule.average_decay, step)

        renditions = luma[: schedule.batch_size].detach()
        verdicts = self._discriminator(torch.cat([batch.photographs, renditions]))
        terms["discriminator"] = paper.discriminator_loss(*verdicts.chunk(2))
        self._descend("discriminator", terms["discriminator"], _DISCRIMINATOR_RATE_FACTOR * rate)
        return dict(zip(terms, torch.stack([*terms.values()]).tolist(), strict=True))

    def _render(self, light: Tensor, batch: Batch, chosen: slice | Tensor) -> Tensor:
        """With the histogram and the aim of the `chosen` images of the batch."""
        with self._autocast():
            return self._generator(light, batch.ranks[chosen], batch.aim[chosen])[0]

    def _generator_losses(self, batch: Batch, luma: Tensor) -> dict[str, Tensor]:
        count, clean = len(batch.photographs), batch.noiseless
        scenes, made_up = slice(count), slice(count + len(batch.subjects))
        glows = slice(made_up.stop, made_up.stop + len(batch.subjects))
        source = paper.NATURAL_CONTRAST * clean
        return {
            "adversarial": paper.adversarial_loss(self._verdicts_on(luma[scenes])),
            "structure": paper.structure_loss(source, luma, _STRUCTURE_EPSILON),
            "slopes": losses.slope_loss(batch.light, luma),
            "even": losses.even_loss(clean[made_up], luma[made_up]),
            "highlights": paper.highlight_loss(clean[scenes], luma[scenes]),
            "noise": paper.noise_loss(batch.light - clean, luma),
            "identity": F.l1_loss(luma[glows.stop :], batch.wanted),
            "aim": losses.aim_loss(luma, batch.weights, batch.aim),
            "backdrop": losses.backdrop_loss(luma[count : made_up.stop], batch.subjects),
            "contours": losses.contour_loss(batch.light[scenes], luma[scenes]),
            "glow": losses.glow_loss(clean[glows], luma[glows]),
            "surroundings": self._surroundings_loss(batch, luma),
            "view": self._view_loss(batch, luma[scenes]),
        }

    def _surroundings_loss(self, batch: Batch, luma: Tensor) -> Tensor:
        """On the half of the scenes in which most was put beside what was there."""
        is_same = batch.noiseless[: len(batch.bare)] == batch.bare
        share = is_same.float().mean((1, 2, 3))
        chosen = (share * (1 - share)).topk(math.ceil(len(share) / 2)).indices
        # With the same noise, wherever the light is the same.
        bare = self._render(
            torch.where(is_same, batch.light[: len(share)], batch.bare)[chosen], batch, chosen
        )
        return losses.surroundings_loss(
            batch.noiseless[chosen], batch.bare[chosen], luma[chosen], bare
        )

    def _view_loss(self, batch: Batch, luma: Tensor) -> Tensor:
        """A scene that is turned and halved in size should give the same picture."""
        scenes, turns = slice(len(luma)), int(torch.randint(4, ()))
        light, wanted = (
            F.avg_pool2d(each[scenes], 2).rot90(turns, (2, 3)) for each in (batch.light, luma)
        )
        return F.l1_loss(self._render(light, batch, scenes), wanted)


def _backbone_weights(recipe: NaturalRecipe) -> dict[str, Tensor]:
    name = recipe.meter.backbone
    if name.endswith(".safetensors"):
        return read_weights(recipe.beside(name))
    try:
        return read_weights(Path(hf_hub_download(name, "model.safetensors")))
    except (OSError, ValueError) as error:
        raise FileError(name, "could not be downloaded; name a .safetensors file of it") from error
