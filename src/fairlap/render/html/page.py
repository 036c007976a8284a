"""From any report to the text of its page."""

import base64
import hashlib
import re
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup, escape

from fairlap.catalog.index import CATALOG
from fairlap.datasets.report import DataReport
from fairlap.record.files import without_home
from fairlap.render.html.data import data_page
from fairlap.render.html.history import history_page
from fairlap.render.html.markup import TEMPLATES, Page, prose
from fairlap.render.html.model import inspection_page
from fairlap.render.html.report import report_page
from fairlap.render.text import plain
from fairlap.reports import Inspection, Report
from fairlap.trends.analysis import HistoryReport

AnyReport = Report | Inspection | DataReport | HistoryReport
_ASSETS = ("page.css", "page.js")


def render_page(report: AnyReport) -> str:
    """A whole HTML document that needs no other file. It also works as an iframe's `srcdoc`."""
    page = _page_of(report)
    content = TEMPLATES.get_template("content.html").render(page=page, sections=list(filter(None, page.sections)))
    used = set(re.findall(r'href="#about-([\w-]+)"', content))
    style, script = (files(__package__).joinpath("templates", name).read_text("utf-8") for name in _ASSETS)
    text = TEMPLATES.get_template("page.html").render(
        subject=page.subject,
        content=Markup(content),
        entries=sorted((CATALOG[name] for name in used), key=lambda entry: entry.title),
        prose=prose,
        style=Markup(style),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("fairlap"),
    )
    # Once for the whole page, so that no section can forget either.
    return without_home(plain(text, lines=True), str(escape(Path.home())))


def _page_of(report: AnyReport) -> Page:
    match report:
        case Report():
            return report_page(report)
        case Inspection():
            return inspection_page(report)
        case DataReport():
            return data_page(report)
        case HistoryReport():
            return history_page(report)
