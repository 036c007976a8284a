"""Cases as tables: all of them at a glance, and one's numbers and setup."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairlap.benchmark.answer import headline_metric
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, quantity
from fairlap.record.identity import RUNTIME_SETUP
from fairlap.reports import CaseReport, Metric
from fairlap.verdicts.summary import distributed_metric, main_metric
from fairlap.view import document as doc
from fairlap.view.document import Badge, Bars, Figure, Term, Text, code, dim, joined, named
from fairlap.view.words import about_metric, metric_figure, metric_text

_OVERVIEW_METRICS = 5
_SETTINGS_SHOWN = 4  # llama-bench has dozens. The page's details and the JSON list them all.
_INPUTS_SHOWN, _FILES_SHOWN = 4, 8


def about_sides(sides: Sequence[CaseReport]) -> str:
    """Returns how the cases were run: once where they are alike, and otherwise the new side's first."""
    return " against ".join(dict.fromkeys(map(_about_case, reversed(sides))))


def trouble(case: CaseReport) -> Text:
    """Returns a badge if the case failed or is wrong."""
    return Badge(case.status) if case.error else Badge("fail", "outputs differ") if case.wrong else None


def metric_tiles(case: CaseReport) -> doc.Tiles:
    """Returns a case's main numbers. Tails stand with the samples, and what describes the runner in the details."""
    tiles = (
        doc.Tile(Term(name), metric_text(metric), about_metric(metric))
        for name, metric in case.metrics.items()
        if not CATALOG[name].tail and not (CATALOG[name].of_runner and case.launches)
    )
    return doc.Tiles(tiles, (None, "median", "95% interval") if case.launches else (None, None, None))


def facts(case: CaseReport, with_samples: bool) -> Iterator[tuple[Text, Text]]:
    """Yields what the numbers come from: the samples and the inputs."""
    sampled = case.metrics.get(distributed_metric(case.metrics) or "") if with_samples else None
    tails = [
        f"p{tail.quantile * 100:g} {metric_text(metric)}"
        for name, metric in case.metrics.items()
        if (tail := CATALOG[name].tail)
    ]
    if sampled and sampled.count and (case.launches or tails):
        launches = f" in {count_of(case.launches, 'launch')}" if case.launches else ""
        yield "Samples", ", ".join([f"{sampled.count:,}{launches}", *tails])
    if sampled and case.histogram:
        low, high = (quantity(case.histogram.edges[end], sampled.unit) for end in (0, -1))
        yield Term("spread"), [f"{low} ", Bars(case.histogram.counts), f" {high}+"]
    yield "Inputs", _about_inputs(case)


def overview_section(cases: Sequence[CaseReport]) -> Iterator[doc.Section]:
    """Yields a section with a row for each case. Cases that are judged by unlike metrics don't share a table."""
    kinds: dict[str | None, list[CaseReport]] = {}
    for case in cases:
        kinds.setdefault(main_metric(case), []).append(case)
    devices = len({case.device for case in cases}) > 1
    titles = {name: (Term(name) if name else "Others") if len(kinds) > 1 else None for name in kinds}
    yield doc.Section("Cases", [doc.Card(titles[name], _overview(alike, devices)) for name, alike in kinds.items()])


def details(sides: Sequence[CaseReport]) -> Iterator[doc.Blocks]:
    """Yields every metric, and what was measured."""

    def cells(metric: Metric | None) -> list[Text]:
        return [metric_figure(metric), dim(about_metric(metric)) if metric else None]

    names = dict.fromkeys(name for case in sides for name in case.metrics)
    headers: list[Text] = ["Metric"]
    for title, case in zip(["Base", "New"] if len(sides) > 1 else ["Value"], sides, strict=True):
        headers += [title, Term("interval") if case.launches else None]
    rows = ([Term(name), *(cell for case in sides for cell in cells(case.metrics.get(name)))] for name in names)
    numbers = doc.Card("All numbers", doc.Table(headers, rows))
    setups = [doc.Card(case.label, doc.Facts(_setup(case))) for case in sides]
    yield [numbers, doc.Columns(setups)] if len(sides) > 1 else doc.Columns([numbers, *setups])


def _about_case(case: CaseReport) -> str:
    chosen = ((name, value) for name, value in case.settings.items() if name not in RUNTIME_SETUP)
    settings = [name if value is True else f"{name}={value}" for name, value in chosen]
    known = [
        case.method,
        case.threads and count_of(case.threads, "thread"),
        *settings[:_SETTINGS_SHOWN],
        (more := len(settings) - _SETTINGS_SHOWN) > 0 and count_of(more, "more setting"),
        case.runtime and f"{case.runtime.name} {case.runtime.version or ''}".strip(),
    ]
    return ", ".join(fact for fact in known if fact)


def _about_inputs(case: CaseReport) -> str | None:
    if not case.inputs or not case.inputs.timed:
        return None
    shown = [f"{each.dtype}{list(each.shape)} {each.source}" for each in case.inputs.timed]
    notes = [f"and {len(shown) - _INPUTS_SHOWN} more"] if len(shown) > _INPUTS_SHOWN else []
    if case.inputs.samples > 1:
        notes.append(f"outputs checked on {case.inputs.samples:,} samples")
    if case.inputs.transposed:
        notes.append("transposed between NCHW and NHWC")
    return "; ".join(shown[:_INPUTS_SHOWN] + notes)


def _overview(cases: Sequence[CaseReport], with_devices: bool) -> doc.Table:
    """The commonest main number has bars, and the commonest of the others follow it."""
    leading = [name for name, _ in Counter(map(headline_metric, cases)).most_common(1) if name]
    others = Counter(name for case in cases for name in case.metrics if CATALOG[name].better)
    names = list(dict.fromkeys([*leading, *(name for name, _ in others.most_common())]))[:_OVERVIEW_METRICS]
    largest = {name: max(case.metrics[name].value for case in cases if name in case.metrics) for name in leading}

    def figure(name: str, metric: Metric | None) -> Figure:
        cell = metric_figure(metric)
        if metric and metric.statistic == "mean":
            cell.text = ["mean ", cell.text]
        if metric and largest.get(name):
            cell.share = metric.value / largest[name]
        return cell

    def row(case: CaseReport) -> list[Text]:
        device = case.device if with_devices and case.device != "unknown" else None
        name = named(joined([case.label, trouble(case)]), joined([device, _about_case(case)], " · "))
        return [name, *(figure(each, case.metrics.get(each)) for each in names)]

    return doc.Table(["Case", *map(Term, names)], map(row, cases), sortable=True, search="cases")


def _setup(case: CaseReport) -> Iterator[tuple[Text, Text]]:
    if runtime := case.runtime:
        runner = runtime.runner and f"{runtime.runner} runner"
        yield "Runtime", joined([joined([runtime.name, runtime.version]), runner, runtime.compiler], ", ")
        yield "Built for", ", ".join(runtime.features)
    yield "Method", case.method
    yield "Threads", str(case.threads or "")
    yield "Launches", str(case.launches or "")
    yield "Inputs", _about_inputs(case)
    yield "Settings", ", ".join(f"{name}={value}" for name, value in case.settings.items())
    for file in case.files[:_FILES_SHOWN]:
        about = f"{quantity(file.size, 'bytes')}, SHA-256 {file.sha256[:12]}"
        yield file.role.capitalize(), [code(file.path), " ", dim(about)]
