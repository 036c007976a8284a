import sys
from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("source")
@click.option("-o", "--output", "folder", metavar="DIR", required=True, help="The folder for the winner's files.")
@options.of_spec(
    "tune",
    max_drop="The largest loss of score allowed: in points for a share, such as accuracy. Default: 1%.",
    max_kl="For a language model, the largest KL divergence from the float model allowed. Default: 0.1.",
    budgets="A limit that the winner must meet, such as file_size=80MB. Repeatable.",
    limit="Use at most this many samples, or chunks of a text. Default: what the time allows, or 12 chunks.",
    threads="The counts to try. Default: 1, 2, 4 and 8, as far as the device has CPUs.",
    time="For the whole search. Default: 600, or 1800 for a language model.",
    preprocess="A Hugging Face name or folder, or file.py:function. Default: the source's own.",
)
@click.option(
    "--minimize",
    type=click.Choice(["latency", "memory", "size"], case_sensitive=False),
    default="latency",
    help="What the winner has least of. Default: latency.",
)
@click.option(
    "--to",
    type=click.Choice(["executorch", "onnx", "litert"], case_sensitive=False),
    metavar="FORMAT",
    multiple=True,
    help="Try only executorch, onnx or litert. Repeatable. Default: all three.",
)
@click.option("--tokens", type=options.whole(1, 2**24), help="A text model's input length. Default: 128.")
@click.option("--example", metavar="PATH", help="The example input, which sets the shapes, as for `export`.")
@click.option("--name", metavar="NAME", help="Of the winner's files. Default: the source's, with -tuned.")
@options.forms
def command(form: options.Form, **given: Any) -> None:
    """Find the variant to ship, and confirm it.

    It tries runtimes, precisions, layers kept in float, rewrites and threads on half of --data, and confirms the best
    on the other half. SOURCE is as for `export`. After Ctrl-C, the same command goes on where it stopped.
    """
    from fairlap.cli import output
    from fairlap.tuning.command import tune

    with output.progress() as progress:
        result = tune(progress=progress, notify=lambda text: print(text, file=sys.stderr), **given)
    output.finish(result, form)
