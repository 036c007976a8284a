import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("file", metavar="FILE.toml")
@click.option("--dry-run", is_flag=True, help="Check the file, and list the cases with a time estimate.")
@click.option("--fresh", is_flag=True, help="Measure everything again, where an interrupted run would resume.")
@click.option("--gate", type=options.PERCENT, help="The largest worsening allowed, in place of the file's gates.")
@click.option("--time", type=options.SECONDS, help="For each case with its baseline, in place of the file's times.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on a lab's devices. See `fairlap scheduler`.")
@options.tls
@options.forms
@options.written("--junit", "Write the report as JUnit XML too.")
def command(file: str, dry_run: bool, junit: str | None, form: options.Form, **given: Any) -> None:
    """Measure many models on many devices, against gates and budgets."""
    from fairlap.cli import output
    from fairlap.suites.command import plan_suite, running_suite
    from fairlap.suites.junit import JUNIT

    if junit:
        JUNIT.check(Path(junit))
    if dry_run:  # It writes no file, so a job's whole command line can be tried.
        output.show(plan_suite(file, **given), form)
        return
    with ExitStack() as stack:
        with output.progress() as progress:
            report = stack.enter_context(running_suite(file, progress=progress, **given))
        code = output.deliver(report, form, files={Path(junit): report.to_junit} if junit else {}, measured=True)
    sys.exit(code)
