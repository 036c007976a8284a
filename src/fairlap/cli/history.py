from pathlib import Path

import click

from fairlap.cli import options


@click.command()
@click.argument("folders", nargs=-1, metavar="[FOLDER...]")
@click.option("--metric", "metrics", metavar="NAME", multiple=True, help="Repeatable. Default: speed and peak memory.")
@click.option("--match", metavar="TEXT", default="", help="Only the models whose path holds this.")
@click.option("--benchmark-json", metavar="FILE", help="Write the latest results for github-action-benchmark.")
@options.forms
def command(
    folders: tuple[str, ...], metrics: tuple[str, ...], match: str, benchmark_json: str | None, form: str | None
) -> None:
    """Show how each case changed over time.

    Reads the records in each FOLDER and below it. Default: .fairlap/.
    """
    from fairlap.api.history import history
    from fairlap.cli import output
    from fairlap.record.files import write_atomically
    from fairlap.render.history import render_action_benchmark

    if benchmark_json and Path(benchmark_json).suffix != ".json":
        raise click.UsageError("--benchmark-json writes a file. Give it a name that ends in .json.")
    report = history(*folders, metrics=metrics, match=match)
    if benchmark_json:
        with write_atomically(Path(benchmark_json)) as stream:
            stream.write(render_action_benchmark(report))
    output.show(report, form)
