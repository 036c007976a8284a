import sys
from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.option(
    "--device",
    "names",
    metavar="D",
    multiple=True,
    help=f"{options.DEVICES}. Repeatable. Default: this machine and its phones, or with --check this machine.",
)
@click.option("--check", is_flag=True, help="Try each step of a measurement on one device, in about a minute.")
@click.option("--time", type=options.SECONDS, help="With --check: for a model against itself. Default: 30.")
@click.option("--runtime", metavar="PATH", help="With --check: another ExecuTorch, as `run` takes it.")
@options.written("--save", "With --check: where the file for a bug report goes. Default: fairlap-check.json.")
@click.option("--clean", is_flag=True, help="Remove the files and runners that fairlap keeps on each --device.")
@click.option("--timeout", type=options.SECONDS, help="The longest wait for a device in use, or for a silent runner.")
@options.forms
def command(
    names: tuple[str, ...], check: bool, clean: bool, timeout: float | None, form: options.Form, **of_check: Any
) -> None:
    """Say what there is to run on, and whether it is fit to measure."""
    from fairlap.cli import output

    if check:
        from fairlap.checkup.command import check_device

        if clean or len(names) > 1:
            raise click.UsageError("--check takes one --device, and no --clean.")
        with output.progress() as progress:
            result = check_device(*names, timeout=timeout, progress=progress, **of_check)
        sys.exit(output.deliver(result, form) or result.exit_code)
    from fairlap.inspecting.devices import list_devices

    if unused := [f"--{name}" for name, value in of_check.items() if value is not None]:
        raise click.UsageError(f"{' and '.join(unused)} can be given only with --check.")
    with output.progress() as progress:
        report = list_devices(names, clean, progress, timeout)
    output.show(report, form)
