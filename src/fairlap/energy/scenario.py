from contextlib import nullcontext

from fairlap.scenario import Scenario

ENERGY = Scenario(wanted=lambda spec: spec.energy, measure=lambda session: nullcontext())
