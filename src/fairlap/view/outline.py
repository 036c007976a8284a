"""A document as a flat list of what fits in text. The terminal and Markdown both draw it, so they can't differ."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairlap.catalog.index import CATALOG
from fairlap.view import document as doc
from fairlap.view.charts import Axis
from fairlap.view.document import Blocks, Document, Text
from fairlap.view.words import notices

_ALIKE_WARNINGS = 3


class Phrase(NamedTuple):
    """Text in one style: none, a tone, "strong", "dim", "code", "quoted" (code within prose), "bars" or "line"."""

    text: str
    style: str = ""


Phrases = list[Phrase]


class Heading(NamedTuple):
    text: Phrases
    depth: int


class Sentence(NamedTuple):
    text: Phrases


class Grid(NamedTuple):
    headers: list[Phrases]
    rows: list[list[Phrases]]
    figures: list[bool]  # For each column, whether it is set to the right.


class Callout(NamedTuple):
    tone: doc.Tone
    title: Phrases
    text: Phrases


Item = Heading | Sentence | Grid | Callout | doc.Verbatim


def outline(document: Document) -> Iterator[Item]:
    """Yields all that follows the answer. Warnings come last, where the reader of a terminal is looking."""
    yield from items([document.lead, document.sections])
    yield from warnings(document)


def warnings(document: Document, leading: bool = False) -> Iterator[Item]:
    """Yields the first few warnings of each kind and a count of the rest, since a suite can have hundreds."""
    by_code: dict[str | None, list[doc.Notice]] = {}
    for notice in notices(document.warnings, leading):
        by_code.setdefault(notice.code, []).append(notice)
    for alike in by_code.values():
        yield from items(alike[:_ALIKE_WARNINGS])
        yield from _rest(len(alike) - _ALIKE_WARNINGS)


def items(blocks: Blocks, depth: int = 0) -> Iterator[Item]:
    """Yields the blocks as items of text. A heading with nothing under it is left out."""
    match blocks:
        case None | doc.Extra() | doc.Chart():
            return
        case doc.Paragraph(text):
            yield from [Sentence(found)] if (found := phrases(text)) else []
        case doc.Verbatim():
            yield blocks
        case doc.Facts(facts):
            yield from _grid([None, None], [fact for fact in facts if phrases(fact[1])])
        case doc.Tiles(tiles, headers):
            yield from _grid(headers, [(tile.name, doc.Figure(tile.value), tile.remark) for tile in tiles])
        case doc.Table(headers, rows, first):
            listed = list(rows)
            yield from _grid(headers, listed[:first])
            yield from _rest(len(listed) - len(listed[:first]))
        case doc.Notice(tone, title, text, subject, code):
            heading = doc.joined([f"Warning ({code})" if code else title, subject and doc.code(subject)])
            yield Callout(tone, phrases(heading), phrases(text))
        case doc.Columns(inner) | doc.Linked(inner):
            yield from items(inner, depth)
        case doc.Section(title, inner, about):
            yield from _titled([title, "  ", doc.dim(about)], inner, depth)
        case doc.Card(title, inner) | doc.Fold(title, inner):
            yield from _titled(title, inner, depth)
        case _:
            for block in blocks:
                yield from items(block, depth)


def phrases(text: Text) -> Phrases:
    """Returns the text with one style for each piece, and without the spaces that parts left out have left behind."""
    found = [phrase for phrase in _phrases(text, "") if phrase.text]
    while found and found[-1].text.isspace() and found[-1].style != "bars":
        found.pop()
    return found


def _phrases(text: Text, style: str) -> Iterator[Phrase]:
    match text:
        case str():
            yield Phrase(text, style)
        case None | doc.Extra() | doc.Whisker() | Axis():
            return
        case doc.Styled("prose", str(words)):
            yield from (Phrase(piece, "quoted" if place % 2 else style) for place, piece in enumerate(words.split("`")))
        case doc.Styled(own, inner):
            yield from [Phrase("\n", "line")] if own == "line" else []
            yield from _phrases(inner, own if own in ("strong", "dim", "code") else style)
        case doc.Term(name, shown):
            yield Phrase(shown or CATALOG[name].title, style)
        case doc.Badge(result, shown):
            yield Phrase(shown or result or "", doc.tone_of(result))
        case doc.Bars(heights, longest):
            step = math.ceil(len(heights) / longest) if longest and heights else 1
            yield Phrase(sparkline([sum(heights[at : at + step]) for at in range(0, len(heights), step)]), "bars")
        case doc.Key() | doc.Link() | doc.Private() | doc.Figure():
            yield from _phrases(text.text, style)
        case _:
            for part in text:
                yield from _phrases(part, style)


def sparkline(heights: Sequence[float]) -> str:
    """Returns a character for each height. Only a height of zero is blank."""
    most = max(heights, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * height / most)] for height in heights)


def _rest(count: int) -> Iterator[Sentence]:
    if count > 0:
        yield Sentence([Phrase(f"And {count:,} more, which --html and --json list.", "dim")])


def _titled(title: Text, blocks: Blocks, depth: int) -> Iterator[Item]:
    heading = phrases(title)
    if inner := list(items(blocks, depth + bool(heading))):
        yield from [Heading(heading, depth)] if heading else []
        yield from inner


def _grid(headers: Sequence[Text], rows: Iterable[Sequence[Text]]) -> Iterator[Grid]:
    columns = [
        (phrases(header), list(map(phrases, cells)), any(isinstance(cell, doc.Figure) for cell in cells))
        for header, *cells in zip(headers, *rows, strict=True)
        if not isinstance(header, doc.Extra)
    ]
    if kept := [column for column in columns if any(column[1])]:
        titles, texts, figures = zip(*kept, strict=True)
        yield Grid(list(titles), list(map(list, zip(*texts, strict=True))), list(figures))
