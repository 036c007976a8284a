from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@options.of_spec("run")
@options.forms
def command(models: tuple[str, ...], form: options.Form, **given: Any) -> None:
    """Measure a model's speed and memory."""
    from fairlap.benchmark.command import run
    from fairlap.cli import output

    with output.progress() as progress:
        result = run(*models, progress=progress, **given)
    output.finish(result, form)
