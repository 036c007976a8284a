"""Draws a document as a whole page."""

import base64
import hashlib
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup, escape

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.record.files import without_home
from fairlap.version import VERSION
from fairlap.view.document import Blocks, Card, Document, Facts, Fold, Notice, Section, code, dim, strong
from fairlap.view.escaping import plain
from fairlap.view.html.blocks import drawn, flattened, inline, prose
from fairlap.view.html.markup import TEMPLATES
from fairlap.view.words import notices

_OPEN_WARNINGS = 3


def write_page(document: Document) -> str:
    """Returns an HTML document that needs no other file. It also works as an iframe's `srcdoc`."""
    sections = [block for block in flattened(document.sections) if isinstance(block, Section)]
    content = TEMPLATES.get_template("content.html").render(
        document=document,
        inline=inline,
        caveats=drawn(_warnings(notices(document.warnings, leading=True))),
        lead=drawn([document.lead, _warnings(notices(document.warnings))]),
        sections=[(section, content) for section in sections if (content := drawn(section.blocks))],
        origin=drawn(Card(None, Facts((name, code(value)) for name, value in document.origin))),
    )
    used = set(re.findall(r'href="#about-([\w-]+)"', content))
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    text = TEMPLATES.get_template("page.html").render(
        subject=document.subject,
        content=Markup(content),
        entries=sorted((CATALOG[name] for name in used), key=lambda entry: entry.title),
        prose=prose,
        style=Markup(style),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=VERSION,
    )
    # This is done once for the whole page, so that no section can forget it.
    return without_home(plain(text, lines=True), str(escape(Path.home())))


def _warnings(found: Sequence[Notice]) -> Blocks:
    if len(found) <= _OPEN_WARNINGS:
        return found
    kinds = ", ".join(dict.fromkeys(CATALOG[notice.code].title for notice in found if notice.code))
    return Fold([strong(count_of(len(found), "warning")), dim(kinds)], found)
