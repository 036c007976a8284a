"""Holds outputs to a gate or to a suite's expected values."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from fairlap.outputs.agreement import difference
from fairlap.outputs.judging import check_outputs, in_words, judge, outputs_compared
from fairlap.outputs.stored import Difference, Output
from fairlap.record.model import Slot, counterparts
from fairlap.record.observations import Case, Criteria
from fairlap.reports import (
    WORST_FIRST,
    CaseReport,
    Check,
    CheckResult,
    OutputReport,
    warning,
    with_expected,
)
from fairlap.verdicts.pairs import Judgement, Pair


def for_outputs(criteria: Criteria, command: str | None = None) -> Criteria:
    """Returns what outputs are held to. Where a score says whether a model is good enough, they need a --tolerance."""
    by_score = criteria.max_drop is not None or (command == "eval" and criteria.gate is None)
    return structs.replace(criteria, tolerance="off") if by_score and criteria.tolerance == "auto" else criteria


def check_pair(pair: Pair, judgement: Judgement) -> None:
    """Adds the gate's check that the new side's outputs are the baseline's."""
    pair = replace(pair, criteria=for_outputs(pair.criteria, pair.new.record.header.command))
    new = pair.new.report
    for index, output in enumerate(_compare_outputs(pair) if pair.duration is None else []):
        if output.against:
            output.expected = new.outputs[index] if new.outputs[index].against else None
            new.outputs[index] = output
    if pair.criteria.tolerance != "off":
        result, reason = check_outputs(new)
        judgement.check("outputs", result, reason)
        if not outputs_compared(new):
            judgement.warnings.append(warning("outputs-unchecked", reason, new.label))


def check_alone(case: CaseReport, criteria: Criteria) -> Iterator[Check]:
    """Yields a suite's check of a case's outputs, unless a gate makes it already. A wrong model meets no budget."""
    compared = outputs_compared(case)
    if (
        not (criteria.expected or (criteria.budgets and case.wrong))
        or case.status != "ok"
        or for_outputs(criteria).tolerance == "off"
        or (compared and criteria.gated)
    ):
        return
    found = [
        (each.result, in_words(index, each) if each.result != "pass" else "Outputs are within the tolerance.")
        for index, each in with_expected(case.outputs)
        if each.result
    ]
    unchecked: tuple[CheckResult, str] = "undecided", "Its outputs could not be compared with the right ones."
    result, reason = min(found, key=lambda each: WORST_FIRST.index(each[0]), default=unchecked)
    base = case.outputs[0].against if compared else None
    yield Check(check="outputs", base=base or "expected", new=case.label, result=result, reason=reason)


def _compare_outputs(pair: Pair) -> list[OutputReport]:
    """Separate runs never met, so their outputs are compared now, as far as their records hold them."""
    base, new, label, criteria = pair.base, pair.new, pair.base.report.label, pair.criteria
    if not base.case.inputs or not new.case.inputs or base.case.inputs.sha256 != new.case.inputs.sha256:
        return []
    transposed = base.case.inputs.transposed or new.case.inputs.transposed

    def between(right: Output, actual: Output) -> Difference | None:
        if right.values and actual.values:
            pairs = zip(base.record.array(right.values), new.record.array(actual.values), strict=True)
            return difference(pairs, transposed, base.record.array(right.tokens) if right.tokens else ())
        same = (right.sha256, right.dtype, right.shape) == (actual.sha256, actual.dtype, actual.shape)
        return Difference(identical=True, max_abs_error=0) if same else None

    counts = len(new.case.outputs), len(base.case.outputs)
    if counts[0] == counts[1]:
        rights = [base.case.outputs[place] for place in counterparts(_output_slots(new.case), _output_slots(base.case))]
        found = list(map(between, rights, new.case.outputs))
    else:
        found = [Difference(mismatch=f"there are {counts[0]} outputs, not {counts[1]}")] * counts[0]
    sides = [base.case, new.case]
    return [judge(output, each, label, sides, criteria) for output, each in zip(new.case.outputs, found, strict=True)]


def _output_slots(case: Case) -> list[Slot]:
    """A record leaves out the outputs that aren't numbers, and then doesn't say which names are left."""
    if case.method and len(case.method.outputs) == len(case.outputs):
        return case.method.outputs
    return [Slot(shape=output.shape) for output in case.outputs]
