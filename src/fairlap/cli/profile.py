from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("model")
@options.by
@options.of_spec("profile")
@options.forms
def command(model: str, form: options.Form, **given: Any) -> None:
    """Show where a model's time and memory go."""
    from fairlap.benchmark.command import profile
    from fairlap.cli import output

    with output.progress() as progress:
        result = profile(model, progress=progress, **given)
    output.finish(result, form)
