from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("model")
@click.option("--etrecord", metavar="FILE", help="Names the modules. Default: NAME.etrecord beside NAME.pte.")
@click.option("--etdump", metavar="FILE", help="Read this trace, made elsewhere, and run nothing.")
@options.by
@options.written("--trace", "Write a typical run as Chrome trace JSON, for Perfetto.")
@options.written("--csv", "Write every operator as a row of CSV.")
@click.option(
    "--prompt-tokens",
    type=options.whole(1, options.MAX_TOKENS),
    help="For a language model: the prompt that prefill reads and decoding follows. Default: 128.",
)
@options.method
@options.inputs
@options.tolerance
@options.measuring
@options.save
@options.forms
def command(model: str, by: str | None, form: str | None, **given: Any) -> None:
    """Show where a model's time and memory go."""
    from fairlap.benchmark.profile import profile
    from fairlap.cli import output

    with output.progress() as progress:
        report = profile(model, progress=progress, **given)
    output.finish(report, form, by)
