"""Text generation: a language model reads a prompt and writes tokens, again and again."""

from msgspec.structs import replace

from fairlap.catalog.index import CATALOG
from fairlap.generation import document
from fairlap.generation.analysis import first_divergence, generation_warnings, report_generation
from fairlap.generation.measuring import measure_generation
from fairlap.record.observations import Criteria
from fairlap.reports import CaseReport, warning
from fairlap.scenario import Scenario
from fairlap.verdicts.pairs import Judgement, Observed, Pair


def _report(observed: Observed, criteria: Criteria) -> CaseReport:
    return replace(observed.report, generation=report_generation(observed.record, observed.case))


def _judge(pair: Pair, judgement: Judgement) -> None:
    """There are no outputs to check, since sound exports of one model write different texts."""
    base, new = pair.base.report, pair.new.report
    if new.generation:
        new.generation.parting = first_divergence(pair.base.case, pair.new.case, base.label)
    read = [side.metrics["prompt_tokens"].value for side in (base, new) if side.generation]
    if len(set(read)) > 1 and pair.base.record is pair.new.record:
        symptom = f"The prompt has {read[1]:,.0f} of its tokens, and {read[0]:,.0f} of those of {base.label}."
        judgement.warnings.append(warning("prompts-differ", symptom, new.label))
    before, after = (side.metrics.get("decoded_tokens") for side in (base, new))
    if not before or not after or before.value == after.value:
        return
    # A shorter text fills less of the context and decodes faster, so a result in its favour proves nothing.
    doubtful = "pass" if after.value < before.value else "fail"
    for check in judgement.checks:
        if check.result == doubtful and check.check in CATALOG and CATALOG[check.check].falls_with_length:
            check.result = "undecided"
            check.reason = (
                f"The sides decoded {before.value:,.0f} and {after.value:,.0f} tokens. "
                f"Give --new-tokens {min(before.value, after.value) + 1:.0f}, or another prompt."
            )


GENERATION = Scenario(
    wanted=lambda spec: spec.command == "llm" and bool(spec.models or not spec.reference),
    measure=measure_generation,
    report=_report,
    warnings=lambda observed: generation_warnings(observed.case),
    judge=_judge,
    facts=document.facts,
    sections=document.tokens_section,
    overview=document.prompts_section,
)
