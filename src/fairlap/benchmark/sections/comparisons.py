"""Changes with their intervals, against the gate."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairlap.benchmark import answer
from fairlap.catalog.index import CATALOG
from fairlap.reports import WORST_FIRST, CaseReport, Check, Comparison, Report, with_expected
from fairlap.scenario import Topic
from fairlap.view.charts import Axis, round_numbers
from fairlap.view.document import (
    Badge,
    Card,
    Extra,
    Figure,
    Key,
    Notice,
    Section,
    Styled,
    Table,
    Term,
    Text,
    Tile,
    Tiles,
    Whisker,
    dim,
    joined,
    named,
    note,
    strong,
    tone_of,
)
from fairlap.view.words import about_set_aside, metric_figure, metric_text

_REASONS, _TILES = 3, 7
_OUTPUT_WORDS = {"pass": "match", "fail": "differ", "undecided": "in doubt"}


class _Change(NamedTuple):
    name: Text
    base: CaseReport
    new: CaseReport
    comparison: Comparison


def gate_reasons(report: Report) -> Iterator[Notice]:
    """Yields the first reasons why the gate didn't pass."""
    result = answer.gate_result(report)
    for check in [check for check in report.gate or [] if check.result == result != "pass"][:_REASONS]:
        yield Notice(tone_of(result), _check_name(check), check.reason, check.new)


def gate_section(report: Report) -> Section:
    """Returns every check, with the worst first."""
    checks = sorted(report.gate or [], key=lambda check: WORST_FIRST.index(check.result))
    several = len({check.new for check in checks}) > 1
    rows = ([Badge(c.result), named(c.new) if several else None, _check_name(c), c.reason] for c in checks)
    headers: list[Text] = [Term("gate", "Result"), "Case", Extra("Check"), "Reason"]
    return Section("Gate", Card(None, Table(headers, rows, search="checks" if several else None)))


def pair_tiles(topic: Topic) -> Tiles:
    """Returns a tile that says whether the outputs are right, and one for each of the first comparisons."""

    def tile(each: Comparison) -> Tile:
        values = " → ".join(metric_text(side.metrics[each.metric]).replace(" ", "\u00a0") for side in topic.sides)
        verdict = Styled("line", Badge(each.verdict, answer.verdict_word(each)))
        return Tile(Term(each.metric), answer.amount(each), [values, verdict])

    first, *rest = map(tile, topic.comparisons)
    return Tiles([first, *_outputs_tile(topic.case), *rest][:_TILES])


def pair_table(topic: Topic) -> Card:
    """Returns a row for each metric of a pair, and what it would take to decide the unclear ones."""
    base, new = topic.sides
    table, legend = _forest(None, [_Change(Term(c.metric), base, new, c) for c in topic.comparisons])
    if not any(CATALOG[each.metric].includes_runner for each in topic.comparisons):  # The runners differ.
        shared = [name for name in new.metrics if CATALOG[name].of_runner and name in base.metrics]
        own = ([dim(Term(n)), *(metric_figure(side.metrics[n]) for side in topic.sides), *[None] * 4] for n in shared)
        table.rows = [*table.rows, *own]
    # The answer says what the leading one needs, and someone who asks for a score isn't waiting for the others.
    lead = answer.leading(topic.comparisons)
    unclear = [each for each in topic.comparisons if each.time_to_decide and each is not lead and not new.quality]
    needs = ", ".join(f"{answer.time_option(each)} for {CATALOG[each.metric].title.lower()}" for each in unclear)
    advice = note(Styled("prose", f"To decide, give about {needs}.") if needs else None)
    return Card(None, [table, Extra(note(legend)), about_set_aside(lead.set_aside), advice])


def overview_section(report: Report) -> Iterator[Section]:
    """Yields a section with a row for each pair."""
    rows = []
    for base, new, comparisons in answer.pairs(report):
        lead = answer.leading(comparisons)
        rows.append(_Change(named(new.label, [Term(lead.metric), f" against {base.label}"]), base, new, lead))
    if rows:
        table, legend = _forest("Case", rows)
        table.sortable, table.search = True, "cases"
        yield Section("Ratios", Card(None, [table, note(legend)]), "new over base")


def _outputs_tile(case: CaseReport) -> Iterator[Tile]:
    judged = [each for _, each in with_expected(case.outputs) if each.against and each.result]
    if judged:
        result = min((each.result for each in judged if each.result), key=WORST_FIRST.index)
        ratios = [each.sqnr_db for each in judged if each.result == result and each.sqnr_db is not None]
        closeness = f"{min(ratios):.1f} dB" if ratios else None
        word = "identical" if result == "pass" and all(each.identical for each in judged) else _OUTPUT_WORDS[result]
        yield Tile("Outputs", word, [closeness, Styled("line", Badge(result))])


def _check_name(check: Check) -> Text:
    return Term(check.check) if check.check in CATALOG else check.check.capitalize()


def _forest(title: Text, changes: Sequence[_Change]) -> tuple[Table, Text]:
    """Returns a table whose rows have whiskers on one scale, and its legend."""
    ratios = [change.comparison for change in changes if change.comparison.ratio]
    scale = _ratio_axis([x for each in ratios for x in (each.ratio, each.low, each.high, each.limit) if x])

    def row(change: _Change) -> list[Text]:
        each = change.comparison
        return [
            change.name,
            *(metric_figure(side.metrics[each.metric]) for side in (change.base, change.new)),
            Figure(strong(answer.amount(each)), each.change),
            Figure(answer.interval(each), each.high),
            Badge(each.verdict, answer.verdict_word(each)),
            _whisker(each, scale),
        ]

    gates = " or ".join(f"{x:g}%" for x in sorted({round(100 * abs(e.limit - 1), 9) for e in ratios if e.limit}))
    legend = [
        Key("thick.plain", [Term("ratio"), " with its ", Term("interval")]),
        Key("dashed.bad", [Term("gate"), f": {gates} worse"]) if gates else None,
    ]
    headers = [title, "Base", "New", Term("ratio", "Change"), Term("interval"), Term("verdict"), scale]
    return Table(headers, list(map(row, changes))), joined(legend, "\u2003")


def _whisker(comparison: Comparison, scale: Axis) -> Whisker | None:
    if not comparison.ratio:  # A difference has no place on a scale of ratios.
        return None
    ends = (math.log(comparison.low), math.log(comparison.high)) if comparison.low and comparison.high else None
    limit = comparison.limit
    rules = dict.fromkeys(scale.ticks, "grid") | {0: "frame"} | ({math.log(limit): "dashed.bad"} if limit else {})
    return Whisker(scale, math.log(comparison.ratio), ends, tone_of(comparison.verdict), rules)


def _ratio_axis(ratios: list[float]) -> Axis:
    """It is logarithmic, so that half and twice lie equally far from no change."""
    low, high = math.log(min([*ratios, 0.99])), math.log(max([*ratios, 1.01]))
    low, high = low - (high - low) * 0.06, high + (high - low) * 0.06
    if high - low < 1.2:
        ticks = [1 + x for x in round_numbers(math.expm1(low), math.expm1(high), 3)]
        return Axis(low, high, {math.log(x): f"{100 * (x - 1):+.3g}%" if x != 1 else "0" for x in ticks})
    powers = round_numbers(low / math.log(2), high / math.log(2), 3, whole=True)
    return Axis(low, high, {x * math.log(2): f"{2**x:,.0f}×" if x >= 0 else f"1/{2**-x:,.0f}" for x in powers})
