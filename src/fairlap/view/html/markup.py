"""Builds HTML safely. A plain `str` is always text, and only `Markup` is HTML."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def tag(name: str, *parts: str | None, **attributes: object) -> Markup:
    """Returns an element. `name` may end in classes, as "p.note" does, and `data_key` stands for data-key."""
    name, _, classes = name.partition(".")
    named = {"class": classes.replace(".", " ").strip() or None, **attributes}
    written = "".join([f' {key.replace("_", "-")}="{escape(x)}"' for key, x in named.items() if x is not None])
    return Markup(f"<{name}{written}>{''.join([escape(part) for part in parts if part])}</{name}>")


def around(name: str, content: str, **attributes: object) -> Markup:
    """Returns an element around the content, or nothing if there is no content."""
    return tag(name, content, **attributes) if content else Markup()


def join(parts: Iterable[str | None]) -> Markup:
    """Returns the parts one after another."""
    return Markup().join(filter(None, parts))
