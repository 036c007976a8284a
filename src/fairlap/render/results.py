"""What the verbs return: a report, with the ways to look at it."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
from msgspec.structs import asdict
from rich.console import RenderableType

from fairlap.datasets.report import DataReport
from fairlap.errors import InputError, require_extra
from fairlap.inspecting.report import DevicesReport, Inspection
from fairlap.render import data, devices, history, model, terminal
from fairlap.render.markdown import fenced, render_markdown
from fairlap.render.rows import tables
from fairlap.render.text import drawn
from fairlap.reports import Report
from fairlap.spec.values import StrPath
from fairlap.trends.analysis import HistoryReport
from fairlap.view.result import Shown

if TYPE_CHECKING:
    import pandas


class Readable(Shown):
    __slots__ = ()
    _render: ClassVar[Callable[[Any], RenderableType]]

    @classmethod
    def of(cls, report: msgspec.Struct) -> Self:
        return cls(**asdict(report))

    def __str__(self) -> str:
        """As the command prints it."""
        return drawn(type(self)._render(self))

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode()

    def to_markdown(self) -> str:
        return fenced(drawn(type(self)._render(self), portable=True))

    def to_dataframe(self, table: str | None = None) -> "pandas.DataFrame":
        """One of the report's tables. By default, the one that answers the verb's question."""
        require_extra("pandas", "to_dataframe", "pandas")
        import pandas

        found = tables(self)
        if table is not None and table not in found:
            raise InputError(f"This report has no table {table!r}. It has: {', '.join(found)}.")
        return pandas.DataFrame(found[table] if table else next(filter(None, found.values()), []))


class Viewable(Readable):
    """It also has a page."""

    __slots__ = ()

    def to_html(self, path: StrPath | None = None) -> str:
        """One offline page. With a path, it is written there too."""
        from fairlap.render.html.files import PAGE
        from fairlap.render.html.page import render_page

        page = render_page(self)  # type: ignore[arg-type]
        if path is not None:
            PAGE.write(Path(path), page.encode())
        return page

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """For notebooks. The frame keeps the page's styles and script apart from the notebook's."""
        frame = '<iframe title="fairlap report" sandbox="allow-scripts" style="width:100%;height:720px;border:0"'
        return {"text/html": f'{frame} srcdoc="{html.escape(self.to_html())}"></iframe>', "text/plain": str(self)}


class Result(Viewable, Report):
    _render = terminal.render_report

    @property
    def exit_code(self) -> int:
        missing = any(each.code == "file-not-written" for each in self.warnings)
        return InputError.exit_code if missing else super().exit_code

    def to_markdown(self) -> str:
        return render_markdown(self)


class DataResult(Viewable, DataReport):
    _render = data.render_data


class HistoryResult(Viewable, HistoryReport):
    _render = history.render_history


class InspectionResult(Viewable, Inspection):
    _render = model.render_inspection


class DevicesResult(Readable, DevicesReport):
    _render = devices.render_devices
