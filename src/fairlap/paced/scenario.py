"""A paced run: the same rounds, whose inferences keep a schedule."""

from fairlap.paced import document
from fairlap.paced.analysis import advise_on_time, frame_warnings, late_change, report_pacing
from fairlap.paced.measuring import measure_paced, split_rates
from fairlap.scenario import Scenario

PACED = Scenario(
    wanted=lambda spec: bool(spec.rate),
    steps=split_rates,
    measure=measure_paced,
    report=report_pacing,
    warnings=frame_warnings,
    judge=advise_on_time,
    estimates={"late_share": late_change},
    remarks=document.remarks,
    conclusions=document.conclusions,
    sections=document.section,
    overview=document.overview,
)
