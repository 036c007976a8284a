import click

from fairlap.cli import options


@click.command()
@options.json
def command(form: str | None) -> None:
    """Say whether this machine is fit to measure."""
    from fairlap.api.devices import devices
    from fairlap.cli import output
    from fairlap.render.devices import render_devices

    output.show(devices(), form, render_devices)
