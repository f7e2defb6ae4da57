"""What every adversarial run holds and does, whatever its networks and losses are."""

import copy

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from tonewright.errors import FileError
from tonewright.training.sections import Precision, StartingRecipe
from tonewright.training.weights import load_part, read_weights

_MAX_GRADIENT_NORM = 5.0


class Contest:
    """A generator, its running average, a discriminator and their optimisers."""

    def __init__(
        self,
        generator: nn.Module,
        discriminator: nn.Module,
        accelerator: Accelerator,
        betas: tuple[float, float],
        precision: Precision,
    ) -> None:
        self._accelerator, self._precision = accelerator, precision
        self.average = copy.deepcopy(generator).requires_grad_(False).to(accelerator.device)
        self.networks = nn.ModuleDict(
            {"generator": generator, "discriminator": discriminator, "average": self.average}
        )
        self._generator, self._discriminator = accelerator.prepare(generator, discriminator)
        self.optimisers = {
            name: torch.optim.Adam(self.networks[name].parameters(), betas=betas)
            for name in ("generator", "discriminator")
        }

    def start_from(self, recipe: StartingRecipe) -> dict[str, Tensor]:
        """Give the generator the weights that the recipe names, if any, and return the file's."""
        if recipe.start is None:
            return {}
        weights = read_weights(path := recipe.beside(recipe.start))
        if not load_part(self.networks["generator"], "generator", weights):
            raise FileError(path, "holds no weights for a generator of this recipe's design")
        self.average.load_state_dict(self.networks["generator"].state_dict())
        return weights

    def _autocast(self) -> torch.autocast:
        """The generator runs in the recipe's precision, and the losses in full."""
        is_reduced = self._precision == "bfloat16"
        return torch.autocast(self._accelerator.device.type, torch.bfloat16, enabled=is_reduced)

    def _verdicts_on(self, renditions: Tensor) -> Tensor:
        """For the generator's loss: the discriminator is frozen, so processes share no gradient."""
        discriminator = self.networks["discriminator"].requires_grad_(False)
        verdicts = discriminator(renditions)
        discriminator.requires_grad_(True)
        return verdicts

    def _descend(self, name: str, loss: Tensor, rate: float) -> None:
        optimiser = self.optimisers[name]
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        self._accelerator.backward(loss)
        nn.utils.clip_grad_norm_(self.networks[name].parameters(), _MAX_GRADIENT_NORM)
        optimiser.step()

    @torch.no_grad()
    def _update_average(self, decay: float, updates: int) -> None:
        # Early on, the full decay would keep mostly the untrained weights.
        decay = min(decay, (1 + updates) / (10 + updates))
        current = self.networks["generator"].parameters()
        for averaged, weight in zip(self.average.parameters(), current, strict=True):
            averaged.lerp_(weight, 1 - decay)
