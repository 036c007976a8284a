import re
import sys
from typing import Any

import click

from fairlap.cli import options


def _axis(text: str) -> tuple[int | None, int, int]:
    match = re.fullmatch(r"(?:(\d+):)?(\d+)=(\d+)", text.replace(" ", ""))
    if not match or not 2 <= int(match[3]) < 2**31:
        raise ValueError
    return int(match[1]) if match[1] else None, int(match[2]), int(match[3])


@click.command()
@click.argument("source")
@click.option("-o", "--output", "folder", metavar="DIR", required=True, help="The folder for the files.")
@click.option(
    "--quantize",
    type=click.Choice(["none", "int8", "int8-dynamic", "8da4w"], case_sensitive=False),
    help="Default: 8da4w for a Llama-style language model, otherwise none.",
)
@click.option(
    "--calibration",
    metavar="PATH",
    multiple=True,
    help="Samples for int8: a file or folder of tensors or, for a Hugging Face model, of pictures or lines of text.",
)
@click.option("--no-delegate", "delegate", flag_value=False, default=True, help="Leave XNNPACK out.")
@click.option(
    "--dynamic",
    type=options.Parsed("[INPUT:]AXIS=MAX", _axis, "an axis and its largest size of 2 or more, such as 1=256"),
    multiple=True,
    help="Let an axis of every input, or of one, take any size up to MAX. Both count from 0. Repeatable.",
)
@click.option("--example", metavar="FILE", help="The example input, in any form that --calibration takes.")
@click.option(
    "--tokens",
    type=click.IntRange(1, 2**24),
    metavar="N",
    help="A text model's input length (default: 128), or a language model's context (2048).",
)
@click.option("--name", metavar="NAME", help="Of the files. Default: the source's, with the variant.")
@options.tolerance
@options.printed
def command(dynamic: tuple[tuple[int | None, int, int], ...], form: str | None, **settings: Any) -> None:
    """Turn a PyTorch model into files to measure.

    SOURCE is a Hugging Face name or folder, a .pt2, or file.py:function, which returns (model, inputs).
    """
    from fairlap.api.export import export
    from fairlap.cli import output
    from fairlap.formats.export_job import DynamicAxis

    with output.progress() as progress:
        axes = [DynamicAxis(*axis) for axis in dynamic]
        report = export(dynamic=axes, progress=progress, notify=lambda text: print(text, file=sys.stderr), **settings)
    output.show(report, form)
