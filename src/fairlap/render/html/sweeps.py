"""One number against the threads, or against the length of the prompt."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from fairlap.catalog.index import CATALOG, GENERATION_SPEEDS
from fairlap.catalog.units import count_of, quantity
from fairlap.render import words
from fairlap.render.generation import prompt_sweep
from fairlap.render.html.markup import Part, Section, card, colour, columns, join, legend, note, swatch, term
from fairlap.render.html.plot import Axis, Plot, axis
from fairlap.reports import CaseReport, Metric, Report


def sweeps_section(report: Report) -> Section | None:
    cases = {case.label: case for case in report.cases}
    cards = []
    for sweep in report.sweeps:
        swept = {case.threads or 0: case for case in (cases[label] for label in sweep.cases)}
        chart = _chart(sweep.metric, "thread", {sweep.label: swept}, sweep.best)
        cards.append(card(join([term(sweep.metric), " by threads"]), chart, note(words.about_sweep(sweep))))
    if prompt_sweep(report):
        lines = _by_prompt([case for case in report.cases if case.generation])
        cards += [
            card(join([term(name), " by prompt"]), _chart(name, "prompt token", lines)) for name in GENERATION_SPEEDS
        ]
    return Section("Sweeps", [columns(*cards, style="many" * (len(cards) > 2))]) if any(cards) else None


def _by_prompt(cases: Sequence[CaseReport]) -> dict[str, dict[int, CaseReport]]:
    """A line for the cases that differ only in the prompt. A second case at one length starts another line."""
    lines: defaultdict[tuple[object, ...], list[dict[int, CaseReport]]] = defaultdict(list)
    for case in cases:
        length = int(case.metrics["prompt_tokens"].value)
        alike = lines[
            case.device, case.threads, repr(case.runtime), *(f.sha256 for f in case.files if f.role == "model")
        ]
        if all(length in line for line in alike):
            alike.append({})
        next(line for line in alike if length not in line)[length] = case
    return {line[min(line)].label: line for alike in lines.values() for line in alike}


def _chart(name: str, noun: str, lines: Mapping[str, Mapping[int, CaseReport]], best: int | None = None) -> Part:
    """Counts are evenly spaced, since they mostly double."""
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
        _add_line(plot, {counts.index(count): (count_of(count, noun), metric) for count, metric in line.items()}, index)
    if best in counts:
        plot.upright(counts.index(best), "fastest", "grey")
    keys = [swatch(colour(index), label) for index, label in enumerate(lines) if len(lines) > 1 or best]
    return join([legend(*keys, swatch("thick.plain", term("interval"))), plot.draw()])


def _add_line(plot: Plot, points: Mapping[int, tuple[str, Metric]], index: int) -> None:
    style = colour(index)
    plot.line(((place, metric.value) for place, (_, metric) in points.items()), style)
    plot.segments((((x, m.low), (x, m.high)) for x, (_, m) in points.items() if m.low and m.high), f"thick.{style}")
    for place, (count, metric) in points.items():
        tip = f"{count}: {quantity(metric.value, metric.unit)}\n{words.about_metric(metric)}"
        plot.dot(place, metric.value, style, tip.strip())
