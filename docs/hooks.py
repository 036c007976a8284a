"""Makes the site's reference pages from the code, when MkDocs builds it."""

import re
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from fairlap.catalog.index import TOPICS
from fairlap.cli.main import cli
from fairlap.inspecting.explain import entry_facts
from fairlap.record.observations import Header


def statistics() -> Iterator[str]:
    yield "# Statistic descriptions"
    yield "Every metric, statistic and warning, as `fairlap explain NAME` prints it."
    for topic, entries in TOPICS.items():
        yield f"## {topic}"
        for entry in entries:
            yield f"### {entry.title} {{#{entry.name}}}"
            yield f"`{entry.name}`, a {entry.kind}. {entry.definition}"
            facts = entry_facts(entry).items()
            yield "\n".join(f"- **{name}:** {f'`{fact}`' if name == 'Formula' else fact}" for name, fact in facts)


def commands() -> Iterator[str]:
    yield "# Commands"
    root = click.Context(cli, info_name="fairlap", terminal_width=96, max_content_width=96)
    for name in cli.list_commands(root):
        command = cli.get_command(root, name)
        assert command
        yield f"## fairlap {name}"
        yield f"```text\n{command.get_help(click.Context(command, root, name))}\n```"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    schema = msgspec.json.format(msgspec.json.encode(msgspec.json.schema(Header))).decode()
    readme = Path(__file__).parents[1].joinpath("README.md").read_text()
    pages = {
        "index.md": re.sub(r"\]\(docs/", "](", readme),
        "statistics.md": "\n\n".join(statistics()),
        "commands.md": "\n\n".join(commands()),
        "record.schema.json": schema,
        "schema.md": "# The record's schema\n\n[record.schema.json](record.schema.json) describes the `header.json` "
        f"of a [record](records.md).\n\n```json\n{schema}\n```",
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files
