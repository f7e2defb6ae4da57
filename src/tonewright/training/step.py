"""What a step of training changes, and the updates that every method's step is made of."""

import copy
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from tonewright.errors import FileError
from tonewright.operators.weights import Weights, load_part, read_weights
from tonewright.training.sections import Precision, StartingRecipe


class Training:
    """The networks and optimisers that a checkpoint holds, and the step that changes them."""

    networks: nn.ModuleDict
    """The one called `average` is a running average of the first."""
    optimisers: dict[str, torch.optim.Optimizer]
    """Each has the name of its network."""
    _accelerator: Accelerator
    _max_gradient_norm: float

    def step(self, step: int, batch: Any) -> dict[str, float]:
        """Train on one batch and return its losses."""
        raise NotImplementedError

    def _descend(self, name: str, loss: Tensor, rate: float) -> None:
        """Take one step of the named network's optimiser, at this learning rate."""
        optimiser = self.optimisers[name]
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        self._accelerator.backward(loss)
        nn.utils.clip_grad_norm_(self.networks[name].parameters(), self._max_gradient_norm)
        optimiser.step()

    @torch.no_grad()
    def _update_average(self, decay: float, updates: int) -> None:
        # Early on, the full decay would keep mostly the untrained weights.
        decay = min(decay, (1 + updates) / (10 + updates))
        followed, average = next(self.networks.children()), self.networks["average"]
        update = torch.optim.swa_utils.get_ema_multi_avg_fn(decay)
        update(list(average.parameters()), list(followed.parameters()), None)


class Contest(Training):
    """An adversarial run: a generator, its running average and a discriminator."""

    _max_gradient_norm = 5.0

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
        trained = {"generator": generator, "discriminator": discriminator}
        self.networks = nn.ModuleDict(trained | {"average": self.average})
        self._generator, self._discriminator = accelerator.prepare(generator, discriminator)
        self.optimisers = {
            name: torch.optim.Adam(each.parameters(), betas=betas) for name, each in trained.items()
        }

    def start_from(self, recipe: StartingRecipe) -> Weights:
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
