from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@options.of_spec("eval")
@options.forms
def command(models: tuple[str, ...], form: options.Form, **given: Any) -> None:
    """Say how good a model is at its task.

    Each model runs the labelled samples in --data, and is timed briefly. Later models are compared with the first.
    A language model is scored on a text, and the first can be a Hugging Face model, as the float reference.
    """
    from fairlap.benchmark.command import eval
    from fairlap.cli import output

    with output.progress() as progress:
        result = eval(*models, progress=progress, **given)
    output.finish(result, form)
