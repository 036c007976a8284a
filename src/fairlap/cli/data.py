from typing import Any

import click

from fairlap.cli import options


@click.command()
@click.argument("file")
@click.option("--against", metavar="FILE", help="Show what changed since this data set or saved profile.")
@click.option("--tokenizer", metavar="FILE", help="A tokenizer.json, to count the tokens of each line or cell.")
@click.option("--weights", metavar="FILE", multiple=True, help="A model's separate weights (.ptd). Repeatable.")
@click.option("--channel-axis", type=int, metavar="N", help="Of tensors. Default: the first axis longer than 1.")
@click.option("--format", type=click.Choice(["csv", "json", "text"]), help="Default: by name and content.")
@click.option("--encoding", metavar="NAME", help="Where it is neither Unicode nor Windows-1252.")
@click.option("--separator", "--delimiter", metavar="CHAR", help="Between cells: a character, tab, space or none.")
@click.option("--quotes", type=click.Choice(["csv", "text"]), help="Whether quotes enclose cells, or are only text.")
@click.option("--header-line", type=options.whole(0, 10**9), help="The line that names the columns; 0 for none.")
@click.option("--footer-rows", type=options.whole(0, 10**9), help="How many rows at the end are not data.")
@click.option("--rows-key", metavar="KEY", help="Where JSON has its rows, such as result.items; . for a lone row.")
@click.option("--sheet", metavar="NAME", help="Of a workbook: a name, or a place from 1. Default: the first.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="Decides whether 1,234 is above 1,000.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="Decides whether 03/04/2026 is in March.")
@click.option("--show-personal", is_flag=True, help="Quote values that look like personal data too.")
@click.option("--keep-values", is_flag=True, help="Keep everything in the record, even what reveals values.")
@options.save
@options.forms
def command(form: options.Form, **given: Any) -> None:
    """Describe a table, a text or tensors, and what changed.

    FILE is CSV, TSV, JSON, JSON Lines, Parquet, Avro, .xlsx or text; .npy, .npz or .safetensors; a model, for its
    weights; or a record, for its outputs or its profile. Every statistic is exact, over all rows.

    Emails, phone, card and social security numbers, and IP and MAC addresses are withheld. Names and street
    addresses are not detected.
    """
    from fairlap.cli import output
    from fairlap.datasets.command import data

    output.show(data(**given), form)
