"""Draws a document as GitHub's Markdown, for a pull request or a job's summary."""

import re

from fairlap.view.document import Document, Verbatim, code, joined
from fairlap.view.escaping import plain
from fairlap.view.outline import Callout, Grid, Heading, Item, Phrase, Phrases, Sentence, outline, phrases, warnings

_MARKS = {"good": "✅ ", "bad": "❌ ", "doubt": "❔ "}
_CODE = ("code", "quoted")


def write_markdown(document: Document) -> str:
    """Returns the document as Markdown. Warnings and the origin come last, as in the terminal."""
    blocks = [
        *map(_item, warnings(document, leading=True)),
        f"## {_phrase(Phrase(document.answer, document.tone))}",
        _text(phrases(joined([code(document.subject), document.about]))),
        *map(_item, outline(document)),
        "\n".join(f"- {name}: {_code(value)}" for name, value in document.origin),
    ]
    return "\n\n".join(filter(None, blocks))


def _item(item: Item) -> str:
    match item:
        case Heading(text, depth):
            return f"{'#' * min(6, 3 + depth)} {_text(text)}"
        case Sentence(text):
            return _text(text)
        case Callout(tone, title, text):
            return f"> {'⚠️ ' if tone == 'doubt' else _MARKS.get(tone, '')}{_text(title)}: {_text(text)}"
        case Verbatim(lines):
            return f"{_fence(lines, 3)}text\n{plain(lines, lines=True)}\n{_fence(lines, 3)}"
        case Grid(headers, [[_, _], *_] as rows, [False, False]) if not any(headers):
            return "\n".join(f"- {': '.join(filter(None, map(_text, row)))}" for row in rows)
        case Grid(headers, rows, figures):
            table = [list(map(_cell, row)) for row in (headers, *rows)]
            table.insert(1, ["--:" if right else "---" for right in figures])
            return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def _text(text: Phrases) -> str:
    return "".join(map(_phrase, text))


def _cell(text: Phrases) -> str:
    """A bar ends a cell even inside code, so there it needs the backslash that other text has already."""
    return "".join(_phrase(each).replace("|", "\\|") if each.style in _CODE else _phrase(each) for each in text)


def _phrase(phrase: Phrase) -> str:
    if phrase.style == "line":
        return "<br>"
    if phrase.style in _CODE:
        return _code(phrase.text)
    if phrase.style == "strong" and phrase.text == phrase.text.strip():
        return f"**{_escape(phrase.text)}**"
    return _MARKS.get(phrase.style, "") + _escape(phrase.text)


def _escape(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]<>|~$&!#])", r"\\\1", plain(text))
    # An escaped @ or # still makes a mention on GitHub, and a word joiner after it doesn't.
    return re.sub(r"(@|#|:(?=//)|www(?=\.))", "\\1\u2060", text)


def _code(text: str) -> str:
    fence = _fence(text, 1)
    return f"{fence} {plain(text)} {fence}" if "`" in text else f"`{plain(text)}`"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
