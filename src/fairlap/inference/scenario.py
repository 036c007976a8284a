"""The warm loop: one inference after another, with a check of what comes out."""

from msgspec.structs import replace

from fairlap.inference.input_warnings import input_warnings
from fairlap.inference.measuring import measure_inference
from fairlap.outputs import document
from fairlap.outputs.checks import check_alone, check_pair, for_outputs
from fairlap.outputs.judging import output_warnings, report_outputs
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport, Warning
from fairlap.scenario import Scenario
from fairlap.verdicts.pairs import Judgement, Observed, Pair


def _report(observed: Observed, criteria: Criteria) -> CaseReport:
    criteria = for_outputs(criteria, observed.record.header.command)
    return replace(observed.report, outputs=report_outputs(observed.record.header.cases, observed.case, criteria))


def _warnings(observed: Observed) -> list[Warning]:
    return output_warnings(observed.report.label, observed.report.outputs) + input_warnings(observed.case)


def _judge(pair: Pair, judgement: Judgement) -> None:
    if pair.new.report.metrics.get("latency"):  # Another tool's log has this without outputs, and then can't pass.
        check_pair(pair, judgement)


WARM = Scenario(
    wanted=lambda spec: spec.command != "llm" and not spec.etdump,
    measure=measure_inference,
    report=_report,
    warnings=_warnings,
    judge=_judge,
    checks=check_alone,
    facts=document.facts,
    sections=document.outputs_section,
)
