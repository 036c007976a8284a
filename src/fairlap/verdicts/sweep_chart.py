"""One metric against a count, such as the threads or the length of a prompt."""

from collections.abc import Mapping

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, quantity
from fairlap.reports import CaseReport, Report
from fairlap.view.charts import Axis, Plot, axis, colour
from fairlap.view.document import Card, Chart, Columns, Extra, Figure, Key, Paragraph, Section, Table, Term
from fairlap.view.words import about_metric, about_set_aside, metric_figure

_COSTS = ("cpu_time", "energy")


def threads_section(report: Report, concluded: bool = False) -> Section:
    """Returns each sweep over threads, with what each count costs. If `concluded`, the answer names the fastest."""
    cases = {case.label: case for case in report.cases}
    cards = []
    for sweep in report.sweeps:
        swept = {case.threads or 0: case for case in (cases[label] for label in sweep.cases)}
        chart = sweep_chart(sweep.metric, "thread", {sweep.label: swept}, sweep.best)
        fastest = None if concluded else Paragraph(str(sweep))
        blocks = [chart, fastest, _costs(sweep.metric, swept), about_set_aside(sweep.set_aside)]
        cards.append(Card(Extra([Term(sweep.metric), " by threads"]), blocks))
    return Section("Threads", Columns(cards, "many" if len(cards) > 2 else "even"))


def _costs(main: str, swept: Mapping[int, CaseReport]) -> Table:
    """Returns a row for each count of threads, with its speed and what that is paid for with."""
    names = [main, *(name for name in _COSTS if any(name in case.metrics for case in swept.values()))]
    rows = (
        [Figure(str(count), count), *(metric_figure(case.metrics.get(name)) for name in names)]
        for count, case in swept.items()
    )
    return Table(["Threads", *map(Term, names)], rows)


def sweep_chart(
    name: str, noun: str, lines: Mapping[str, Mapping[int, CaseReport]], best: int | None = None
) -> Chart | None:
    """Returns a chart with a line for each label. Counts are evenly spaced, since they mostly double."""
    metrics = [
        {n: case.metrics[name] for n, case in sorted(line.items()) if name in case.metrics} for line in lines.values()
    ]
    counts = sorted({count for line in metrics for count in line})
    if not counts:
        return None
    values = (metric.high or metric.value for line in metrics for metric in line.values())
    ticks = {float(place): f"{count:,}" for place, count in enumerate(counts)}
    across = Axis(-0.5, len(counts) - 0.5, ticks, f"{noun.capitalize()}s")
    plot = Plot(f"{CATALOG[name].title} by {noun}s", across, axis([0, *values], CATALOG[name].unit, pad=0.1))
    for index, line in enumerate(metrics):
        style, points = colour(index), [(counts.index(count), count, metric) for count, metric in line.items()]
        plot.line(((x, metric.value) for x, _, metric in points), style)
        plot.segments((((x, m.low), (x, m.high)) for x, _, m in points if m.low and m.high), f"thick.{style}")
        for x, count, metric in points:
            tip = f"{count_of(count, noun)}: {quantity(metric.value, metric.unit)}\n{about_metric(metric)}"
            plot.dot(x, metric.value, style, tip.strip())
    if best in counts:
        plot.upright(counts.index(best), "fastest", "grey")
    keys = [Key(colour(index), label) for index, label in enumerate(lines) if len(lines) > 1 or best]
    return Chart(plot, [*keys, Key("thick.plain", Term("interval"))])
