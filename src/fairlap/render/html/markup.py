"""The pieces that every section is made of. A plain `str` is always text; only `Markup` is HTML."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fairlap.catalog.index import CATALOG

Part = str | None
TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TONES = {
    "good": ("better", "pass", "small"),
    "bad": ("worse", "fail", "failed", "refused", "large", "retyped"),
    "doubt": ("unclear", "undecided", "moderate"),
}
_COLOURS = 6


@dataclass
class Section:
    title: str
    parts: Sequence[Part]
    about: Part = None


@dataclass
class Page:
    subject: str  # What the page is about, such as a model's name.
    answer: str
    about: Part = None
    lead: Sequence[Part] = ()  # What follows the answer at once.
    sections: Sequence[Section | None] = field(default_factory=list)


@dataclass
class Figure:
    """A number in a table. It is set to the right, and sorts by its value."""

    text: Part
    value: float | None = None


Cells = list[Part | Figure]


@dataclass
class Row:
    cells: Sequence[Part | Figure]
    key: int | None = None  # By which a chart can select the row.


def tag(name: str, *parts: Part, **attributes: object) -> Markup:
    """`name` may end in classes, as "p.note" does. `data_key` stands for data-key."""
    name, _, classes = name.partition(".")
    named = {"class": classes.replace(".", " ").strip() or None, **attributes}
    written = "".join([f' {key.replace("_", "-")}="{escape(x)}"' for key, x in named.items() if x is not None])
    return Markup(f"<{name}{written}>{''.join([escape(part) for part in parts if part])}</{name}>")


def join(parts: Iterable[Part], between: str = "") -> Markup:
    return Markup(between).join(filter(None, parts))


def term(name: str, text: str | None = None) -> Markup:
    """A name from the catalog. The page ends with the definition of each one that it uses."""
    return tag("a.term", text or CATALOG[name].title, href=f"#about-{name}")


def prose(text: str) -> Markup:
    """The catalog's text, in which options and what stands between backticks are code."""
    pieces = re.split(r"(`[^`]+`|--[a-z][a-z-]*)", text)
    return join(tag("code", piece.strip("`")) if index % 2 else piece for index, piece in enumerate(pieces))


def advised(code: str, message: str) -> Markup:
    """A warning's message. Backticks mean code only in the catalog's advice at its end."""
    symptom = message.removesuffix(CATALOG[code].advice)
    return join([symptom, prose(message[len(symptom) :])])


def colour(index: int) -> str:
    return f"c{index % _COLOURS}"


def tone(result: str | None) -> str:
    return next((name for name, results in _TONES.items() if result in results), "plain")


def badge(result: str | None, text: str | None = None) -> Markup:
    return tag(f"span.badge.{tone(result)}", text or result)


def dim(*parts: Part) -> Part:
    return tag("small", *parts) if any(parts) else None


def note(*parts: Part) -> Part:
    return tag("p.note", *parts) if any(parts) else None


def card(title: Part, *parts: Part) -> Part:
    return tag("div.card", title and tag("h3", title), *parts) if any(parts) else None


def columns(*cards: Part, style: str = "") -> Part:
    """Side by side where there is room."""
    return tag(f"div.columns.{style}", *cards) if any(cards) else None


def folded(summary: Part, *parts: Part, opened: bool = False) -> Markup:
    return tag("details", tag("summary", summary), tag("div", *parts), open="" if opened else None)


def nested(sections: Iterable[Section | None]) -> Markup:
    """Sections within a fold, which the page's menu leaves out."""
    return join(join([tag("h3.part", each.title, dim(each.about)), *each.parts]) for each in sections if each)


def tiles(items: Iterable[tuple[Part, Part, Part]]) -> Part:
    """Each has a name, a value and a remark."""
    shown = [tag("div", tag("dt", name), tag("dd", tag("b", value), dim(remark))) for name, value, remark in items]
    return tag("dl.tiles", *shown) if shown else None


def facts(items: Iterable[tuple[Part, Part]]) -> Part:
    shown = [join([tag("dt", name), tag("dd", value)]) for name, value in items if value]
    return tag("dl.facts", *shown) if shown else None


def swatch(style: str, text: Part) -> Markup:
    return tag("span.key", tag(f"i.{style}"), text)


def legend(*keys: Part) -> Markup:
    return tag("p.legend", *keys)


def meter(share: float, text: str, style: str = "c0") -> Figure:
    """A number with a bar of its size, from 0 to 1."""
    return Figure(tag(f"span.meter.{style}", text, style=f"--w:{100 * share:.1f}%"), share)


def table(
    headers: Sequence[Part],
    rows: Iterable[Sequence[Part | Figure] | Row],
    *,
    sortable: bool = False,
    search: str | None = None,
    first: int = 12,
) -> Part:
    """Shows the `first` rows until asked for all. Empty columns are left out. `search` names what a row is."""
    listed = [row if isinstance(row, Row) else Row(row) for row in rows]
    if not listed:
        return None
    kept = [index for index in range(len(headers)) if any(_text(row.cells[index]) for row in listed)]
    return Markup(
        TEMPLATES.get_template("table.html").render(
            headers=[(headers[i], any(isinstance(row.cells[i], Figure) for row in listed)) for i in kept],
            rows=[
                tag(f"tr.{'late' * (place >= first)}", *(_cell(row.cells[i], sortable) for i in kept), data_key=row.key)
                for place, row in enumerate(listed)
            ],
            sortable=sortable and len(listed) > 1,
            search=search if len(listed) > 5 else None,
            first=first,
        )
    )


def _text(cell: Part | Figure) -> Part:
    return cell.text if isinstance(cell, Figure) else cell


def _cell(cell: Part | Figure, sortable: bool) -> Markup:
    if isinstance(cell, Figure):
        return tag("td.n", cell.text, data_v=f"{cell.value:.9g}" if sortable and cell.value is not None else None)
    return tag("td", cell)
