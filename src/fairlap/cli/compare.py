from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("sides", nargs=-1, required=True, metavar="BASE NEW...")
@options.of_spec("compare")
@options.forms
def command(sides: tuple[str, ...], form: options.Form, **given: Any) -> None:
    """Say whether NEW is really faster, and still right.

    Each side is a model, a saved record, or a folder of records. One model with two --runtime compares the runtimes.
    """
    from fairlap.cli import output
    from fairlap.comparing.command import compare

    with output.progress() as progress:
        result = compare(*sides, progress=progress, **given)
    output.finish(result, form)
