import sys
from pathlib import Path

import click

from fairlap.cli import options


@click.command()
@click.argument("folders", nargs=-1, metavar="[FOLDER...]")
@click.option("--metric", "metrics", metavar="NAME", multiple=True, help="Repeatable. Default: all that gates check.")
@click.option("--match", metavar="TEXT", default="", help="Only the models whose path holds this.")
@options.written("--benchmark-json", "Write the latest results for github-action-benchmark.")
@options.forms
def command(
    folders: tuple[str, ...], metrics: tuple[str, ...], match: str, benchmark_json: str | None, form: options.Form
) -> None:
    """Show how each case changed over time.

    Reads the records in each FOLDER and below it. Default: .fairlap/.
    """
    from fairlap.cli import output
    from fairlap.trends.benchmark_file import BENCHMARK_JSON, render_benchmark_json
    from fairlap.trends.command import history

    paths = [Path(benchmark_json)] if benchmark_json else []
    for path in paths:
        if path.suffix != ".json":
            raise click.UsageError("--benchmark-json writes a file. Give it a name that ends in .json.")
        BENCHMARK_JSON.check(path)
    report = history(*folders, metrics=metrics, match=match)
    files = dict.fromkeys(paths, lambda path: BENCHMARK_JSON.write(path, render_benchmark_json(report)))
    sys.exit(output.deliver(report, form, files=files))
