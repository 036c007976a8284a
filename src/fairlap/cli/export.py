import sys
from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("source")
@click.option("-o", "--output", "folder", metavar="DIR", required=True, help="The folder for the files.")
@click.option(
    "--quantize",
    type=click.Choice(["none", "int8", "int8-dynamic", "8da4w"], case_sensitive=False),
    metavar="HOW",
    help="none, int8, int8-dynamic or 8da4w. Default: 8da4w for a Llama-style language model, otherwise none.",
)
@click.option(
    "--calibration",
    metavar="PATH",
    multiple=True,
    help="Samples for int8: a file or folder of tensors or, for a Hugging Face model, of pictures or lines of text. "
    "Repeatable.",
)
@click.option("--no-delegate", "delegate", flag_value=False, default=True, help="Leave XNNPACK out.")
@click.option(
    "--dynamic",
    metavar="[INPUT:]AXIS=MAX",
    multiple=True,
    help="Let an axis of every input, or of one, take any size up to MAX. Both count from 0. Repeatable.",
)
@click.option("--example", metavar="PATH", help="The example input, in any form that --calibration takes.")
@click.option(
    "--tokens",
    type=options.whole(1, 2**24),
    help="A text model's input length, or a language model's context. Default: 128, or 2048 for a context.",
)
@click.option("--name", metavar="NAME", help="Of the files. Default: the source's, with the variant.")
@options.tolerance
@options.forms
def command(form: options.Form, **given: Any) -> None:
    """Turn a PyTorch model into files to measure.

    SOURCE is a Hugging Face name or folder, a .pt2, or file.py:function, which returns (model, inputs).
    """
    from fairlap.cli import output
    from fairlap.exporting.command import export

    with output.progress() as progress:
        report = export(progress=progress, notify=lambda text: print(text, file=sys.stderr), **given)
    output.show(report, form)
