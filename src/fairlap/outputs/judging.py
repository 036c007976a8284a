"""Whether outputs are still right."""

import math
from collections.abc import Sequence

from msgspec.structs import asdict

from fairlap.catalog.units import beside, percentage
from fairlap.outputs.stored import Difference, Output
from fairlap.record.observations import Case, Criteria
from fairlap.reports import CaseReport, OutputReport, Result, Warning, warning, with_expected

_TOLERANCE_DB = {"full": 80.0, "half": 30.0, "quantized": 15.0}
_BORDER_BELOW_DB, _BORDER_ABOVE_DB = 10, 3
_LOOSE_EQUAL_SHARE = 0.9


def report_outputs(cases: Sequence[Case], case: Case, criteria: Criteria) -> list[OutputReport]:
    """A compared case shows its difference from its baseline, and from the expected values beside that."""
    base = next((other for other in cases if other.label == case.baseline), None) if case.baseline else None
    reports = []
    for output in case.outputs:
        report = judge(output, output.from_expected, "expected", [case], criteria)
        if base and output.from_baseline:
            expected = report if output.from_expected else None
            report = judge(output, output.from_baseline, base.label, [base, case], criteria)
            report.expected = expected
        reports.append(report)
    return reports


def judge(
    output: Output, difference: Difference | None, against: str, sides: Sequence[Case], criteria: Criteria
) -> OutputReport:
    report = OutputReport(
        dtype=output.dtype,
        shape=output.shape,
        non_finite=output.non_finite,
        **asdict(difference or Difference()),
    )
    if difference:
        report.against = against
    if difference and criteria.tolerance != "off":
        usual = min(_TOLERANCE_DB[side.method.precision if side.method else "full"] for side in sides)
        report.tolerance_db = usual if criteria.tolerance == "auto" else criteria.tolerance
        generated = all(side.inputs and side.inputs.generated for side in sides)
        report.result = _result(difference, report.tolerance_db, generated)
        # Two sides that both give NaN agree, and that shows nothing. Real samples may rightly give some.
        values = math.prod(output.shape) * (sides[-1].inputs.samples if sides[-1].inputs else 1)
        if report.result == "pass" and output.non_finite >= (1 if generated else max(1, values)):
            report.result = "undecided"
    return report


def _result(difference: Difference, tolerance: float, generated: bool) -> Result:
    if difference.identical:
        return "pass"
    if difference.equal_share is not None:
        if tolerance >= _TOLERANCE_DB["full"]:
            return "fail"
        if difference.equal_share >= _LOOSE_EQUAL_SHARE:
            return "pass"
        return "undecided" if generated else "fail"
    if difference.sqnr_db is None:
        return "fail"
    if generated and -_BORDER_BELOW_DB <= difference.sqnr_db - tolerance < _BORDER_ABOVE_DB:
        return "undecided"
    return "pass" if difference.sqnr_db >= tolerance else "fail"


def in_words(index: int, output: OutputReport) -> str:
    subject = f"Output {index} against {'the expected values' if output.against == 'expected' else output.against}"
    if output.mismatch:
        return f"{subject}: {output.mismatch}."
    if output.result == "undecided" and output.non_finite:
        return f"{subject}: both sides hold NaN or infinity."
    if output.equal_share is not None:
        return f"{subject}: {percentage(output.equal_share)} of its values are equal."
    if output.sqnr_db is None:
        return f"{subject}: it should be all zeros, and isn't."
    found = beside(output.sqnr_db, output.tolerance_db or 0)
    return f"{subject}: {found} dB, where the tolerance is {output.tolerance_db:g} dB."


def output_warnings(label: str, outputs: list[OutputReport]) -> list[Warning]:
    found = []
    if counts := [f"{o.non_finite:,} in output {index}" for index, o in enumerate(outputs) if o.non_finite]:
        found.append(warning("non-finite-outputs", f"Some values are NaN or infinite: {', '.join(counts)}.", label))
    checked = with_expected(outputs)
    for result, code in (("fail", "outputs-differ"), ("undecided", "outputs-borderline")):
        if words := [in_words(index, output) for index, output in checked if output.result == result]:
            more = f" And {len(words) - 3} more like these." if len(words) > 3 else ""
            found.append(warning(code, " ".join(words[:3]) + more, label))
    return found


def outputs_compared(case: CaseReport) -> bool:
    return bool(case.outputs) and all(output.against not in (None, "expected") for output in case.outputs)


def check_outputs(new: CaseReport) -> tuple[Result, str]:
    checked = with_expected(new.outputs)
    if reasons := [in_words(index, output) for index, output in checked if output.result == "fail"]:
        return "fail", reasons[0]
    if not outputs_compared(new):
        return "undecided", "Its outputs could not be compared with the baseline's."
    if reasons := [in_words(index, output) for index, output in checked if output.result == "undecided"]:
        return "undecided", f"{reasons[0]} Give real samples."
    return "pass", "Outputs are within the tolerance."
