"""Generated text in a report, in words that the terminal and Markdown share."""

from collections.abc import Iterator

from fairlap.catalog.index import CATALOG, GENERATION_SPEEDS
from fairlap.catalog.units import change, quantity
from fairlap.generation.report import Divergence, Slowdown
from fairlap.reports import CaseReport, Report

SWEEP_HEADERS = ("As the context fills", *(CATALOG[name].title.lower() for name in GENERATION_SPEEDS))
_BASE_MEMORY = {"java": "Android's Java runtime and the library", "swift": "the app itself"}


def about_generation(case: CaseReport) -> Iterator[tuple[str, str]]:
    """Rows of a name and a sentence."""
    if not case.generation:
        return
    if slowdown := case.generation.context_slowdown:
        yield "Context", _about_slowdown(slowdown)
    own, peak = (quantity(case.metrics[name].value, "bytes") for name in ("base_memory", "peak_memory"))
    idle = _BASE_MEMORY.get((case.runtime and case.runtime.runner) or "", "the worker's own Python and torch")
    yield "Memory", f"{own} of the {peak} peak is {idle}"
    if case.generation.parting:
        yield from _about_parting(case.generation.parting, case.generation.text)
    else:
        yield "Text", _start(case.generation.text, 400)


def prompt_sweep(report: Report) -> list[list[str]]:
    """A row for each case, where the cases differ in the length of their prompts."""
    cases = [case for case in report.cases if case.generation]
    if len({case.settings.get("prompt_tokens") for case in cases}) < 2:
        return []
    return [
        [
            case.label,
            *(quantity(m.value, m.unit) if (m := case.metrics.get(name)) else "" for name in GENERATION_SPEEDS),
        ]
        for case in cases
    ]


def _about_slowdown(slowdown: Slowdown) -> str:
    early, late = (
        f"{quantity(each.token_latency, 'ns')}{unit} at {each.first_context:,}–{each.last_context:,}"
        for each, unit in ((slowdown.early, " a token"), (slowdown.late, ""))
    )
    return f"{early} tokens, {late}: {change(slowdown.ratio)} ({change(slowdown.low)} to {change(slowdown.high)})"


def _about_parting(parting: Divergence, text: str) -> Iterator[tuple[str, str]]:
    if parting.token is None:
        yield "Text", f"the same on both sides: {_start(text, 200)}"
        return
    shared = parting.shared if len(parting.shared) <= 60 else f"…{parting.shared[-60:]}"
    yield "Text", f"parts at token {parting.token:,}" + (f', after "{shared}"' if shared else "")
    for side, rest in (("base", parting.base), ("new", parting.new)):
        yield f"  {side}", _start(rest, 60) if rest else "ends there"


def _start(text: str, most: int) -> str:
    return f'"{text[:most]}{"…" * (len(text) > most)}"'
