import sys
from typing import Any

import click

from fairlap.cli import options
from fairlap.exporting.rewrites import REWRITES


def _install_litert(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from fairlap.cli import output
        from fairlap.exporting.litert_environment import install_litert

        with output.progress() as progress:
            progress("Installing litert-torch", None)
            folder = install_litert()
        click.echo(f"litert-torch is installed in {folder}. `fairlap export --to litert` will find it.")
        context.exit()


@click.command()
@click.argument("source")
@click.option("-o", "--output", "folder", metavar="DIR", required=True, help="The folder for the files.")
@click.option(
    "--to",
    type=click.Choice(["executorch", "onnx", "litert"], case_sensitive=False),
    default="executorch",
    metavar="FORMAT",
    help="executorch, onnx or litert. Default: executorch.",
)
@click.option(
    "--quantize",
    type=click.Choice(["none", "fp16", "int8", "int8-dynamic", "8da4w"], case_sensitive=False),
    metavar="HOW",
    help="none, fp16, int8, int8-dynamic or 8da4w. Default: 8da4w for a Llama-style language model, otherwise none.",
)
@click.option(
    "--keep-float",
    metavar="MODULE",
    multiple=True,
    help="Leave this module and all inside it in float32. MODULE:own is its own code alone, and * matches any text. "
    "Repeatable.",
)
@click.option("--keep-int8", metavar="MODULE", multiple=True, help="In 8da4w, give this module 8 bits. Repeatable.")
@click.option(
    "--int8-share",
    metavar="P%",
    help="In 8da4w, the share of the layers' weights that get 8 bits, where 4 would hurt most. Default: 12%.",
)
@click.option(
    "--rewrite",
    "rewrites",
    metavar="NAME",
    multiple=True,
    help=f"Compute the same outputs in a way that may be faster: {', '.join(REWRITES)}. Repeatable.",
)
@click.option(
    "--data",
    "--calibration",
    "calibration",
    metavar="SOURCE",
    multiple=True,
    help="Samples that calibrate int8 or a language model: a folder of pictures or sounds, a table, a text or stacked "
    "tensors. Repeatable.",
)
@click.option("--label", metavar="NAME", help="The column or array of --data that holds labels, and so is no input.")
@click.option(
    "--limit",
    type=options.whole(1, 10**9),
    help="Use this many samples of each --data. Default: all, or 16 chunks of 512 tokens for a language model.",
)
@click.option(
    "--preprocess",
    metavar="SPEC",
    help="A Hugging Face name or folder, whose preprocessing is saved beside the model, or file.py:function.",
)
@click.option("--no-delegate", "delegate", flag_value=False, default=True, help="Leave XNNPACK out.")
@click.option(
    "--dynamic",
    metavar="[INPUT:]AXIS=MAX",
    multiple=True,
    help="Let an axis of every input, or of one, take any size up to MAX. Both count from 0. Repeatable.",
)
@click.option("--example", metavar="PATH", help="The example input, in any form that --data takes.")
@click.option(
    "--tokens",
    type=options.whole(1, 2**24),
    help="A text model's input length, or a language model's context. Default: 128, or 2048 for a context.",
)
@click.option("--name", metavar="NAME", help="Of the files. Default: the source's, with the variant.")
@click.option("--layers", is_flag=True, help="Show the noise after each module, and save it for compare --layers.")
@click.option("--etrecord", is_flag=True, help="Also write the full ETRecord, for ExecuTorch's own Inspector.")
@click.option(
    "--install-litert",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_install_litert,
    help="Install litert-torch for --to litert, in an environment of its own, and exit.",
)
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
