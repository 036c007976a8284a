"""Draws a document for the terminal."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fairlap.view.document import Document, Verbatim, dim, strong
from fairlap.view.escaping import plain
from fairlap.view.outline import Callout, Grid, Heading, Item, Phrase, Phrases, Sentence, outline, phrases, warnings

_STYLES = {"strong": "bold", "dim": "dim", "good": "green", "bad": "red", "doubt": "yellow", "bars": "cyan"}


def console(**options: Any) -> Console:
    """Returns a console that never reads text as markup."""
    return Console(markup=False, emoji=False, highlight=False, force_jupyter=False, **options)


def write_terminal(document: Document) -> str:
    """Returns the document as stdout would show it: in its width, and with colour only on a terminal."""
    terminal = console()
    with terminal.capture() as captured:
        for part in _parts(document):
            terminal.print(part, crop=False, soft_wrap=isinstance(part, Text) and bool(part.no_wrap))
    return "\n".join(line.rstrip(" ") for line in captured.get().splitlines())


def _parts(document: Document) -> Iterator[RenderableType]:
    yield _text(phrases([strong(document.subject), "  ", dim(document.about)]))
    answer = Sentence([Phrase(document.answer, "strong" if document.tone == "plain" else document.tone)])
    previous: Item | None = None
    for item in [*warnings(document, leading=True), answer, *outline(document)]:
        if not isinstance(previous, Heading) and not (isinstance(previous, Grid) and isinstance(item, Sentence)):
            yield ""
        yield from _item(item)
        previous = item
    if document.origin:
        yield ""
    for name, value in document.origin:
        yield _unbroken(plain(f"{name}: {value}"), "dim")


def _item(item: Item) -> Iterator[RenderableType]:
    match item:
        case Heading(text):
            yield _text(text, "bold")
        case Sentence(text):
            yield _indented(_text(text))
        case Callout(tone, title, text):
            yield _text(title, _STYLES.get(tone, ""))
            yield _indented(_text(text))
        case Verbatim(lines):
            yield from (_unbroken(f"  {line}") for line in plain(lines, lines=True).split("\n"))
        case Grid(headers, rows, figures):
            table = Table(box=None, pad_edge=False, show_header=any(headers), header_style="dim")
            widths = [max(_text(cell).cell_len for cell in column) + 2 for column in zip(headers, *rows, strict=True)]
            crowded = sum(widths) > console().width
            for header, right, *cells in zip(headers, figures, *rows, strict=True):
                name = _text(header)
                if right and crowded:  # A figure's header gives way before a name is broken.
                    room = max([1, *(_text(cell).cell_len for cell in cells)])
                    name.plain = fill(name.plain, room, break_long_words=False, break_on_hyphens=False)
                table.add_column(name, justify="right" if right else "left", overflow="fold", no_wrap=right)
            for row in rows:
                table.add_row(*map(_text, row))
            yield _indented(table)


def _text(text: Phrases, usual: str = "") -> Text:
    written = ((f"`{part}`" if style == "quoted" else part, style) for part, style in text)
    return Text.assemble(*((plain(part, style == "line"), _STYLES.get(style, usual)) for part, style in written))


def _unbroken(line: str, style: str = "") -> Text:
    """A path or a command that was wrapped could not be copied."""
    return Text(line, style, no_wrap=True)


def _indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, 2), expand=False)
