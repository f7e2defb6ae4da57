"""The default operator's networks: the method of Vinker et al. (2021), given an aim to render to.

Eqs. 1 and 6, compression          `examples.compressed`; when mapping, `tone.curve`
Eqs. 2 to 5, the paper's losses    `training.adversarial.losses`
The generator                      `generator.Generator`
The losses that the paper lacks    `losses`
The light meter, which sets a key  `meter.Meter`, taught by `readings`
One step of training               `step.NaturalTraining`
"""
