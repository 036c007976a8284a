import click

from fairlap.cli import options


@click.command()
@click.option(
    "--device",
    "names",
    metavar="D",
    multiple=True,
    help=f"{options.DEVICES}. Repeatable. Default: this machine and its phones.",
)
@click.option("--clean", is_flag=True, help="Remove the files and runners that fairlap keeps on each --device.")
@click.option("--timeout", type=options.SECONDS, help="The longest that --clean waits for a device in use.")
@options.forms
def command(names: tuple[str, ...], clean: bool, timeout: float | None, form: options.Form) -> None:
    """Say what there is to run on, and whether it is fit to measure."""
    from fairlap.cli import output
    from fairlap.inspecting.devices import list_devices

    with output.progress() as progress:
        report = list_devices(names, clean, progress, timeout)
    output.show(report, form)
