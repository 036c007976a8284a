from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("sides", nargs=-1, required=True, metavar="BASE NEW...")
@options.gate
@options.tolerance
@click.option("--layers", is_flag=True, help="For an fp32 and int8 pair from `export`: the noise after each module.")
@click.option("--operators", is_flag=True, help="Trace both sides too, and say which modules account for the change.")
@options.method
@options.inputs
@options.measuring
@options.save
@options.forms
def command(sides: tuple[str, ...], form: str | None, **given: Any) -> None:
    """Say whether NEW is really faster, and still right.

    Each side is a model, a saved record, or a folder of records. One model with two --runtime compares the runtimes.
    """
    from fairlap.cli import output
    from fairlap.comparing.command import compare

    with output.progress() as progress:
        report = compare(*sides, progress=progress, **given)
    output.finish(report, form)
