from contextlib import nullcontext

from fairlap.scenario import Scenario

QUALITY = Scenario(wanted=lambda spec: spec.command == "eval", measure=lambda session: nullcontext())
