import click

from fairlap.cli import options


@click.command()
@click.argument("name", nargs=-1, metavar="[NAME]")
@options.json
def command(name: tuple[str, ...], json: bool) -> None:
    """Say exactly what a number or a warning means.

    NAME is as a report shows it. Without one, lists them all.
    """
    import msgspec

    from fairlap.cli import output
    from fairlap.inspecting.explain import entries_document, explain
    from fairlap.view.terminal import write_terminal

    entries = explain(" ".join(name) or None)
    if json:
        output.print_json(msgspec.json.format(msgspec.json.encode(entries)).decode())
    else:
        print(write_terminal(entries_document(entries)), flush=True)
