import click

from fairlap.cli import options


@click.command()
@click.argument("records", nargs=-1, required=True, metavar="RECORD...")
@options.by
@options.forms
def command(records: tuple[str, ...], by: str | None, form: str | None) -> None:
    """Show saved records again.

    A RECORD may be a folder of records.
    """
    from fairlap.api.report import report
    from fairlap.cli import output

    output.show(report(*records), form, by)
