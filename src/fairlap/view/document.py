"""The pieces that a document is made of. A plain `str` is always text, and never markup of any writer.

Wherever text or blocks are wanted, None stands for nothing and a list for its items in order. Containers that turn out
empty are not drawn, so a feature doesn't have to check.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from fairlap.reports import Warning
from fairlap.view.charts import Axis, HeatMap, Icicle, Passage, Plot

Tone = Literal["good", "bad", "doubt", "plain"]
_TONES: dict[Tone, tuple[str, ...]] = {
    "good": ("better", "pass", "small"),
    "bad": ("worse", "fail", "failed", "refused", "error", "large", "retyped"),
    "doubt": ("unclear", "undecided", "moderate"),
}


def tone_of(result: str | None) -> Tone:
    """Returns the tone in which a verdict, a check's result or a status is shown."""
    return next((tone for tone, results in _TONES.items() if result in results), "plain")


@dataclass
class Styled:
    """Text in a style. A `name` is long and may break anywhere. `prose` has code between backticks."""

    style: Literal["strong", "dim", "code", "name", "prose", "line"]
    text: "Text"
    tip: str | None = None  # The page shows it under the pointer.


@dataclass
class Term:
    """A name from the catalog, shown by its title unless there is a `text`. The page gives its definition."""

    name: str
    text: str | None = None


@dataclass
class Badge:
    """A verdict or a result, in its tone. It is shown by its own word unless there is a `text`."""

    result: str | None
    text: str | None = None


@dataclass
class Key:
    """Text that names the marks of one style in a chart."""

    style: str
    text: "Text"


@dataclass
class Link:
    """Text that leads to the section or fold with this `anchor`."""

    anchor: str
    text: "Text"


@dataclass
class Private:
    """Text that quotes the user's data. Pages get passed around, so they leave it out."""

    text: "Text"


@dataclass
class Extra:
    """Text, blocks or a column's header that only the page has room for. A generator runs only if a page is drawn."""

    content: "Text | Blocks"


@dataclass
class Figure:
    """A number in a table. It is set to the right and sorts by `value`. With a `share`, the page adds a bar."""

    text: "Text"
    value: float | None = None
    share: float | None = None
    colour: str = "c0"


@dataclass
class Bars:
    """A histogram or a trend that is small enough for a line of text."""

    heights: Sequence[float]
    longest: int | None = None  # In text, neighbours are added up until there are at most this many bars.


@dataclass
class Whisker:
    """A value and its interval, drawn in a page's table over upright `rules`. The column's header is the `scale`."""

    scale: Axis
    value: float
    ends: tuple[float, float] | None
    tone: Tone
    rules: dict[float, str]


Text: TypeAlias = (
    "str | Styled | Term | Badge | Key | Link | Private | Extra | Figure | Bars | Whisker | Axis"
    " | Sequence[Text] | None"
)


@dataclass
class Paragraph:
    text: Text


@dataclass
class Verbatim:
    """Lines that must stay as they are, such as a log or commands to copy."""

    text: str


@dataclass
class Facts:
    """Names with their values. One whose value is empty is left out."""

    items: Iterable[tuple[Text, Text]]


class Tile(NamedTuple):
    name: Text
    value: Text
    remark: Text = None


@dataclass
class Tiles:
    """The main numbers. In text they are a table under `headers`."""

    items: Iterable[Tile]
    headers: tuple[Text, Text, Text] = (None, None, None)


@dataclass
class Table:
    """Empty columns are left out. Text shows the `first` rows and counts the rest, and the page folds the rest."""

    headers: Sequence[Text]
    rows: Iterable[Sequence[Text]]
    first: int | None = None
    sortable: bool = False
    search: str | None = None  # What a row is, in the plural, where the page should offer a filter.
    keys: Sequence[int] = ()  # One for each row, by which an icicle in the same `Linked` selects it.


@dataclass
class Notice:
    """Something that must not be missed. `subject` is the case that it is about, and a warning has a `code`."""

    tone: Tone
    title: Text
    text: Text
    subject: str | None = None
    code: str | None = None


@dataclass
class Chart:
    """A picture of facts that the document also gives in words or tables, so only the page draws it."""

    figure: Plot | HeatMap | Icicle | Passage
    legend: Sequence[Text] = ()
    caption: Text = None


@dataclass
class Card:
    title: Text
    blocks: "Blocks"


@dataclass
class Columns:
    """Cards that stand side by side where there is room."""

    blocks: "Blocks"
    style: Literal["even", "uneven", "many"] = "even"


@dataclass
class Linked:
    """An icicle and a table. Zooming the first narrows the second."""

    blocks: "Blocks"


@dataclass
class Fold:
    """Blocks that the page shows only when asked, unless it is `opened`. In text it is an ordinary section."""

    title: Text
    blocks: "Blocks"
    opened: bool = False
    anchor: str | None = None


@dataclass
class Section:
    title: str
    blocks: "Blocks"
    about: Text = None
    anchor: str | None = None


Block: TypeAlias = (
    Paragraph | Verbatim | Facts | Tiles | Table | Notice | Chart | Card | Columns | Linked | Fold | Section | Extra
)
Blocks: TypeAlias = "Block | Iterable[Blocks] | None"


@dataclass
class Document:
    """One result. Generators in it run once, so each writer takes a document of its own."""

    subject: str  # What it is about, such as a model's name.
    answer: str  # The answer to the command's question, in a sentence or two.
    about: Text = None
    tone: Tone = "plain"
    lead: Blocks = None  # What follows the answer at once.
    warnings: Sequence[Warning] = ()  # Each writer puts them where its readers will see them.
    sections: Blocks = None
    origin: Sequence[tuple[str, str]] = ()  # Where it came from, such as devices and records.


def strong(*parts: Text) -> Styled:
    """Returns the parts as text that stands out."""
    return Styled("strong", parts)


def dim(*parts: Text) -> Styled:
    """Returns the parts as text that matters less."""
    return Styled("dim", parts)


def code(*parts: Text) -> Styled:
    """Returns the parts as a path, a command or other text in a fixed width."""
    return Styled("code", parts)


def named(name: Text, detail: Text = None) -> Styled:
    """Returns a table's cell for a long name, with a `detail` that the page sets under it."""
    return Styled("name", [name, " ", dim(detail)] if detail else name)


def note(*parts: Text) -> Paragraph:
    """Returns a paragraph that matters less."""
    return Paragraph(dim(*parts))


def joined(parts: Iterable[Text], between: str = " ") -> Sequence[Text]:
    """Returns the parts that aren't empty, with `between` between them."""
    return [each for part in parts if part for each in (between, part)][1:]


def lines(text: str) -> list[Text]:
    """Returns a text whose line breaks are kept, such as a message with the end of a log."""
    first, *rest = text.split("\n")
    return [first, *(Styled("line", line) for line in rest)]
