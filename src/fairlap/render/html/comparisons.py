"""Ratios with their intervals, against the gate."""

import math
from collections.abc import Sequence

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, quantity
from fairlap.render import words
from fairlap.render.html.answer import callout
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Part,
    Section,
    badge,
    card,
    dim,
    join,
    legend,
    swatch,
    table,
    tag,
    term,
    tone,
)
from fairlap.render.html.plot import Axis, round_numbers, ruler, whisker
from fairlap.reports import WORST_FIRST, CaseReport, Check, Comparison, Report

_CALLOUTS = 3
_Row = tuple[Part, CaseReport, CaseReport, Comparison]


def gate_callouts(report: Report) -> Part:
    """Why the gate didn't pass, before anything else."""
    result = words.gate_result(report)
    checks = [check for check in report.gate or [] if check.result == result != "pass"][:_CALLOUTS]
    return join(callout(tone(result), _name(check), check.reason, dim(check.new)) for check in checks)


def gate_section(report: Report) -> Section | None:
    checks = sorted(report.gate or [], key=lambda check: WORST_FIRST.index(check.result))
    several = len({check.new for check in checks}) > 1
    rows = ([badge(c.result), tag("span.name", c.new) if several else None, _name(c), c.reason] for c in checks)
    listing = table([term("gate", "Result"), "Case", "Check", "Reason"], rows, search="checks" if several else None)
    return Section("Gate", [card(None, listing)]) if listing else None


def pair_section(report: Report, base: CaseReport, new: CaseReport, ratios: list[Comparison]) -> Section:
    rows = [(term(each.metric), base, new, each) for each in ratios]
    return Section("Ratios", [_forest("Metric", rows, report.gate or [])], "new over base")


def overview_section(report: Report) -> Section | None:
    rows: list[_Row] = []
    for base, new, ratios in words.pairs(report):
        lead = words.leading(ratios)
        rows.append((tag("span.name", new.label, dim(term(lead.metric), f" against {base.label}")), base, new, lead))
    return Section("Ratios", [_forest("Case", rows, report.gate or [], many=True)], "new over base") if rows else None


def _name(check: Check) -> Part:
    return term(check.check) if check.check in CATALOG else check.check.capitalize()


def _forest(title: str, rows: Sequence[_Row], checks: list[Check], many: bool = False) -> Part:
    allowed = {(check.base, check.new, check.check): check.allowed for check in checks}
    limits = [_limit(each, allowed.get((each.base, each.new, each.metric))) for *_, each in rows]
    ratios = [x for *_, each in rows for x in (each.ratio, each.low, each.high)]
    scale = _ratio_axis([x for x in (*ratios, *limits) if x])

    def cells(row: _Row, limit: float | None) -> Cells:
        name, base, new, each = row
        ends = (math.log(each.low), math.log(each.high)) if each.low and each.high else None
        rules = dict.fromkeys(scale.ticks, "grid") | {0: "frame"} | ({math.log(limit): "dashed.bad"} if limit else {})
        values = [side.metrics[each.metric] for side in (base, new)]
        return [
            name,
            Figure(tag("b", change(each.ratio)), each.ratio),
            whisker(scale, math.log(each.ratio), ends, tone(each.verdict), rules),
            badge(each.verdict, words.verdict_word(each)),
            Figure(words.ratio_interval(each), each.high),
            *(Figure(quantity(metric.value, metric.unit), metric.value) for metric in values),
        ]

    gates = " or ".join(f"{share * 100:g}%" for share in sorted({x for x in allowed.values() if x is not None}))
    keys = legend(
        swatch("thick.plain", join([term("ratio"), " with its ", term("interval")])),
        swatch("dashed.bad", join([term("gate"), f": {gates} worse"])) if gates else None,
    )
    headers = [title, term("ratio", "Change"), ruler(scale), term("verdict"), term("interval"), "Base", "New"]
    listing = table(headers, map(cells, rows, limits), sortable=many, search="cases" if many else None, first=30)
    return card(None, keys, listing)


def _limit(comparison: Comparison, allowed: float | None) -> float | None:
    """The worst ratio that passes."""
    if allowed is None:
        return None
    limit = 1 + allowed if CATALOG[comparison.metric].better == "lower" else 1 - allowed
    return limit if limit > 0 else None


def _ratio_axis(ratios: list[float]) -> Axis:
    """Logarithmic, so that half and twice lie equally far from no change."""
    low, high = math.log(min(*ratios, 0.99)), math.log(max(*ratios, 1.01))
    low, high = low - (high - low) * 0.06, high + (high - low) * 0.06
    if high - low < 1.2:
        ticks = [1 + x for x in round_numbers(math.expm1(low), math.expm1(high), 3)]
        return Axis(low, high, {math.log(x): f"{100 * (x - 1):+.3g}%" if x != 1 else "0" for x in ticks})
    powers = round_numbers(low / math.log(2), high / math.log(2), 3, whole=True)
    return Axis(low, high, {x * math.log(2): f"{2**x:.3g}×" for x in powers})
