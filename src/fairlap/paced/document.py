"""A paced run in words, as a table of rates, and as a chart of its frames."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, quantity
from fairlap.paced.analysis import hertz
from fairlap.paced.report import Pacing
from fairlap.reports import CaseReport, Report
from fairlap.scenario import Topic
from fairlap.view.charts import Axis, Plot, axis, colour
from fairlap.view.document import Badge, Card, Chart, Extra, Figure, Key, Section, Table, Term, Text, joined, named
from fairlap.view.words import metric_figure

_DEADLINES_DRAWN = 4  # A longer stall stops at the chart's top, or it would flatten all the rest.


def remarks(case: CaseReport) -> Iterator[str]:
    """Yields whether the rate holds, and what the warm loop would have said."""
    if pacing := case.pacing:
        verb = "holds" if pacing.holds else "does not hold"
        yield f"It {verb} {hertz(pacing.rate)}, with {_late(pacing)}{_short(pacing, 'reaches')}."
        yield f"Back to back, an inference takes {quantity(case.metrics['warm_latency'].value, 'ns')}."


def conclusions(report: Report) -> Iterator[str]:
    """Yields the highest rate that holds for each sweep, and otherwise which of several cases hold theirs."""
    sweeps = {label: cases for label, cases in _by_sweep(report.cases).items() if label}
    for label, cases in sweeps.items():
        pacings = sorted((case.pacing for case in cases if case.pacing), key=lambda pacing: pacing.rate)
        rate = pacings[0].highest_rate
        yield f"The highest rate that {label} holds is {hertz(rate)}." if rate else f"{label} holds none of the rates."
        # The lowest that fails may lie under the highest that holds, as after a stall, and that must not be missed.
        missed = next((each for each in pacings if not each.holds), None)
        if missed and ((under := missed.rate < (rate or 0)) or len(sweeps) == 1):
            start = "But at" if under else "At"
            yield f"{start} {hertz(missed.rate)} it had {_late(missed)}{_short(missed, 'reached')}."
    paced = [(case.label, case.pacing) for case in report.cases if case.pacing and not case.pacing.sweep]
    if len(paced) > 1:
        rates = {pacing.rate for _, pacing in paced}
        rate_words = hertz(*rates) if len(rates) == 1 else "the rate"
        missing = [label for label, pacing in paced if not pacing.holds]
        if len(missing) == 1:
            yield f"{missing[0]} does not hold {rate_words}."
        else:
            yield f"{len(missing):,} cases do not hold {rate_words}." if missing else f"Each holds {rate_words}."


def overview(report: Report) -> Section:
    """Returns a row for each paced case. Each sweep has a table of its own, whose rows need only their rates."""
    groups = _by_sweep(report.cases)
    cards = [Card(label if len(groups) > 1 else None, _table(cases, bool(label))) for label, cases in groups.items()]
    return Section("Rates", cards)


def section(topic: Topic) -> Section:
    """Returns each side's frames against their deadline. A pair also gets the figures that aren't compared."""
    several = len(topic.sides) > 1
    alone = several and len(topic.report.cases) == 2  # A longer report has the table in its overview.
    paced = [(index, case, case.pacing) for index, case in enumerate(topic.sides) if case.pacing]
    charts = (Card(case.label if several else None, _chart(pacing, colour(index))) for index, case, pacing in paced)
    return Section("Frames", [Card(None, _table(topic.sides)) if alone and paced else None, Extra(charts)])


def _by_sweep(cases: Sequence[CaseReport]) -> dict[str | None, list[CaseReport]]:
    """Returns the paced cases. Those of no sweep are under None."""
    groups: dict[str | None, list[CaseReport]] = {}
    for case in cases:
        if case.pacing:
            groups.setdefault(case.pacing.sweep, []).append(case)
    return groups


def _late(pacing: Pacing) -> str:
    return f"{pacing.late:,} of {count_of(pacing.frames, 'frame')} late"


def _short(pacing: Pacing, verb: str) -> str:
    return f", and {verb} {quantity(pacing.reached, 'Hz')}" if pacing.reached else ""


def _table(cases: Sequence[CaseReport], by_rate: bool = False) -> Table:
    tails = {name: f"p{entry.tail.quantile * 100:g}" for name, entry in CATALOG.items() if entry.tail}
    # Text has room for one tail, and for none of the figures that a case's own table repeats.
    columns: dict[str, Text] = {"latency": Term("latency"), "warm_latency": Term("warm_latency", "Warm loop")}
    columns |= {
        name: Extra(Term(name, text)) if index else Term(name, text) for index, (name, text) in enumerate(tails.items())
    }
    columns |= {"cpu_time": Extra(Term("cpu_time"))}

    def row(case: CaseReport, pacing: Pacing) -> list[Text]:
        return [
            Figure(hertz(pacing.rate), pacing.rate) if by_rate else named(case.label),
            Badge("pass", "yes") if pacing.holds else Badge("fail", "no"),
            Figure(f"{pacing.late:,} of {pacing.frames:,}", pacing.late / pacing.frames),
            *(metric_figure(case.metrics.get(name)) for name in columns),
            Figure(quantity(pacing.reached, "Hz") if pacing.reached else None, pacing.reached),
        ]

    headers: list[Text] = ["Rate" if by_rate else "Case", Term("holds"), Term("late_share", "Late")]
    headers += [*columns.values(), Term("achieved_rate", "Reached")]
    return Table(headers, [row(case, case.pacing) for case in cases if case.pacing])


def _chart(pacing: Pacing, style: str) -> Chart:
    launches, deadline = pacing.response_times, pacing.deadline
    times = [time for launch in launches for time in launch]
    edges = [0]
    for launch in launches:
        edges.append(edges[-1] + len(launch))
    spans = list(pairwise(edges))
    ticks = {sum(spans[index]) / 2: str(index + 1) for index in range(0, len(spans), math.ceil(len(spans) / 12))}
    top = max(deadline, min(max(times), _DEADLINES_DRAWN * deadline))
    across = Axis(0, len(times), ticks, "Launch, with its frames in order")
    plot = Plot("Each frame against its deadline", across, axis([0, top], "ns", pad=0.12))
    for index, (span, launch) in enumerate(zip(spans, launches, strict=True)):
        tip = f"Launch {index + 1}\nslowest frame {quantity(max(launch), 'ns')}"
        plot.box(span, None, "band" if index % 2 else "clear", tip)
    plot.level(deadline, f"deadline {quantity(deadline, 'ns')}", "bad")
    plot.dots(((index + 0.5, time) for index, time in enumerate(times) if time <= deadline), style)
    plot.dots(((index + 0.5, time) for index, time in enumerate(times) if time > deadline), "bad")
    caption = [
        "A dot is the slowest of a stretch of frames." if len(times) < pacing.frames else None,
        f"Slower frames stop at the top; the slowest took {quantity(max(times), 'ns')}."
        if max(times) > plot.y.high
        else None,
    ]
    legend = [Key(style, [Term("response_time"), " of a frame"]), Key("bad", "late")]
    return Chart(plot, legend, joined(caption))
