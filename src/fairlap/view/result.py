"""What every command's result can do."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec.structs import asdict

from fairlap.errors import InputError, require_extra
from fairlap.record.destinations import FileKind, not_written, starting_with
from fairlap.reports import Warning, warning
from fairlap.spec.values import StrPath
from fairlap.view.document import Document
from fairlap.view.markdown import write_markdown
from fairlap.view.terminal import write_terminal

if TYPE_CHECKING:
    import pandas

PAGE = FileKind(
    "--html", "a page that fairlap wrote", starting_with('<!doctype html>\n<html lang="en" data-generator="fairlap">')
)
Rows = list[dict[str, Any]]


class Shown:
    """A feature's result class derives from this and from its report, and supplies `document` and `tables`."""

    __slots__ = ()

    @classmethod
    def of(cls, report: msgspec.Struct) -> Self:
        """Returns the report as a result."""
        return cls(**asdict(report))

    def document(self) -> Document:
        """Returns the result laid out for the terminal, Markdown and the page alike."""
        raise NotImplementedError

    def tables(self) -> dict[str, Rows]:
        """Returns flat tables by name, with the one that answers the command's question first."""
        raise NotImplementedError

    def __str__(self) -> str:
        """Returns the result as the command prints it."""
        return write_terminal(self.document())

    def to_json(self) -> str:
        """Returns what `--json` prints."""
        return msgspec.json.format(msgspec.json.encode(self)).decode()

    def to_markdown(self) -> str:
        """Returns what `--markdown` prints."""
        return write_markdown(self.document())

    def to_html(self, path: StrPath | None = None) -> str:
        """Returns one offline page. With a path, it is written there too."""
        from fairlap.view.html.page import write_page  # Its template engine would slow down every other form.

        page = write_page(self.document())
        if path is not None:
            PAGE.write(Path(path), page.encode())
        return page

    def to_dataframe(self, table: str | None = None) -> "pandas.DataFrame":
        """Returns one of the tables as a pandas frame: by default, the first that has rows."""
        require_extra("pandas", "to_dataframe", "pandas")
        import pandas

        found = self.tables()
        if table is not None and table not in found:
            raise InputError(f"This report has no table {table!r}. It has: {', '.join(found)}.")
        return pandas.DataFrame(found[table] if table else next(filter(None, found.values()), []))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """A notebook shows this. The frame keeps the page's styles and script apart from the notebook's."""
        frame = '<iframe title="fairlap report" sandbox="allow-scripts" style="width:100%;height:720px;border:0"'
        return {"text/html": f'{frame} srcdoc="{html.escape(self.to_html())}"></iframe>', "text/plain": str(self)}


def flat(part: msgspec.Struct) -> dict[str, Any]:
    """Returns a row of the part's plain fields, with the names and units of its JSON."""
    return {name: value for name, value in asdict(part).items() if not _is_nested(value) and value is not None}


def _is_nested(value: object) -> bool:
    return isinstance(value, msgspec.Struct | dict) or (isinstance(value, list) and (not value or _is_nested(value[0])))


@contextmanager
def delivering(path: Path, warnings: list[Warning]) -> Iterator[None]:
    """A file that can't be written becomes a warning, so that it doesn't cost the report or the other files."""
    try:
        yield
    except (OSError, InputError) as error:
        warnings.append(warning("file-not-written", not_written(path, error)))
