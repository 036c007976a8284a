import click

from fairlap.cli import options


@click.command()
@click.argument("model")
@click.option("--method", metavar="NAME", help="Show only this method.")
@options.forms
def command(model: str, method: str | None, form: str | None) -> None:
    """Show what is in a model file, without running it."""
    from fairlap.api.inspect import inspect
    from fairlap.cli import output

    output.show(inspect(model, method), form)
