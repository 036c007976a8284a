"""A case's outputs in a document."""

from collections.abc import Iterator, Sequence

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, number, percentage, quantity
from fairlap.outputs.judging import remark
from fairlap.reports import CaseReport, OutputReport, with_expected
from fairlap.scenario import Topic
from fairlap.view.document import Badge, Card, Extra, Figure, Section, Styled, Table, Term, Text, dim

_ALWAYS_LISTED = 4
_DIFFERENCES = ("max_abs_error", "sqnr_db", "tolerance_db", "cosine", "equal_share", "top1_agreement", "top5_agreement")


def facts(case: CaseReport) -> Iterator[tuple[Text, Text]]:
    """Yields a line for each output, with its verdict where it was compared with anything."""
    listed, rest = worth_listing(case.outputs)
    for index, output in listed:
        beside = Styled("line", _judged(output.expected)) if output.expected else None
        yield f"Output {index}", [f"{output.dtype}{list(output.shape)} ", _judged(output), beside]
    if rest:
        yield None, rest


def worth_listing(outputs: Sequence[OutputReport]) -> tuple[list[tuple[int, OutputReport]], str | None]:
    """Returns the first outputs and all that are in doubt, each with its index, and a line that counts the rest."""
    later = list(enumerate(outputs))[_ALWAYS_LISTED:]
    plain = {index for index, output in later if all(map(_is_plain, filter(None, (output, output.expected))))}
    if len(plain) < 2:
        return list(enumerate(outputs)), None
    verdict = ", which match" if all(outputs[index].result == "pass" for index in plain) else ""
    return [each for each in enumerate(outputs) if each[0] not in plain], f"and {len(plain):,} more{verdict}"


def _is_plain(output: OutputReport) -> bool:
    return not output.against or (output.result == "pass" and not remark(output))


def outputs_section(topic: Topic) -> Extra | None:
    """Returns the page's table of the same figures, each with its definition."""

    def row(index: int, output: OutputReport) -> list[Text]:
        broken = count_of(output.non_finite, "non-finite value") if output.non_finite else None
        return [
            [f"{index}: {output.dtype}{list(output.shape)}", dim(broken)],
            _verdict(output),
            *(Figure(_difference(name, getattr(output, name))) for name in _DIFFERENCES),
        ]

    outputs = with_expected(topic.case.outputs)
    if all(output.identical or not output.against for _, output in outputs):
        return None
    table = Table(["Output", "Result", *map(Term, _DIFFERENCES)], (row(*each) for each in outputs))
    return Extra(Section("Outputs", Card(None, table)))


def about_output(output: OutputReport) -> str:
    """Returns how far the output is from what it was compared with."""
    if output.mismatch or not output.against:
        return remark(output) or ""
    return "; ".join(filter(None, (_figures(output), remark(output))))


def _figures(output: OutputReport) -> str:
    if output.identical:
        return "identical"
    found = {
        "largest error {}": output.max_abs_error is not None and number(output.max_abs_error, 2),
        "{} equal": output.equal_share is not None and percentage(output.equal_share),
        "{} dB": output.sqnr_db is not None and f"{output.sqnr_db:.1f}",
        "cosine {}": output.cosine is not None and f"{output.cosine:.4f}",
        "top-1 {}": output.top1_agreement is not None and percentage(output.top1_agreement, 0),
        "top-5 {}": output.top5_agreement is not None and percentage(output.top5_agreement, 0),
    }
    return ", ".join(form.format(value) for form, value in found.items() if value)


def _judged(output: OutputReport) -> Text:
    return [_verdict(output), f": {about_output(output)}"] if output.against else None


def _verdict(output: OutputReport) -> Badge | None:
    if output.result == "undecided" and (output.random or output.constant):
        return Badge(output.result, f"can't be checked against {output.against}")
    verb = {"pass": "matches", "fail": "differs from", "undecided": "is borderline against", None: "against"}
    return Badge(output.result, f"{verb[output.result]} {output.against}") if output.against else None


def _difference(name: str, value: float | None) -> str | None:
    if value is None:
        return None
    return quantity(value, unit) if (unit := CATALOG[name].unit) else number(value, 4)
