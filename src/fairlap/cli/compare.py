from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("sides", nargs=-1, required=True, metavar="BASE NEW...")
@options.gate
@options.tolerance
@options.method
@options.inputs
@options.measuring
@options.save
@options.forms
def command(
    sides: tuple[str, ...],
    gate: float | None,
    margin: float,
    tolerance: Any,
    form: str | None,
    **settings: Any,
) -> None:
    """Say whether NEW is really faster, and still right.

    Each side is a model, a saved record, or a folder of records. One model with two --runtime compares the runtimes.
    """
    from fairlap.api.compare import compare
    from fairlap.api.settings import Settings
    from fairlap.cli import output
    from fairlap.record.observations import Criteria

    criteria = Criteria(gate=gate, margin=margin, tolerance=tolerance)
    with output.progress() as progress:
        report = compare(sides, Settings(progress=progress, **settings), criteria)
    output.finish(report, form)
