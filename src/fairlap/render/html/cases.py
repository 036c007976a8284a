"""Cases as tables: all of them at a glance, and one's numbers, outputs and setup."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairlap.catalog.index import CATALOG
from fairlap.outputs.judging import remark
from fairlap.render import words
from fairlap.render.html.answer import headline_metric
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Part,
    Section,
    badge,
    card,
    columns,
    dim,
    facts,
    join,
    meter,
    table,
    tag,
    term,
)
from fairlap.render.text import count_of, number, quantity
from fairlap.reports import CaseReport, Metric, OutputReport, Report, with_expected

_OVERVIEW_METRICS = 5
_DIFFERENCES = ("max_abs_error", "sqnr_db", "tolerance_db", "cosine", "equal_share", "top1_agreement", "top5_agreement")


def overview_section(cases: Sequence[CaseReport]) -> Section | None:
    """Cases that share no metric don't share a table."""
    kinds: dict[str, list[CaseReport]] = {"Inference": [], "Text generation": [], "Others": []}
    for case in cases:
        kind = (
            "Inference"
            if "latency" in case.metrics
            else "Text generation"
            if "prompt_tokens" in case.metrics or "decode_rate" in case.metrics
            else "Others"
        )
        kinds[kind].append(case)
    titled = sum(map(bool, kinds.values())) > 1
    devices = len({case.device for case in cases}) > 1
    cards = [card(kind * titled, _overview(alike, devices)) for kind, alike in kinds.items()]
    return Section("Cases", cards) if cases else None


def _overview(cases: Sequence[CaseReport], with_devices: bool) -> Part:
    """The commonest main number has bars, and the commonest of the others follow it."""
    leading = [name for name, _ in Counter(map(headline_metric, cases)).most_common(1) if name]
    others = Counter(name for case in cases for name in case.metrics if CATALOG[name].better)
    names = list(dict.fromkeys([*leading, *(name for name, _ in others.most_common())]))[:_OVERVIEW_METRICS]
    largest = {name: max(case.metrics[name].value for case in cases if name in case.metrics) for name in leading}

    def figure(name: str, metric: Metric | None) -> Figure:
        if not metric:
            return Figure(None)
        text = "mean " * (metric.statistic == "mean") + quantity(metric.value, metric.unit)
        return meter(metric.value / largest[name], text) if largest.get(name) else Figure(text, metric.value)

    def row(case: CaseReport) -> Cells:
        device = case.device if with_devices and case.device != "unknown" else None
        name = tag(
            "span.name.long", case.label, " ", trouble(case), " ", dim(join([device, words.about_case(case)], " · "))
        )
        return [name, *(figure(each, case.metrics.get(each)) for each in names)]

    return table(["Case", *map(term, names)], map(row, cases), sortable=True, search="cases", first=30)


def trouble(case: CaseReport) -> Part:
    return badge(case.status) if case.error else badge("fail", "outputs differ") if words.is_wrong(case) else None


def details(sides: Sequence[CaseReport]) -> list[Part]:
    """Every metric, and what was measured."""

    def cells(metric: Metric | None) -> Cells:
        if not metric:
            return [Figure(None), None]
        return [Figure(quantity(metric.value, metric.unit)), dim(words.about_metric(metric))]

    names = dict.fromkeys(name for case in sides for name in case.metrics)
    headers: list[Part] = ["Metric"]
    for title, case in zip(["Base", "New"] if len(sides) > 1 else ["Value"], sides, strict=True):
        headers += [title, term("interval") if case.launches else None]
    rows = ([term(name), *(cell for case in sides for cell in cells(case.metrics.get(name)))] for name in names)
    numbers = card("All numbers", table(headers, rows, first=len(names)))
    setups = [card(case.label, facts(_setup(case))) for case in sides]
    return [numbers, columns(*setups)] if len(sides) > 1 else [columns(numbers, *setups)]


def outputs_section(case: CaseReport) -> Section | None:
    def row(index: int, output: OutputReport) -> Cells:
        verdict = words.output_verdict(output)
        note = remark(output) or ("identical" if output.identical else None)
        broken = count_of(output.non_finite, "non-finite value") if output.non_finite else None
        return [
            join([f"{index}: {output.dtype}{list(output.shape)}", dim(broken)]),
            verdict and join([badge(output.result, verdict), dim(note)]),
            *(Figure(_difference(name, getattr(output, name))) for name in _DIFFERENCES),
        ]

    outputs = with_expected(case.outputs)
    if not any(output.against for _, output in outputs):
        return None
    listing = table(["Output", "Result", *map(term, _DIFFERENCES)], (row(*each) for each in outputs))
    return Section("Outputs", [card(None, listing)])


def origin(report: Report) -> Part:
    devices = join(tag("div", words.about_device(device)) for device in report.devices)
    records = join(tag("div", tag("code", path)) for path in report.records)
    return card(None, facts([("Device", devices), ("Record", records)]))


def _setup(case: CaseReport) -> Iterator[tuple[Part, Part]]:
    if runtime := case.runtime:
        runner = runtime.runner and f"{runtime.runner} runner"
        yield "Runtime", join([join([runtime.name, runtime.version], " "), runner, runtime.compiler], ", ")
    yield "Method", case.method
    yield "Threads", str(case.threads or "")
    yield "Launches", str(case.launches or "")
    yield "Inputs", words.about_inputs(case)
    shapes = [f"{output.dtype}{list(output.shape)}" for output in case.outputs]
    yield "Outputs", "; ".join(shapes[:8]) + (f"; and {len(shapes) - 8:,} more" if len(shapes) > 8 else "")
    yield "Settings", ", ".join(f"{name}={value}" for name, value in case.settings.items())
    for file in case.files[:8]:
        about = f"{quantity(file.size, 'bytes')}, SHA-256 {file.sha256[:12]}"
        yield file.role.capitalize(), join([tag("code", file.path), dim(about)], " ")


def _difference(name: str, value: float | None) -> str | None:
    if value is None:
        return None
    return (
        f"{value:.4f}" if name == "cosine" else quantity(value, unit) if (unit := CATALOG[name].unit) else number(value)
    )
