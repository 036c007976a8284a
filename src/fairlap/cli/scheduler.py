import click

from fairlap.cli import options


@click.command()
@click.argument("address", default=options.SCHEDULER)
@options.tls
def command(address: str, tls: str | None) -> None:
    """Start a lab's scheduler, for workers and suites to connect to.

    ADDRESS is where it listens: 127.0.0.1:8786 by default, and beyond loopback only with --tls.
    """
    from fairlap.suites.lab.command import serve_scheduler

    serve_scheduler(address, tls, click.echo)
