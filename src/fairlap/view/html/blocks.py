"""Draws a document's text and blocks as HTML."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import cast

from markupsafe import Markup, escape

from fairlap.catalog.index import CATALOG
from fairlap.view import document as doc
from fairlap.view.charts import Axis
from fairlap.view.document import Blocks, Text
from fairlap.view.html import svg
from fairlap.view.html.markup import TEMPLATES, around, join, tag

_ELEMENTS = {"strong": "b", "dim": "small", "code": "code", "name": "span.name", "line": "div"}
_OPEN_ROWS = 30  # The page folds the rest of a table even where text shows every row.
_ROWS_FOR_SEARCH = 6


def inline(text: Text) -> Markup:
    """Returns the text's markup."""
    match text:
        case str():
            return escape(text)
        case None | doc.Private():
            return Markup()
        case doc.Styled("prose", str(words)):
            return prose(words)
        case doc.Styled(style, inner, tip):
            return around(_ELEMENTS[style], inline(inner), title=tip)
        case doc.Figure(inner, _, share, colour):
            if share is None:
                return inline(inner)
            return tag(f"span.meter.{colour}", inline(inner), style=f"--w:{100 * share:.1f}%")
        case doc.Term(name, shown):
            return tag("a.term", shown or CATALOG[name].title, href=f"#about-{name}")
        case doc.Badge(result, shown):
            return around(f"span.badge.{doc.tone_of(result)}", shown or result or "")
        case doc.Key(style, inner):
            return tag("span.key", tag(f"i.{style}"), inline(inner))
        case doc.Link(anchor, inner):
            return tag("a", inline(inner), href=f"#{anchor}")
        case doc.Extra(content):
            return inline(cast(Text, content))
        case doc.Bars(heights):
            return svg.spark(heights)
        case doc.Whisker():
            return svg.whisker(text)
        case Axis():
            return svg.ruler(text)
        case _:
            return join(map(inline, text))


def prose(text: str) -> Markup:
    """Returns the markup of the catalog's text, in which options and what stands between backticks are code."""
    pieces = re.split(r"(`[^`]+`|--[a-z][a-z-]*)", text)
    return join(tag("code", piece.strip("`")) if index % 2 else piece for index, piece in enumerate(pieces))


def flattened(blocks: Blocks) -> Iterator[doc.Block]:
    """Yields the blocks in order, with lists and `Extra` opened."""
    if isinstance(blocks, doc.Extra):
        yield from flattened(cast(Blocks, blocks.content))
    elif isinstance(blocks, doc.Block):
        yield blocks
    else:
        for block in blocks or ():
            yield from flattened(block)


def drawn(blocks: Blocks) -> Markup:
    """Returns the blocks' markup, which is empty if they hold nothing."""
    return join(map(_block, flattened(blocks)))


def _block(block: doc.Block) -> Markup:
    match block:
        case doc.Paragraph(text):
            return around("p.note", inline(text))
        case doc.Verbatim(lines):
            return tag("pre", lines)
        case doc.Facts(facts):
            pairs = ((name, inline(value)) for name, value in facts)
            return around(
                "dl.facts", join(tag("dt", inline(name)) + tag("dd", value) for name, value in pairs if value)
            )
        case doc.Tiles(tiles):
            return around("dl.tiles", join(map(_tile, tiles)))
        case doc.Table():
            return _table(block)
        case doc.Notice(tone, title, text, subject):
            return tag(
                f"div.callout.{tone}", tag("b", inline(title)), " ", inline(doc.joined([text, doc.dim(subject)]))
            )
        case doc.Chart(figure, legend, caption):
            return join([around("p.legend", inline(legend)), svg.draw(figure), around("p.note", inline(caption))])
        case doc.Card(title, inner):
            return (content := drawn(inner)) and tag("div.card", around("h3", inline(title)), content)
        case doc.Columns(inner, style):
            return around(f"div.columns.{style}", drawn(inner))
        case doc.Linked(inner):
            return around("div.linked", drawn(inner))
        case doc.Fold(title, inner, opened, anchor):
            summary, content = tag("summary", inline(title)), around("div", drawn(inner))
            return content and tag("details", summary, content, open="" if opened else None, id=anchor)
        case doc.Section(title, inner, about, anchor):  # The page itself draws those that aren't inside another block.
            return (content := drawn(inner)) and tag("h3.part", title, inline(doc.dim(about)), id=anchor) + content
        case doc.Extra():
            return drawn(block)


def _tile(tile: doc.Tile) -> Markup:
    return tag(
        "div", tag("dt", inline(tile.name)), tag("dd", tag("b", inline(tile.value)), inline(doc.dim(tile.remark)))
    )


def _table(table: doc.Table) -> Markup:
    rows = list(table.rows)
    texts = [list(map(inline, row)) for row in rows]
    kept = [index for index in range(len(table.headers)) if any(row[index] for row in texts)]
    first = table.first or _OPEN_ROWS
    # A phone would have these off its screen, so there they stand under the rows' names.
    verdicts = [index for index in kept[2:] if any(isinstance(row[index], doc.Badge) for row in rows)]

    def line(place: int, row: Sequence[Text], key: int | None) -> Markup:
        own = dict(enumerate(texts[place]))
        name = next((i for i in kept if isinstance(cell := row[i], doc.Styled) and cell.style == "name"), kept[0])
        own[name] += around("div.on-phone", join(own[index] for index in verdicts))
        cells = (_cell(row[index], own[index], table.sortable, index in verdicts) for index in kept)
        return tag("tr.late" if place >= first else "tr", *cells, data_key=key)

    def kind(index: int) -> str:
        return "verdict" if index in verdicts else "n" if any(isinstance(r[index], doc.Figure) for r in rows) else ""

    if not kept:
        return Markup()
    return Markup(
        TEMPLATES.get_template("table.html").render(
            headers=[(inline(table.headers[index]), kind(index)) for index in kept],
            rows=[line(place, row, key) for place, (row, key) in enumerate(zip_longest(rows, table.keys))],
            sortable=table.sortable and len(rows) > 1,
            search=table.search if len(rows) >= _ROWS_FOR_SEARCH else None,
            first=first,
        )
    )


def _cell(cell: Text, content: Markup, sortable: bool, verdict: bool) -> Markup:
    if verdict or not isinstance(cell, doc.Figure):
        return tag("td.verdict" if verdict else "td", content)
    value = cell.share if cell.value is None else cell.value
    return tag("td.n", content, data_v=f"{value:.12g}" if sortable and value is not None else None)
