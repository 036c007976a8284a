import click

from fairlap.cli import options


@click.command()
@click.argument("name", nargs=-1, metavar="[NAME]")
@options.json
def command(name: tuple[str, ...], form: str | None) -> None:
    """Say exactly what a number or a warning means."""
    from fairlap.api.explain import explain
    from fairlap.cli import output
    from fairlap.render.catalog import render_entries

    output.show(explain(" ".join(name) or None), form, render_entries)
