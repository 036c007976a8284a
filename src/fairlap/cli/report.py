import click

from fairlap.cli import options


@click.command()
@click.argument("records", nargs=-1, required=True, metavar="RECORD...")
@options.by
@options.forms
def command(records: tuple[str, ...], form: options.Form) -> None:
    """Show saved records again.

    A RECORD may be a folder of records.
    """
    from fairlap.benchmark.result import Result
    from fairlap.cli import output
    from fairlap.inspecting.records import report
    from fairlap.spec.options import refuse_unused

    found = report(*records)
    if form.by and not (isinstance(found, Result) and any(case.operators for case in found.cases)):
        refuse_unused("There is no profile among these records", ["by"])
    output.show(found, form)
