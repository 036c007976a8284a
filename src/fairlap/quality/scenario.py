"""Scoring: every labelled sample runs once on each case, after the timed rounds."""

from dataclasses import replace

from fairlap.quality import document
from fairlap.quality.judging import judge_scores, report_quality
from fairlap.quality.measuring import measure_quality
from fairlap.scenario import Scenario
from fairlap.spec.options import Spec

_BRIEF_SECONDS = 0.5  # The rounds take longer where the fewest that give an interval do.


def _wanted(spec: Spec) -> bool:
    return spec.data is not None and (spec.command in ("eval", "compare") or spec.metric is not None)


def _steps(spec: Spec) -> dict[str, Spec]:
    """`eval` times its models only briefly, unless a gate depends on it."""
    brief = spec.command == "eval" and spec.time is None and spec.gate is None
    return {"": replace(spec, time=_BRIEF_SECONDS) if brief else spec}


QUALITY = Scenario(
    wanted=_wanted,
    steps=_steps,
    measure=measure_quality,
    report=report_quality,
    judge=judge_scores,
    remarks=document.remarks,
    facts=document.facts,
    sections=document.sections,
)
