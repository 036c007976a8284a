"""Words for what several features show: warnings, devices and metrics."""

from collections.abc import Iterable

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import apart_from, count_of, quantity, span
from fairlap.record.observations import Device
from fairlap.reports import Metric, SetAside, Warning
from fairlap.view.document import Figure, Notice, Paragraph, Styled, Term, Text, note


def notices(warnings: Iterable[Warning], leading: bool = False) -> list[Notice]:
    """Returns the warnings that a report gives before all else if `leading`, and otherwise the rest."""
    return [
        Notice("doubt", Term(each.code), advised(each.code, each.message), each.case, each.code)
        for each in warnings
        if CATALOG[each.code].leads == leading
    ]


def advised(code: str, message: str) -> Text:
    """Returns the message of a warning or a finding. Backticks mean code only in the catalog's advice at its end."""
    symptom = message.removesuffix(CATALOG[code].advice)
    return [symptom, Styled("prose", message[len(symptom) :])]


def about_device(device: Device) -> str:
    """Returns the device's name, with what kind of machine it is."""
    facts = [device.emulator and "an emulator", device.model, device.cpu, device.cpus and count_of(device.cpus, "CPU")]
    facts.append(" ".join(filter(None, (device.system, device.architecture))))
    known = ", ".join(str(fact) for fact in facts if fact and fact != device.name)
    return f"{device.name} ({known})" if known else device.name


def about_set_aside(set_aside: SetAside | None) -> Paragraph | None:
    """Returns a note of the blocks that a ratio leaves out, if there are any."""
    return note(Term("set_aside", str(set_aside))) if set_aside and set_aside.pairs else None


def metric_text(metric: Metric) -> str:
    """Returns the metric's value with its unit. It is never rounded onto its budget, or across it."""
    return apart_from(metric.budget, metric.value, lambda value, digits: quantity(value, metric.unit, digits))


def metric_figure(metric: Metric | None) -> Figure:
    """Returns a table's cell for the metric's value, which is empty where it wasn't measured."""
    return Figure(metric_text(metric), metric.value) if metric else Figure(None)


def about_metric(metric: Metric) -> str:
    """Returns the metric's interval or, where it has none, what another tool said about its samples."""
    if metric.low is not None and metric.high is not None:
        return span(metric.low, metric.high, metric.unit, metric.budget) if metric.low < metric.high else ""
    facts = []
    if metric.statistic:
        facts.append(metric.statistic + (f" of {metric.count:,}" if metric.count else ""))
    elif metric.count and metric.count > 1:
        facts.append(f"median of {metric.count:,}")
    if metric.mean is not None:
        facts.append(f"mean {quantity(metric.mean, metric.unit)}")
    if metric.stddev is not None:
        facts.append(f"deviation {quantity(metric.stddev, metric.unit)}")
    if metric.min is not None and metric.max is not None and metric.min != metric.max:
        facts.append(f"range {span(metric.min, metric.max, metric.unit)}")
    return f"({', '.join(facts)})" if facts else ""
