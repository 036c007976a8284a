"""The `fairlap` program, and the one place where failures become messages."""

import importlib
import io
import os
import signal
import sys
from types import FrameType
from typing import Any

import click

import fairlap
from fairlap.errors import FairlapError

# Each command's module under fairlap.cli, in the order of the help.
COMMANDS = {
    "run": "run",
    "compare": "compare",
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


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            if sys.platform == "win32":
                _fail("Windows isn't supported: ExecuTorch's wheel has no C++ libraries there. Use WSL.", 2)
            return super().invoke(ctx)
        except FairlapError as error:
            _fail(str(error), error.exit_code)
        except BrokenPipeError:  # The reader has left, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except OSError as error:
            subject = f"{error.filename}: " if error.filename else ""
            _fail(f"{subject}{error.strerror or error}. Check the path, its permissions and the free space.", 2)
        except KeyboardInterrupt:
            _fail("Interrupted.", 128 + signal.SIGINT)


def _fail(message: str, exit_code: int) -> None:
    from fairlap.render.text import plain

    click.echo(f"Error: {plain(message, lines=True)}", err=True)
    sys.exit(exit_code)


@click.group(
    cls=_Commands,
    commands={name: importlib.import_module(f"fairlap.cli.{module}").command for name, module in COMMANDS.items()},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(fairlap.__version__, prog_name="fairlap")
def cli() -> None:
    """The benchmark and profiler for on-device ML whose numbers you can trust."""


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwinds, as Ctrl-C does, so that runners and half-written files go too."""
    sys.exit(128 + number)


def main() -> None:
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
                signal.signal(number, _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    cli(prog_name="fairlap")
