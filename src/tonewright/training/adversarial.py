"""One step of unpaired adversarial training, and the state that it changes."""

import copy
from fractions import Fraction

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor, nn

from tonewright.training import losses
from tonewright.training.data import Batch
from tonewright.training.discriminator import DiscriminatorEnsemble
from tonewright.training.global_curve import GlobalCurveGenerator
from tonewright.training.key import KEY_RANGE
from tonewright.training.material import Inputs
from tonewright.training.natural import NaturalGenerator
from tonewright.training.recipe import Recipe, ScheduleRecipe
from tonewright.training.unet import UNetGenerator

_BETAS = (0.5, 0.999)
_MAX_GRADIENT_NORM = 5.0
_METER_RATE, _METER_DECAY = 1e-2, 2e-5
_NIGHT_RATE, _NIGHT_DECAY = 5e-3, 5e-5


def build_generator(recipe: Recipe) -> nn.Module:
    design = recipe.generator
    if design.kind == "natural":
        view_scale = Fraction(recipe.data.view_size, design.working_size)
        return NaturalGenerator(design.width, design.night_members, view_scale)
    if design.kind == "global_curve":
        return GlobalCurveGenerator(design.width)
    raw_input = design.compression == "raw"
    return UNetGenerator(
        design.width, square_root=design.square_root, square=design.square, raw_input=raw_input
    )


def learning_rate(schedule: ScheduleRecipe, step: int) -> float:
    """The generator's rate: constant during pre-training, then halved at even intervals."""
    halvings = max(step - schedule.pretrain_steps, 0) // schedule.halve_rate_every
    return schedule.learning_rate * 0.5**halvings


class AdversarialTraining:
    """The generator, its running average, the discriminators and their optimisers."""

    def __init__(self, recipe: Recipe, accelerator: Accelerator) -> None:
        self._recipe, self._accelerator = recipe, accelerator
        torch.manual_seed(recipe.seed)
        generator = build_generator(recipe)
        discriminator = DiscriminatorEnsemble(recipe.discriminator, recipe.data.view_size)
        self.average = copy.deepcopy(generator).requires_grad_(False).to(accelerator.device)
        self.networks = nn.ModuleDict(
            {"generator": generator, "discriminator": discriminator, "average": self.average}
        )
        self._generator, self._discriminator = accelerator.prepare(generator, discriminator)
        self.optimisers = {
            name: torch.optim.Adam(self.networks[name].parameters(), betas=_BETAS)
            for name in ("generator", "discriminator")
        }

    def step(self, step: int, batch: Batch) -> dict[str, float]:
        """Train on one batch and return its losses."""
        batch = send_to_device(batch, self._accelerator.device)
        schedule = self._recipe.schedule
        rate = learning_rate(schedule, step)
        terms: dict[str, Tensor] = {}
        if step < schedule.pretrain_steps:
            renditions = batch.scenes.compressed
            if batch.key_examples:
                terms |= self._train_meter(batch, step)
            if schedule.warm_start:
                terms["warm_start"] = (self._generator(*batch.scenes) - renditions).abs().mean()
                self._descend("generator", terms["warm_start"], rate)
        else:
            inputs = batch.scenes
            if self._recipe.loss.identity:
                inputs = Inputs(*map(torch.cat, zip(inputs, batch.easy_scenes, strict=True)))
            outputs = self._generator(*inputs, *self._given_keys(batch))
            renditions = outputs[: schedule.batch_size]
            terms = self._generator_losses(batch, renditions, outputs[schedule.batch_size :])
            weighted = [getattr(self._recipe.loss, name) * term for name, term in terms.items()]
            self._descend("generator", torch.stack(weighted).sum(), rate)
            self._update_average(step - schedule.pretrain_steps)

        verdicts = self._discriminator(torch.cat([batch.photographs, renditions.detach()]))
        terms["discriminator"] = losses.discriminator_loss(*verdicts.chunk(2))
        rate *= schedule.discriminator_rate_factor
        self._descend("discriminator", terms["discriminator"], rate)
        return {name: term.item() for name, term in terms.items()}

    def _train_meter(self, batch: Batch, step: int) -> dict[str, Tensor]:
        generator = self.networks["generator"]
        assert isinstance(generator, NaturalGenerator)
        remaining = 1 - step / self._recipe.schedule.pretrain_steps

        def descend(part: nn.Module, error: Tensor, rate: float, decay: float) -> Tensor:
            size = sum(each.square().sum() for each in part.parameters())
            self._descend("generator", error + decay * size, rate * remaining)
            # The part was called without the wrapper that keeps processes in step.
            for weight in part.parameters():
                weight.data = self._accelerator.reduce(weight.data, "mean")
            return error

        scenes, keys = zip(*batch.key_examples, strict=True)
        read = torch.cat([generator.key(*each) for each in scenes])
        error = nn.functional.smooth_l1_loss(read, torch.cat(keys), beta=0.02)
        terms = {"key": descend(generator.meter, error, _METER_RATE, _METER_DECAY)}

        for examples in batch.night_batches:
            maps, nights = zip(*examples, strict=True)
            # On a CPU, this layout halves the time.
            seen = (each.float(memory_format=torch.channels_last) for each in maps)
            odds = torch.cat([generator.night(each) for each in seen])
            # Each member answers alone, or they would learn to cancel each other's errors.
            answers = torch.cat(nights).expand_as(odds)
            error = nn.functional.binary_cross_entropy_with_logits(odds, answers)
            terms.setdefault("night", error)
            descend(generator.night, error, _NIGHT_RATE, _NIGHT_DECAY / odds.shape[1])
        self.average.load_state_dict(generator.state_dict())
        return terms

    def _given_keys(self, batch: Batch) -> list[Tensor]:
        """Each rendition takes a photograph's key, so no discriminator pulls on the meter."""
        if self._recipe.generator.kind != "natural":
            return []
        keys = batch.photographs.mean((2, 3))
        if self._recipe.loss.identity:
            counted = batch.easy_scenes.coverage + 1e-9
            keys = torch.cat([keys, (batch.easy_luma * counted).sum((2, 3)) / counted.sum((2, 3))])
        return [torch.stack([keys.clamp(min=KEY_RANGE[0]), keys * 0 + 1, keys * 0], 1)]

    def _generator_losses(
        self, batch: Batch, renditions: Tensor, easy: Tensor
    ) -> dict[str, Tensor]:
        # Frozen and unwrapped, so that the processes share no gradient for it here.
        judge = self.networks["discriminator"].requires_grad_(False)
        verdicts = judge(renditions)
        judge.requires_grad_(True)
        settings = self._recipe.loss
        light = (batch.noiseless - 1) * batch.scenes.span
        # Scaled so that the epsilon stands for the same faint contrast in source and rendition.
        source = losses.NATURAL_CONTRAST * light
        terms = {
            "adversarial": losses.adversarial_loss(verdicts),
            "structure": losses.structure_loss(source, renditions, settings.structure_epsilon),
        }
        if settings.highlights:
            terms["highlights"] = losses.highlight_loss(light, renditions)
        if settings.noise:
            added_noise = (batch.scenes.compressed - batch.noiseless) * batch.scenes.span
            terms["noise"] = losses.noise_loss(added_noise, renditions)
        if settings.identity:
            terms["identity"] = (easy - batch.easy_luma).abs().mean()
        return terms

    def _descend(self, name: str, loss: Tensor, rate: float) -> None:
        optimiser = self.optimisers[name]
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        self._accelerator.backward(loss)
        nn.utils.clip_grad_norm_(self.networks[name].parameters(), _MAX_GRADIENT_NORM)
        optimiser.step()

    @torch.no_grad()
    def _update_average(self, updates: int) -> None:
        # Early on, the full decay would keep mostly the untrained weights.
        decay = min(self._recipe.schedule.average_decay, (1 + updates) / (10 + updates))
        current = self.networks["generator"].parameters()
        for averaged, weight in zip(self.average.parameters(), current, strict=True):
            averaged.lerp_(weight, 1 - decay)
