"""`explain`: what exactly a number or a warning means."""

import difflib
from collections.abc import Sequence

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG, TOPICS
from fairlap.errors import InputError
from fairlap.view.document import Document, Facts, Section, Table, dim


def explain(name: str | None = None) -> list[Entry]:
    """Returns the catalog's entry for a name as a report shows it, in a list. Without a name, it returns them all."""
    if name is None:
        return list(CATALOG.values())
    entries = {_folded(word): entry for entry in CATALOG.values() for word in entry.shown_as}
    entries |= {_folded(entry.title): entry for entry in CATALOG.values()}
    entries |= {_folded(entry.name): entry for entry in CATALOG.values()}
    if _folded(name) in entries:
        return [entries[_folded(name)]]
    near = difflib.get_close_matches(_folded(name), entries) + [key for key in entries if _folded(name) in key]
    names = list(dict.fromkeys(entries[key].name for key in near))[:5]
    hint = f" Did you mean {' or '.join(names)}?" if names else ""
    raise InputError(f"Nothing is called {name!r}.{hint} `fairlap explain` lists all the names.")


def _folded(name: str) -> str:
    return name.strip().lower().replace("-", " ").replace("_", " ")


def entries_document(entries: Sequence[Entry]) -> Document:
    """Returns all that is known about a single entry, or else the list of every name by topic."""
    if len(entries) == 1:
        [entry] = entries
        facts = Facts(entry_facts(entry).items())
        return Document(entry.title, entry.definition, f"{entry.name}, a {entry.kind}", lead=facts)
    sections = [
        Section(topic, Table([None] * 3, [(entry.name, entry.title, dim(entry.kind)) for entry in listed]))
        for topic, listed in TOPICS.items()
    ]
    return Document(f"{len(entries):,} names", "`fairlap explain NAME` says what one of them means.", sections=sections)


def entry_facts(entry: Entry) -> dict[str, str]:
    """Returns what an entry says besides its definition, under the titles that `explain` gives it."""
    facts = {
        "Formula": entry.formula,
        "Unit": entry.unit,
        "Better": entry.better,
        "Note": entry.caveat,
        "Try": entry.advice,
    }
    return {title: fact for title, fact in facts.items() if fact}
