from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("model")
@click.option("--etrecord", metavar="FILE", help="Names the modules. Default: MODEL.etrecord, beside the model.")
@click.option("--etdump", metavar="FILE", help="Read this trace, made elsewhere, and run nothing.")
@options.by
@click.option("--trace", metavar="FILE", help="Write a typical run as Chrome trace JSON, for Perfetto.")
@click.option("--csv", metavar="FILE", help="Write every operator as a row of CSV.")
@click.option(
    "--prompt-tokens",
    type=click.IntRange(1),
    metavar="N",
    help="For a language model: the prompt that prefill reads and decoding follows. Default: 128.",
)
@options.method
@options.inputs
@options.measuring
@options.save
@options.forms
def command(
    model: str,
    etrecord: str | None,
    etdump: str | None,
    by: str | None,
    trace: str | None,
    csv: str | None,
    prompt_tokens: int | None,
    form: str | None,
    **settings: Any,
) -> None:
    """Show where a model's time and memory go."""
    from fairlap.api.profile import profile
    from fairlap.api.settings import Settings
    from fairlap.cli import output

    with output.progress() as progress:
        report = profile(model, Settings(progress=progress, **settings), etrecord, etdump, trace, csv, prompt_tokens)
    output.finish(report, form, by)
