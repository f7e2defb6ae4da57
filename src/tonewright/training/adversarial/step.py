"""One step of unpaired adversarial training, as the paper takes it."""

from fractions import Fraction

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor, nn

from tonewright.training.adversarial import losses
from tonewright.training.adversarial.examples import Batch, Inputs
from tonewright.training.adversarial.networks import DiscriminatorEnsemble, UNetGenerator
from tonewright.training.recipe import AdversarialRecipe, ScheduleSection
from tonewright.training.retired.generators import GlobalCurveGenerator, LocalExposureGenerator
from tonewright.training.retired.meter import KEY_RANGE
from tonewright.training.step import Contest

_BETAS = (0.5, 0.999)


def build_generator(recipe: AdversarialRecipe) -> nn.Module:
    """The paper's U-Net, or one of the retired generators, untrained."""
    design = recipe.generator
    if design.kind == "global_curve":
        return GlobalCurveGenerator(design.width)
    if design.kind == "natural":
        view_scale = Fraction(recipe.data.view_size, design.working_size)
        return LocalExposureGenerator(design.width, design.night_members, view_scale)
    skips = {"square_root": design.square_root, "square": design.square}
    return UNetGenerator(design.width, **skips, raw_input=design.compression == "raw")


def learning_rate(schedule: ScheduleSection, step: int) -> float:
    """The generator's rate: constant during pre-training, then halved at even intervals."""
    halvings = max(step - schedule.pretrain_steps, 0) // schedule.halve_rate_every
    return schedule.learning_rate * 0.5**halvings


class AdversarialTraining(Contest):
    def __init__(self, recipe: AdversarialRecipe, accelerator: Accelerator) -> None:
        self._recipe = recipe
        torch.manual_seed(recipe.seed)
        generator, judges = build_generator(recipe), recipe.discriminator
        discriminator = DiscriminatorEnsemble(judges.kind, judges.scales, recipe.data.view_size)
        # The retired generators work through tables, which need full precision.
        precision = recipe.schedule.precision if recipe.generator.kind == "unet" else "float32"
        super().__init__(generator, discriminator, accelerator, _BETAS, precision)

    def step(self, step: int, batch: Batch) -> dict[str, float]:
        batch = send_to_device(batch, self._accelerator.device)
        schedule = self._recipe.schedule
        rate = learning_rate(schedule, step)
        terms: dict[str, Tensor] = {}
        if step < schedule.pretrain_steps:
            renditions = batch.scenes.compressed
            if schedule.warm_start:
                terms["warm_start"] = (self._render(*batch.scenes) - renditions).abs().mean()
                self._descend("generator", terms["warm_start"], rate)
        else:
            inputs = batch.scenes
            if self._recipe.loss.identity:
                inputs = Inputs(*map(torch.cat, zip(inputs, batch.easy_scenes, strict=True)))
            outputs = self._render(*inputs, *self._priors(batch))
            renditions = outputs[: schedule.batch_size]
            terms = self._generator_losses(batch, renditions, outputs[schedule.batch_size :])
            weighted = [getattr(self._recipe.loss, name) * term for name, term in terms.items()]
            self._descend("generator", torch.stack(weighted).sum(), rate)
            self._update_average(schedule.average_decay, step - schedule.pretrain_steps)

        verdicts = self._discriminator(torch.cat([batch.photographs, renditions.detach()]))
        terms["discriminator"] = losses.discriminator_loss(*verdicts.chunk(2))
        rate *= schedule.discriminator_rate_factor
        self._descend("discriminator", terms["discriminator"], rate)
        return {name: term.item() for name, term in terms.items()}

    def _render(self, *inputs: Tensor) -> Tensor:
        with self._autocast():
            return self._generator(*inputs).float()

    def _priors(self, batch: Batch) -> list[Tensor]:
        """A generator with a meter is given photographs' keys, so no discriminator pulls on it."""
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
        settings = self._recipe.loss
        light = (batch.noiseless - 1) * batch.scenes.span
        # Scaled so that the epsilon stands for the same faint contrast in source and rendition.
        source = losses.NATURAL_CONTRAST * light
        terms = {
            "adversarial": losses.adversarial_loss(self._verdicts_on(renditions)),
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
