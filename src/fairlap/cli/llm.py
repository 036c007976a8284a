from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "--tokenizer",
    "tokenizers",
    metavar="FILE",
    multiple=True,
    help="One for all the models, or one for each. Default: NAME.tokenizer.json beside NAME.pte.",
)
@click.option("--prompt", metavar="TEXT", help="Goes to the model as it is, with no chat template.")
@click.option("--prompt-file", metavar="FILE", help="A UTF-8 file that holds the prompt.")
@click.option(
    "--prompt-tokens",
    type=options.counts(options.MAX_TOKENS),
    default=(),
    help="A built-in prompt of exactly this length. A list is a sweep. Default: 128.",
)
@click.option("--new-tokens", type=options.whole(1, options.MAX_TOKENS), help="Tokens to make. Default: 64.")
@click.option("--temperature", type=options.TEMPERATURE, default=0.0, help="From 0 to 1. Default: 0, greedy.")
@options.gate
@options.measuring
@options.save
@options.forms
def command(models: tuple[str, ...], form: str | None, **given: Any) -> None:
    """Measure how fast a language model reads and writes text.

    With several models, the others are compared with the first.
    """
    from fairlap.benchmark.llm import llm
    from fairlap.cli import output

    with output.progress() as progress:
        report = llm(*models, progress=progress, **given)
    output.finish(report, form)
