import difflib

from fairlap.catalog.entry import Entry
from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError


def explain(name: str | None = None) -> list[Entry]:
    """What exactly does this number or warning mean? Takes it as a report shows it; without one, gives all."""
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
