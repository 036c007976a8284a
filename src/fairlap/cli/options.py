"""The options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

SCHEDULER = "127.0.0.1:8786"
DEVICES = "local, ssh:HOST, adb[:SERIAL], adb-app[:SERIAL] or ios[:UDID]"
MAX_TOKENS = 1_000_000

Command = TypeVar("Command", bound=Callable[..., Any])


class Parsed(click.ParamType[Any]):
    """A value read by a function that raises ValueError."""

    def __init__(self, name: str, parse: Callable[[str], Any], wanted: str) -> None:
        self.name, self._parse, self._wanted = name, parse, wanted

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name  # Click would put it in capitals.

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError:
            self.fail(f"{value!r} is not {self._wanted}.", param, ctx)


def _within(value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError
    return value


def whole(least: int, most: int) -> Parsed:
    """Unlike click's ranges, it adds nothing to the help, and refuses in the words of the other types."""
    return Parsed("N", lambda text: int(_within(int(text), least, most)), f"a whole number from {least} to {most:,}")


def counts(most: int) -> Parsed:
    def parse(text: str) -> tuple[int, ...]:
        return tuple(int(_within(int(word), 1, most)) for word in text.split(","))

    return Parsed("N[,N...]", parse, f"a list of whole numbers from 1 to {most:,}")


def _percent(text: str) -> str:
    number = float(text.strip().removesuffix("%"))
    if 0 < number < 1 and "%" not in text:  # 0.05 could be 5% or 0.05%.
        raise ValueError
    return f"{abs(_within(number, 0, 1e6))}%"


def _tolerance(text: str) -> float | str:
    text = text.strip().lower()
    return text if text in ("auto", "off") else _within(float(text.removesuffix("db")), 0, 400)


SECONDS = Parsed(
    "SECONDS",
    lambda text: _within(float(text.removesuffix("s")), math.ulp(0), 1e6),
    "a positive number of seconds",
)
PERCENT = Parsed("P%", _percent, "a percentage, such as 5%")
TEMPERATURE = Parsed("T", lambda text: _within(float(text), 0, 1), "a number from 0 to 1")
TOLERANCE = Parsed("DB|off", _tolerance, "a signal-to-noise ratio in dB, `auto` or `off`")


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


# These fill fairlap.spec.settings.Settings.
method = click.option("--method", metavar="NAME", help="Default: forward, or the only method that takes inputs.")
inputs = group(
    click.option(
        "--input",
        "inputs",
        metavar="SPEC",
        multiple=True,
        help="One for each input, in order: a .npy, .npz, .safetensors or .bin file, a folder of samples, or "
        "zeros, ones, full:V, uniform:LOW,HIGH, normal:MEAN,STD or integers:LOW,HIGH. Add @1x3x64x64 for a shape.",
    ),
    click.option("--expect", metavar="FILE", multiple=True, help="One for each output, in order: the right values."),
    click.option("--keep-state", is_flag=True, help="Let mutable buffers carry over from one inference to the next."),
)
measuring = group(
    click.option("--weights", metavar="FILE", multiple=True, help="Separate weights (.ptd). Repeatable."),
    click.option("--threads", type=counts(1024), default=(), help="A list is a sweep. Default: the runtime's choice."),
    click.option(
        "--runtime",
        "runtimes",
        metavar="PATH",
        multiple=True,
        help="Another Python environment or ExecuTorch install, on the device. For Android, a version or an .aar. "
        "One for all, or one a side.",
    ),
    click.option(
        "--accelerator",
        "accelerators",
        metavar="NAME",
        multiple=True,
        help="cpu, gpu or npu for LiteRT, or an ONNX Runtime provider such as coreml. One for all, or one a side.",
    ),
    click.option(
        "--library",
        "libraries",
        metavar="FILE",
        multiple=True,
        help="A shared library of kernels or a backend. Repeatable.",
    ),
    click.option(
        "--load-mode",
        type=click.Choice(["read", "map"]),
        help="Read the model's file into memory, or map it. Default: as the runtime does.",
    ),
    click.option(
        "--time", type=SECONDS, help="For all cases together. Default: about 5 s a case, more for a slow one."
    ),
    click.option("--sustain", is_flag=True, help="Let the device heat up, and show each round. Default --time: 300."),
    click.option(
        "--timeout",
        type=SECONDS,
        help="The longest wait for a silent runner, or for a device in use. Default: 60 or more for a runner, and no "
        "limit for a device.",
    ),
    click.option("--seed", type=whole(0, 2**32), help="For generated inputs and the turns. Default: 0."),
    click.option("--device", metavar="D", default="local", help=f"{DEVICES}. Default: local."),
)
save = written("--save", "Where the record goes. Default: under .fairlap/.")
tls = click.option("--tls", metavar="FOLDER", help="For mutual TLS: a folder with ca.pem, cert.pem and key.pem.")

tolerance = click.option(
    "--tolerance",
    type=TOLERANCE,
    default="auto",
    help="The least signal-to-noise ratio for outputs. Default: by precision.",
)
gate = group(
    click.option(
        "--gate", type=PERCENT, help="The largest worsening allowed. Exits 1 if it is exceeded, 4 if undecided."
    ),
    click.option("--margin", type=PERCENT, default="1%", help="Differences within it count as the same. Default: 1%."),
)


def _note_form(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
    """Each of these says what is printed, so a second one would do nothing."""
    chosen = ctx.meta.setdefault("forms", [])
    chosen += [param.name] if value else []
    if "json" in chosen and len(chosen) > 1:
        raise click.UsageError(f"--{chosen[0]} and --{chosen[1]} each choose what is printed. Give one of them.")
    ctx.params["form"] = next((name for name in chosen if name != "by"), None)
    return value


def _note_page(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    """Checks the path before anything is measured, and leaves it for `output` to write to."""
    if value is not None:
        from fairlap.render.html.files import PAGE

        _claim(ctx, param, value)
        ctx.meta["html"] = Path(value)
        PAGE.check(ctx.meta["html"])


by = click.option(
    "--by",
    type=click.Choice(["operator", "module", "type", "backend"]),
    metavar="TABLE",
    callback=_note_form,
    help="Show the whole of one table of a profile: operator, module, type or backend.",
)
json = click.option("--json", is_flag=True, callback=_note_form, expose_value=False, help="Print the report as JSON.")
markdown = click.option(
    "--markdown", is_flag=True, callback=_note_form, expose_value=False, help="Print the report as Markdown."
)
html = click.option(
    "--html", metavar="FILE", callback=_note_page, expose_value=False, help="Write the report as one offline page too."
)
printed = group(json, markdown)
forms = group(printed, html)
