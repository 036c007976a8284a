import click

from fairlap.cli import options


@click.command()
@click.argument("scheduler", metavar="[ADDRESS]", default=options.SCHEDULER)
@click.option("--device", "devices", metavar="D", multiple=True, help="Repeatable. Default: local and each phone.")
@click.option("--name", metavar="HOST", help="What suites call this host, as in local@HOST. Default: its host name.")
@options.tls
def command(scheduler: str, devices: tuple[str, ...], name: str | None, tls: str | None) -> None:
    """Offer this host's devices to a lab.

    ADDRESS is the scheduler's: 127.0.0.1:8786 by default, and beyond loopback only with --tls.
    """
    from fairlap.suites.lab.command import serve_devices
    from fairlap.view.escaping import plain

    serve_devices(scheduler, devices, name, tls, lambda line: click.echo(plain(line)))
