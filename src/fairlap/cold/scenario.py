from contextlib import nullcontext

from fairlap.scenario import Scenario

COLD = Scenario(wanted=lambda spec: spec.cold, measure=lambda session: nullcontext())
