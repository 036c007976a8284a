"""Generated text in a document: what was written, when each token came, and how the context slows it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fairlap.catalog.entry import SPEED
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import change, count_of, quantity
from fairlap.generation.report import Divergence, GenerationReport, Slowdown, Token
from fairlap.reports import CaseReport, Report
from fairlap.scenario import Topic
from fairlap.verdicts.sweep_chart import sweep_chart
from fairlap.view.charts import Axis, Passage, Plot, axis, colour
from fairlap.view.document import Blocks, Card, Chart, Columns, Extra, Key, Section, Table, Term, Text
from fairlap.view.words import metric_figure

_MARKS = 512  # So many tokens have a mark and a tip of their own.
_POINTS = 2000
_BASE_MEMORY = {"java": "Android's Java runtime and the library", "swift": "the app itself"}
_SWEPT = {"prompt_tokens": ("prompt", "prompt token"), "depth": ("depth", "earlier token")}
_Drawn = dict[str, tuple[str, GenerationReport]]  # A label and its generation, by colour.


def facts(case: CaseReport) -> Iterator[tuple[Text, Text]]:
    """Yields how the context slowed the model, how much memory is the runner's, and the text."""
    if not case.generation:
        return
    if slowdown := case.generation.context_slowdown:
        yield Term("context_slowdown", "Context"), _about_slowdown(slowdown)
    own, peak = (quantity(case.metrics[name].value, "bytes") for name in ("base_memory", "peak_memory"))
    idle = _BASE_MEMORY.get((case.runtime and case.runtime.runner) or "", "the worker's own Python and libraries")
    yield Term("base_memory", "Memory"), f"{own} of the {peak} peak is {idle}"
    if case.generation.parting:
        yield from _about_divergence(case.generation.parting, case.generation.text)
    else:
        yield "Text", _start(case.generation.text, 400)


def tokens_section(topic: Topic) -> Extra:
    """Returns the page's charts of the tokens."""
    return Extra(_tokens_section(topic.sides))


def prompts_section(report: Report) -> Section | None:
    """Returns the speeds by the length of the prompt and by the depth, where the cases differ in those."""
    cases = [case for case in report.cases if case.generation]
    swept = [setting for setting in _SWEPT if len({case.settings.get(setting) for case in cases}) > 1]
    if not swept:
        return None
    held = dict.fromkeys(name for case in cases for name in case.metrics)
    speeds = [name for name in held if CATALOG[name].gated and CATALOG[name].words == SPEED]
    rows: Iterator[list[Text]] = (
        [case.label, *(metric_figure(case.metrics.get(name)) for name in speeds)] for case in cases
    )
    charts = (
        Card([Term(name), f" by {_SWEPT[each][0]}"], sweep_chart(name, _SWEPT[each][1], _lines(cases, each)))
        for each in swept
        for name in speeds
    )
    return Section(
        "As the context fills", [Columns(charts, "many"), Card(None, Table([None, *map(Term, speeds)], rows))]
    )


def _about_slowdown(slowdown: Slowdown) -> str:
    early, late = (
        f"{quantity(each.token_latency, 'ns')}{unit} at {each.first_context:,}–{each.last_context:,}"
        for each, unit in ((slowdown.early, " a token"), (slowdown.late, ""))
    )
    return f"{early} tokens, {late}: {change(slowdown.ratio)} ({change(slowdown.low)} to {change(slowdown.high)})"


def _about_divergence(found: Divergence, text: str) -> Iterator[tuple[Text, Text]]:
    if found.token is None:
        yield Term("parting", "Text"), f"the same on both sides: {_start(text, 200)}"
        return
    shared = found.shared if len(found.shared) <= 60 else f"…{found.shared[-60:]}"
    yield Term("parting", "Text"), f"parts at token {found.token:,}" + (f', after "{shared}"' if shared else "")
    for side, rest in (("base", found.base), ("new", found.new)):
        yield f"  {side}", _start(rest, 60) if rest else "ends there"


def _start(text: str, most: int) -> str:
    return f'"{text[:most]}{"…" if len(text) > most else ""}"'


def _lines(cases: Sequence[CaseReport], swept: str) -> dict[str, dict[int, CaseReport]]:
    """A line holds the cases that differ only in that setting. A second case at one length starts another line."""
    lines: defaultdict[tuple[object, ...], list[dict[int, CaseReport]]] = defaultdict(list)
    for case in cases:
        lengths = {"prompt_tokens": case.metrics["prompt_tokens"].value, "depth": case.settings.get("depth", 0)}
        length = int(lengths.pop(swept))
        models = [file.sha256 for file in case.files if file.role == "model"]
        alike = lines[case.device, case.threads, repr(case.runtime), *lengths.values(), *models]
        if all(length in line for line in alike):
            alike.append({})
        next(line for line in alike if length not in line)[length] = case
    return {line[min(line)].label: line for alike in lines.values() for line in alike}


def _tokens_section(sides: Sequence[CaseReport]) -> Iterator[Section]:
    drawn = {colour(i): (c.label, c.generation) for i, c in enumerate(sides) if c.generation and c.generation.tokens}
    if not drawn:
        return
    keys = [Key(style, label) for style, (label, _) in drawn.items()] if len(sides) > 1 else []
    legend = [Key("grey", Term("time_to_first_token")), *(keys or [Key(colour(0), Term("decoded_tokens"))])]
    cards: list[Blocks] = [
        Card("Timeline", Chart(_timeline(drawn), legend)),
        Card([Term("token_latency"), " as the context fills"], _by_context(drawn, keys)),
        Columns(
            Card(Key(style, label) if keys else "Text", _text(each, style)) for style, (label, each) in drawn.items()
        ),
    ]
    generations = min(each.generations for _, each in drawn.values())
    yield Section("Tokens", cards, f"medians of {count_of(generations, 'generation')}")


def _tip(place: int, token: Token) -> str:
    heading = f'Token {place + 1:,}: "{token.text}"'.replace("\n", "\\n")
    return f"{heading}\n{quantity(token.latency, 'ns')}, at {quantity(token.time, 'ns')}"


def _timeline(drawn: _Drawn) -> Plot:
    times = [0, *(generation.tokens[-1].time for _, generation in drawn.values())]
    across = axis(times, "ns", "Since the prompt was handed over", pad=0)
    plot = Plot("When each token came", across, Axis(0, len(drawn)), height=36 * len(drawn))
    for row, (style, (_, generation)) in enumerate(reversed(drawn.items())):
        tokens, up = generation.tokens, (row + 0.12, row + 1)
        for place, token in enumerate(tokens[:_MARKS]):
            own = f"bin.{style if place else 'grey'}"
            plot.box((token.time - token.latency, token.time), up, own, _tip(place, token))
        if len(tokens) > _MARKS:
            rest = count_of(len(tokens) - _MARKS, "more token")
            plot.box((tokens[_MARKS - 1].time, tokens[-1].time), up, f"sheer.{style}", rest)
    return plot


def _by_context(drawn: _Drawn, keys: Sequence[Key]) -> Chart | None:
    decoded = {style: generation.tokens[1:] for style, (_, generation) in drawn.items()}
    if not (tokens := [token for own in decoded.values() for token in own]):
        return None
    across = axis((token.context for token in tokens), "count", "Tokens in the context", pad=0.01)
    plot = Plot("Token latency by context", across, axis([0, *(token.latency for token in tokens)], "ns"), height=160)
    for style, own in decoded.items():
        points = [(token.context, token.latency) for token in own[:: math.ceil(len(own) / _POINTS) or 1]]
        plot.line(points, style)
        plot.dots(points if len(own) <= _MARKS else [], style)
    return Chart(plot, keys)


def _text(generation: GenerationReport, style: str) -> Chart:
    tokens = generation.tokens
    pieces = [(token.text, _tip(place, token)) for place, token in enumerate(tokens[:_MARKS]) if token.text]
    rest = f"And {count_of(len(tokens) - _MARKS, 'more token')}: see --json." if len(tokens) > _MARKS else None
    return Chart(Passage(pieces, style), caption=rest)
