"""A label names one case, in a record and in a report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from fairlap.record.store import Record


def unique(labels: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} #{seen[label]}" if seen[label] > 1 else label)
    return numbered if len(set(numbered)) == len(numbered) else unique(numbered)


def shortest_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    parts = [path.absolute().parts for path in paths]
    names = []
    for own in parts:
        others = [other for other in parts if other != own]
        length = next(n for n in range(1, len(own) + 1) if all(other[-n:] != own[-n:] for other in others))
        names.append(str(Path(*own[-length:])))
    return names


def relabel(record: Record, labels: Sequence[str]) -> Record:
    """A sweep takes on what its first case's label gains, so that the sweeps of two records stay apart too."""
    renamed, sweeps = {}, dict[str, str]()
    for case, label in zip(record.header.cases, labels, strict=True):
        renamed[case.label] = label
        if case.sweep:
            gained = label.removeprefix(case.label) if label.startswith(case.label) else ""
            sweeps.setdefault(case.sweep, case.sweep + gained)
    cases = [
        replace(
            case,
            label=label,
            baseline=renamed.get(case.baseline or ""),
            reference=renamed.get(case.reference or ""),
            sweep=sweeps.get(case.sweep or ""),
        )
        for case, label in zip(record.header.cases, labels, strict=True)
    ]
    return Record(replace(record.header, cases=cases), record.path, dict(record.arrays))
