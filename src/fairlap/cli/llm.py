from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@options.of_spec("llm")
@options.forms
def command(models: tuple[str, ...], form: options.Form, **given: Any) -> None:
    """Measure how fast a language model reads and writes text.

    A model is a .pte, a .gguf or a folder for ONNX Runtime GenAI. With several, the others are compared with the
    first. A list of --prompt-tokens or --depth is a sweep. With --data, each is also scored on that text, and the first
    can be a Hugging Face model, as the float reference.
    """
    from fairlap.benchmark.command import llm
    from fairlap.cli import output

    with output.progress() as progress:
        result = llm(*models, progress=progress, **given)
    output.finish(result, form)
