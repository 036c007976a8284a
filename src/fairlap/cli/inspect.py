import click

from fairlap.cli import options


@click.command()
@click.argument("model")
@click.option("--method", metavar="NAME", help="Show only this method.")
@options.forms
def command(model: str, method: str | None, form: options.Form) -> None:
    """Show what is in a model file, without running it."""
    from fairlap.cli import output
    from fairlap.inspecting.models import inspect

    output.show(inspect(model, method), form)
