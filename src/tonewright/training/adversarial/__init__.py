"""Unpaired adversarial tone mapping, as Vinker, Huberman-Spiegelglas and Fattal (2021) describe it.

Eq. 1, the compression curve       `tone.curve.Curve`
Eq. 2, the discriminators' loss    `losses.discriminator_loss`
Eq. 3, the generator's loss        `losses.adversarial_loss`
Eqs. 4 and 5, structure            `losses.structure_loss`
Eq. 6, the choice of lambda        `tone.curve.fit_curve`
Section 3.2, the discriminators    `networks.DiscriminatorEnsemble`
Figure 4, the generator            `networks.UNetGenerator`
Colour reproduction                `tone.colour.reproduce_colour`
One step of training               `step.AdversarialTraining`
"""
