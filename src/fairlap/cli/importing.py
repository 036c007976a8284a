import click

from fairlap.cli import options


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.save
@options.forms
def command(files: tuple[str, ...], save: str | None, form: options.Form) -> None:
    """Read another tool's results into a record.

    It knows the output of ExecuTorch's runners and benchmark apps, FAI-PEP, XCTest, LiteRT's benchmark tools,
    LiteRT-LM, ONNX Runtime's profiler and perf_test, and llama.cpp's programs, and tells them apart by content.
    """
    from fairlap.cli import output
    from fairlap.importing.command import import_results

    output.finish(import_results(*files, save=save), form)
