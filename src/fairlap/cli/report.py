import click

from fairlap.cli import options


@click.command()
@click.argument("records", nargs=-1, required=True, metavar="RECORD...")
@options.by
@options.forms
def command(records: tuple[str, ...], by: str | None, form: str | None) -> None:
    """Show saved records again."""
    from fairlap.analysis.report import Report
    from fairlap.api.report import report
    from fairlap.cli import output
    from fairlap.render.data import render_data

    found = report(*records)
    if isinstance(found, Report):
        output.show_report(found, form, by)
    elif form == "markdown":
        raise click.UsageError("A data profile has no Markdown form. Use --json.")
    else:
        output.show(found, form, render_data)
