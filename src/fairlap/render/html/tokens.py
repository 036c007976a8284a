"""The token timeline, and the text that was written."""

import math
from collections.abc import Sequence

from fairlap.catalog.units import count_of, quantity
from fairlap.generation.report import GenerationReport, Token
from fairlap.render.generation import about_generation
from fairlap.render.html.markup import (
    Part,
    Section,
    card,
    colour,
    columns,
    facts,
    join,
    legend,
    note,
    swatch,
    tag,
    term,
)
from fairlap.render.html.plot import Axis, Plot, axis
from fairlap.reports import CaseReport

_MARKS = 512  # Tokens with a mark and a tip of their own.
_POINTS = 2000
_Drawn = dict[str, tuple[str, GenerationReport]]  # A label and its generation, by colour.


def tokens_section(sides: Sequence[CaseReport]) -> Section | None:
    drawn = {colour(i): (c.label, c.generation) for i, c in enumerate(sides) if c.generation and c.generation.tokens}
    if not drawn:
        return None
    keys = [swatch(style, label) for style, (label, _) in drawn.items()] if len(sides) > 1 else []
    remarks: list[tuple[Part, Part]] = [(term("context_slowdown"), dict(about_generation(sides[-1])).get("Context"))]
    if parting := sides[-1].generation and sides[-1].generation.parting:
        parts = f"The texts part at token {parting.token:,}." if parting.token else "Both sides wrote the same text."
        remarks.append((term("parting"), parts))
    texts = (
        card(swatch(style, label) if keys else "Text", _text(each, style)) for style, (label, each) in drawn.items()
    )
    decoded = swatch(colour(0), term("decoded_tokens"))
    cards = [
        card("Timeline", legend(swatch("grey", term("time_to_first_token")), *keys or [decoded]), _strip(drawn)),
        card(join([term("token_latency"), " as the context fills"]), _by_context(drawn, keys), facts(remarks)),
        columns(*texts),
    ]
    generations = min(each.generations for _, each in drawn.values())
    return Section("Tokens", cards, f"medians of {count_of(generations, 'generation')}")


def _tip(place: int, token: Token) -> str:
    return f'Token {place + 1:,}: "{token.text}"'.replace("\n", "\\n") + (
        f"\n{quantity(token.latency, 'ns')}, at {quantity(token.time, 'ns')}"
    )


def _strip(drawn: _Drawn) -> Part:
    times = [0, *(generation.tokens[-1].time for _, generation in drawn.values())]
    across = axis(times, "ns", "Since the prompt was handed over", pad=0)
    plot = Plot("When each token came", across, Axis(0, len(drawn)), height=36 * len(drawn))
    for row, (style, (_, generation)) in enumerate(reversed(drawn.items())):
        tokens, up = generation.tokens, (row + 0.12, row + 1)
        for place, token in enumerate(tokens[:_MARKS]):
            plot.box(
                (token.time - token.latency, token.time), up, f"bin.{style if place else 'grey'}", _tip(place, token)
            )
        if len(tokens) > _MARKS:
            rest = count_of(len(tokens) - _MARKS, "more token")
            plot.box((tokens[_MARKS - 1].time, tokens[-1].time), up, f"sheer.{style}", rest)
    return plot.draw()


def _by_context(drawn: _Drawn, keys: Sequence[Part]) -> Part:
    decoded = {style: generation.tokens[1:] for style, (_, generation) in drawn.items()}
    if not (tokens := [token for own in decoded.values() for token in own]):
        return None
    across = axis((token.context for token in tokens), "count", "Tokens in the context", pad=0.01)
    plot = Plot("Token latency by context", across, axis([0, *(token.latency for token in tokens)], "ns"), height=160)
    for style, own in decoded.items():
        points = [(token.context, token.latency) for token in own[:: math.ceil(len(own) / _POINTS) or 1]]
        plot.line(points, style)
        plot.dots(points[:_MARKS] if len(own) <= _MARKS else [], style)
    return join([legend(*keys) if keys else None, plot.draw()])


def _text(generation: GenerationReport, style: str) -> Part:
    tokens = generation.tokens
    marked = (tag("span", token.text, title=_tip(i, token)) for i, token in enumerate(tokens[:_MARKS]) if token.text)
    rest = note(f"And {count_of(len(tokens) - _MARKS, 'more token')}: see --json.") if len(tokens) > _MARKS else None
    return join([tag(f"p.text.{style}", *marked), rest])
