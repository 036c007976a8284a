"""The commands, as one group."""

import importlib
import sys
from typing import Any

import click

import fairlap
from fairlap.cli.failures import reported
from fairlap.errors import InputError

# Each command's module under fairlap.cli, in the order of the help.
COMMANDS = {
    "run": "run",
    "compare": "compare",
    "eval": "eval",
    "tune": "tune",
    "profile": "profile",
    "inspect": "inspect",
    "llm": "llm",
    "suite": "suite",
    "export": "export",
    "data": "data",
    "import": "importing",
    "report": "report",
    "history": "history",
    "devices": "devices",
    "scheduler": "scheduler",
    "worker": "worker",
    "explain": "explain",
}


_CLICKS_OWN = click.ClickException, click.exceptions.Exit


class _Commands(click.Group):
    """Click would end some failures with code 1, which is a failed gate's, so it never sees them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with reported(*_CLICKS_OWN):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with reported(*_CLICKS_OWN):
            if sys.platform == "win32":
                raise InputError("Windows isn't supported: ExecuTorch's wheel has no C++ libraries there. Use WSL.")
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    commands={name: importlib.import_module(f"fairlap.cli.{module}").command for name, module in COMMANDS.items()},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(fairlap.__version__, prog_name="fairlap")
def cli() -> None:
    """The benchmark and profiler for on-device ML whose numbers you can trust."""
