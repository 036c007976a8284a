from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@options.method
@options.inputs
@options.tolerance
@options.measuring
@options.written("--save-outputs", "Write the outputs as .npy, .npz or .safetensors.")
@options.save
@options.forms
def command(models: tuple[str, ...], form: str | None, **given: Any) -> None:
    """Measure a model's speed and memory."""
    from fairlap.benchmark.run import run
    from fairlap.cli import output

    with output.progress() as progress:
        report = run(*models, progress=progress, **given)
    output.finish(report, form)
