"""Scoring: every labelled sample runs once on each case, after the timed rounds."""

from fairlap.quality import document
from fairlap.quality.judging import judge_scores, report_quality
from fairlap.quality.measuring import measure_quality
from fairlap.scenario import Scenario
from fairlap.spec.options import Spec


def _wanted(spec: Spec) -> bool:
    if spec.command == "llm":  # Its data is a text, which another scenario scores.
        return False
    return spec.data is not None and (spec.command in ("eval", "compare") or spec.metric is not None)


QUALITY = Scenario(
    wanted=_wanted,
    measure=measure_quality,
    report=report_quality,
    judge=judge_scores,
    remarks=document.remarks,
    facts=document.facts,
    sections=document.sections,
)
