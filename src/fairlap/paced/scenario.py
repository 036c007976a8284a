"""A paced run: the same rounds, whose inferences keep a schedule."""

from fairlap.paced import document
from fairlap.paced.analysis import frame_warnings, judge_pacing, late_change, report_pacing
from fairlap.paced.measuring import measure_paced, split_rates
from fairlap.scenario import Scenario

PACED = Scenario(
    wanted=lambda spec: bool(spec.rate),
    steps=split_rates,
    measure=measure_paced,
    report=report_pacing,
    warnings=frame_warnings,
    judge=judge_pacing,
    estimates={"late_share": late_change},
    remarks=document.remarks,
    conclusions=document.conclusions,
    sections=document.section,
    overview=document.overview,
)
