"""Whether outputs are still right."""

import math
import re
from collections.abc import Sequence

from msgspec.structs import asdict

from fairlap.catalog.units import beside, percentage
from fairlap.outputs.agreement import OTHER_SHAPE
from fairlap.outputs.rule import breaches, first_in
from fairlap.outputs.stored import Difference, Output
from fairlap.record.model import Precision
from fairlap.record.observations import Case, Criteria
from fairlap.reports import CaseReport, CheckResult, OutputReport, Warning, warning, with_expected

_TOLERANCE_DB = {"full": 80.0, "half": 30.0, "quantized": 15.0}
_BORDER_BELOW_DB, _BORDER_ABOVE_DB = 10, 3
_LOOSE_EQUAL_SHARE = 0.9
_REPEAT_MARGIN_DB = 6  # A model whose own runs differ by nearly the tolerance would pass or fail by chance.
_BEYOND_CHANCE_DB = 20  # An error so far over what a random model's own runs show is not its randomness.
_ANSWERS_FROM_DB = 10
_FEW_FLAGS = 16
_FEW_SAMPLES, _FEW_VALUES = 20, 200
_CONSTANT = {
    "empty": "it is empty",
    "uniform": "all its values are the same",
    "fixed": "it is the same for every sample",
    "one-id": "the generated ids are all the same",
}


def usual_tolerance(precision: Precision) -> float:
    """Returns the tolerance in dB that a model of this precision has unless another is given."""
    return _TOLERANCE_DB[precision]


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
    report.constant = output.constant or report.constant
    if output.dtype == "string":  # Texts are compared by their checksums, which have no distance.
        report.max_abs_error = report.sqnr_db = report.cosine = None
    # A table of anchors, or a few sizes, scales or flags, may rightly stay as they are beside an answer that varies.
    answers = (each for each in sides[-1].outputs if "float" in each.dtype or math.prod(each.shape) >= _FEW_FLAGS)
    side_output = report.constant == "fixed" or 0 < math.prod(output.shape) < _FEW_FLAGS
    if side_output and any(not each.constant for each in answers):
        report.constant = None
    if difference and _has_one_id(sides[0]):
        report.constant = "one-id"
    if difference and criteria.tolerance != "off":
        usual = min(_TOLERANCE_DB[side.method.precision if side.method else "full"] for side in sides)
        report.tolerance_db = tolerance = usual if criteria.tolerance == "auto" else criteria.tolerance
        generated = all(side.inputs and side.inputs.generated for side in sides)
        report.result = _result(difference, tolerance, generated)
        # Whoever asks for less than any sound model keeps has accepted that answers change.
        report.broken = tuple(breaches(difference, tolerance, answers=tolerance >= _ANSWERS_FROM_DB))
        if report.broken and report.result != "fail":
            # Generated inputs may lie outside the ranges of a quantized model, so only noise over the signal fails.
            excused = generated and tolerance < _TOLERANCE_DB["half"] and (difference.centered_db or 0) >= 0
            report.result = "undecided" if excused else "fail"
        # A sound quantized model has some samples under the tolerance, and a few samples may be just those.
        enough = max(_FEW_SAMPLES, _FEW_VALUES / max(1, math.prod(output.shape)))
        few = any(pieces.by == "sample" and pieces.count < enough for pieces in difference.pieces)
        if few and criteria.tolerance == "auto" and usual == _TOLERANCE_DB["quantized"] and not report.broken:
            near = difference.equal_share is None and (difference.sqnr_db or 0) >= tolerance - _BORDER_BELOW_DB
            report.result = "undecided" if near and report.result == "fail" else report.result
        # Only the scores before a list was ranked or filtered could tell whether its calls were close.
        listed = output.resizes if difference.mismatch else any(each.ranked for each in sides[0].outputs)
        if listed and report.close_calls and report.result == "fail" and tolerance < _TOLERANCE_DB["full"]:
            report.result = "undecided"
        else:
            report.close_calls = []
        # Two sides that both give NaN agree, and that shows nothing. Real samples may rightly give some.
        values = math.prod(output.shape) * (sides[-1].inputs.samples if sides[-1].inputs else 1)
        if report.result == "pass" and (report.constant or output.non_finite >= (1 if generated else max(1, values))):
            report.result = "undecided"
        # The order of a sum across threads changes no more than the rounding of floats does.
        rounding = max(min(tolerance, usual), _TOLERANCE_DB["half"])
        _allow_for_randomness(report, output, sides, rounding + _REPEAT_MARGIN_DB)
    return report


def _has_one_id(case: Case) -> bool:
    """Ids can't be drawn at random where the graph hides the size of their table, and one id tries one row of it."""
    slots = [slot for slot in case.method.inputs if slot.kind == "tensor"] if case.method else []
    return any(
        given.source == "ones" and given.dtype in ("int32", "int64") and math.prod(given.shape) > 1
        for slot, given in zip(slots, case.inputs.timed if case.inputs else [], strict=False)
        if not slot.usual and (slot is slots[0] or re.search("ids|tokens", slot.name or ""))
    )


def _allow_for_randomness(report: OutputReport, output: Output, sides: Sequence[Case], tolerance: float) -> None:
    """A random reference proves nothing either way. A model that has become random is wrong."""

    def random(each: Output) -> Difference | None:
        found = each.from_repeat
        differs = found and (_result(found, tolerance, False) == "fail" or any(breaches(found, tolerance, True)))
        return found if differs else None

    own, reference = random(output), sides[0].outputs
    repeats = [found for each in reference if (found := random(each))]
    if len(sides) > 1 and not repeats and own:
        known = bool(reference) and all(each.from_repeat for each in reference)
        report.random, report.result = True, "fail" if known else "undecided"
        return
    # Whole numbers, such as a length, can repeat by chance. Real numbers that do are not random.
    steady = not own and "float" in output.dtype and len(repeats) < len(reference)
    if not repeats or steady or (not own and report.result == "pass"):
        return
    if report.mismatch and not report.mismatch.startswith(OTHER_SHAPE):
        return
    noisiest = min(-math.inf if found.sqnr_db is None else found.sqnr_db for found in repeats)
    if report.sqnr_db is None or report.sqnr_db >= noisiest - _BEYOND_CHANCE_DB:
        report.random, report.result = True, "undecided"


def _result(difference: Difference, tolerance: float, generated: bool) -> CheckResult:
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
    """Returns why an output didn't pass, as a sentence."""
    subject = f"Output {index} against {'the expected values' if output.against == 'expected' else output.against}"
    return f"{subject}: {remark(output) or _pooled(output)}."


def remark(output: OutputReport) -> str | None:
    """Returns what the pooled figures don't show, as a clause."""
    if output.random:
        how = "has become" if output.result == "fail" else "is"
        return f"the model {how} random, since the same inputs gave other outputs twice"
    if output.close_calls:
        return f"entries of its list moved, came or went{first_in(output.close_calls)}, which may be close calls"
    if output.mismatch:
        return output.mismatch
    if output.result == "undecided" and output.non_finite:
        return "both sides hold NaN or infinity"
    if _proves_nothing(output) and output.constant:
        return f"{_CONSTANT[output.constant]}, which proves nothing"
    if not output.broken:
        return None
    low = output.equal_share is None and (output.sqnr_db is None or output.sqnr_db < (output.tolerance_db or 0))
    return "; ".join(((_pooled(output),) if low else ()) + output.broken[:2])


def _pooled(output: OutputReport) -> str:
    if output.equal_share is not None:
        return f"{percentage(output.equal_share)} of its values are equal"
    if output.sqnr_db is None:
        return "it should be all zeros, and isn't"
    if output.tolerance_db is None:
        return f"{output.sqnr_db:.1f} dB"
    return f"{beside(output.sqnr_db, output.tolerance_db)} dB, where the tolerance is {output.tolerance_db:g} dB"


def _proves_nothing(output: OutputReport) -> bool:
    return output.result == "undecided" and bool(output.constant) and not output.broken


def _code(output: OutputReport) -> str | None:
    if output.result != "undecided":
        return "outputs-differ" if output.result == "fail" else None
    return (
        "outputs-random" if output.random else "outputs-constant" if _proves_nothing(output) else "outputs-borderline"
    )


def output_warnings(label: str, outputs: list[OutputReport]) -> list[Warning]:
    found = []
    if counts := [f"{o.non_finite:,} in output {index}" for index, o in enumerate(outputs) if o.non_finite]:
        found.append(warning("non-finite-outputs", f"Some values are NaN or infinite: {', '.join(counts)}.", label))
    checked = with_expected(outputs)
    for code in ("outputs-differ", "outputs-random", "outputs-constant", "outputs-borderline"):
        if words := [in_words(index, output) for index, output in checked if _code(output) == code]:
            more = f" And {len(words) - 3} more like these." if len(words) > 3 else ""
            found.append(warning(code, " ".join(words[:3]) + more, label))
    return found


def outputs_compared(case: CaseReport) -> bool:
    return bool(case.outputs) and all(output.against not in (None, "expected") for output in case.outputs)


def check_outputs(new: CaseReport) -> tuple[CheckResult, str]:
    checked = with_expected(new.outputs)
    if reasons := [in_words(index, output) for index, output in checked if output.result == "fail"]:
        return "fail", reasons[0]
    if not outputs_compared(new):
        return "undecided", "Its outputs could not be compared with the baseline's."
    for index, output in checked:
        if output.result == "undecided":
            advice = "Give more real samples." if new.inputs and not new.inputs.generated else "Give real samples."
            if output.random:
                advice = "Fix its seed, or set its noise to zero."
            elif output.close_calls:
                advice = "Compare the models without the step that ranks or filters."
            return "undecided", f"{in_words(index, output)} {advice}"
    return "pass", "Outputs are within the tolerance."
