"""What `explain` shows."""

from rich.console import Group, RenderableType
from rich.text import Text

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import TOPICS
from fairlap.render.terminal import spaced
from fairlap.render.text import cell, indented, table


def entry_facts(entry: Entry) -> dict[str, str]:
    facts = {
        "Formula": entry.formula,
        "Unit": entry.unit,
        "Better": entry.better or "",
        "Note": entry.caveat,
        "Try": entry.advice,
    }
    return {name: fact for name, fact in facts.items() if fact}


def render_entries(entries: list[Entry]) -> RenderableType:
    if len(entries) > 1:
        return spaced([_topic(topic, listed) for topic, listed in TOPICS.items() if listed])
    (entry,) = entries
    rows = table("", "")
    for name, fact in entry_facts(entry).items():
        rows.add_row(cell(name, "dim"), cell(fact))
    heading = Text.assemble(cell(entry.title, "bold"), cell(f"  {entry.name}, a {entry.kind}", "dim"))
    return Group(heading, indented(cell(entry.definition)), *([""] * bool(rows.row_count)), indented(rows))


def _topic(topic: str, entries: list[Entry]) -> Group:
    rows = table("", "", "")
    for entry in entries:
        rows.add_row(cell(entry.name), cell(entry.title), cell(entry.kind, "dim"))
    return Group(cell(topic, "bold"), indented(rows))
