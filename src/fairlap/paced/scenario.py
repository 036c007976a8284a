from contextlib import nullcontext

from fairlap.scenario import Scenario

PACED = Scenario(wanted=lambda spec: bool(spec.rate), measure=lambda session: nullcontext())
