"""The options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from fairlap.spec import keywords, values
from fairlap.spec.options import DEVICES as DEVICES
from fairlap.spec.options import OPTIONS, flag
from fairlap.spec.values import Reader

SCHEDULER = "127.0.0.1:8786"

Command = TypeVar("Command", bound=Callable[..., Any])


class _Checked(click.ParamType[Any]):
    """A value that one of the Spec's readers takes. It stays text if the function behind the command reads it again."""

    def __init__(self, reader: Reader, as_text: bool = False) -> None:
        self.name, self._reader, self._as_text = reader.metavar, reader, as_text

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name  # Click would put it in capitals.

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            read = self._reader.read(value)
        except ValueError:
            self.fail(f"{value!r} is not {self._reader.wanted}.", param, ctx)
        return value if self._as_text else read


SECONDS = _Checked(values.SECONDS)
PERCENT = _Checked(values.SHARE, as_text=True)


def whole(least: int, most: int) -> click.ParamType[Any]:
    """Returns a type that, unlike click's ranges, adds nothing to the help and refuses in the words of the others."""
    return _Checked(values.whole(least, most))


def of_spec(command: keywords.Command, **helps: str) -> Callable[[Command], Command]:
    """Returns all the options that a measuring command takes. `helps` are for those that mean something else there."""
    return group(*(_of_spec(name, helps.get(name)) for name in OPTIONS if name in keywords.KEYWORDS[command]))


def _of_spec(name: str, help: str | None = None) -> Callable[[Command], Command]:
    option = replace(OPTIONS[name], help=help) if help else OPTIONS[name]
    if option.files == "written":
        return written(flag(name), option.help)
    if option.reader is values.SWITCH:
        return click.option(flag(name), name, is_flag=True, help=option.help)
    kind = _Checked(option.reader, as_text=True)
    return click.option(flag(name), name, type=kind, multiple=bool(option.singular), help=option.help)


def group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def written(name: str, help: str) -> Callable[[Command], Command]:
    """Returns an option that names a file to write."""
    return click.option(name, metavar="FILE", callback=_claim, help=help)


def _claim(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None:
        from fairlap.record.files import check_writable

        claimed = ctx.meta.setdefault("written", [])
        check_writable(Path(value), claimed)
        claimed.append(value)
    return value


save = _of_spec("save")
tolerance = _of_spec("tolerance")
tls = click.option("--tls", metavar="FOLDER", help="For mutual TLS: a folder with ca.pem, cert.pem and key.pem.")


by = click.option(
    "--by",
    type=click.Choice(["operator", "module", "type", "backend"]),
    metavar="TABLE",
    help="Show the whole of one table of a profile: operator, module, type or backend.",
)
json = click.option("--json", is_flag=True, help="Print the report as JSON.")


class Form(NamedTuple):
    """How a result is to be shown."""

    json: bool
    markdown: bool
    page: Path | None
    by: str | None  # The one table of a profile to print.


def forms(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command with --json, --markdown and --html, which reach it as its one argument `form`."""

    @json
    @click.option("--markdown", is_flag=True, help="Print the report as Markdown.")
    @written("--html", "Write the report as one offline page too.")
    @functools.wraps(command)
    def with_form(json: bool, markdown: bool, html: str | None, by: str | None = None, **given: Any) -> None:
        from fairlap.view.result import PAGE

        if json and (markdown or by):
            other = "--markdown" if markdown else "--by"
            raise click.UsageError(f"--json and {other} each choose what is printed. Give one of them.")
        if html is not None:
            PAGE.check(Path(html))  # Now, and not after the measurement.
        command(form=Form(json, markdown, None if html is None else Path(html), by), **given)

    return with_form
