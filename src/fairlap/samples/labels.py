"""Maps labels, as people write them, to the places of a model's classes. A guess is noted, and a misfit refused."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.dtypes import is_float
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot
from fairlap.samples.collection import CLASSES_FILE, Collection
from fairlap.samples.folders import natural
from fairlap.samples.notes import ASSUMED, NAMED, listed

LabelKind = Literal["classes", "numbers", "arrays"]
NO_LABEL = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")
SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}
_TRUTH = {"false": 0.0, "true": 1.0}
_WORDNET_ID = re.compile(r"n\d{8}")  # ImageNet's classes are by definition in the order of these.
_LIST_THEM = f"list them in the model's order, one a line, in a {CLASSES_FILE} beside the samples"


@dataclass(frozen=True)
class MappedLabels:
    kind: LabelKind
    values: Array  # One for each sample of the collection.
    present: Array  # Marks the samples that have a label.
    class_names: list[str] | None


class MisfitLabels(InputError):
    """A column that was taken for labels may hold anything, so a record gets the message that quotes none."""

    def __init__(self, message: str, unquoted: str) -> None:
        super().__init__(message)
        self.unquoted = unquoted


def read_class_list(path: Path) -> list[str] | None:
    """Returns the names in a file that has one on each line, or None if there is no such file."""
    if not path.is_file():
        return None
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def class_count(output: Slot) -> int | None:
    """Returns how many scores an output has for one sample, or None where it is no row of scores."""
    if output.free_axes.keys() - {0} or not (output.scale or is_float(output.dtype or "")):
        return None
    sizes = [size for size in output.shape or () if size != 1]
    return None if len(sizes) > 1 else max(sizes, default=1)


def map_labels(
    found: Collection, scores: int | None, own: list[str] | None, given: list[str] | None, source: object
) -> MappedLabels:
    """Returns the labels for a model with so many `scores`, by its `own` class names or those the user has `given`."""
    assert found.labels is not None
    count = 2 if scores == 1 else scores  # One score says how likely the second of two classes is.
    own = own if own and count in (None, len(own)) else None
    if given and count not in (None, len(given)) and not found.targets:
        raise InputError(
            f"The {CLASSES_FILE} of {source} lists {len(given):,} classes, and the model has {count:,}. "
            "List each of the model's classes, in its order."
        )
    distinct, places = _distinct(found.labels)
    names = [*(own or []), *(given or [])]
    empty = {*NO_LABEL} - set(map(str.lower, names)) if not found.by_folder else {""}
    present = np.array([label.lower() not in empty for label in distinct])
    if found.targets:
        return MappedLabels("arrays", found.labels, present[places], own or given)
    labels = [label for label, there in zip(distinct, present, strict=True) if there]
    if not labels:
        raise InputError(f"Every label in {source} is empty. Fill them in, or name another column with --label.")

    if found.by_folder and set(map(str.lower, labels)) <= SPLITS - set(map(str.lower, names)):
        raise InputError(f"{source} holds the splits {listed(labels)}. Give one, as in {source}/{labels[-1]}.")

    def refuse(unknown: Sequence[str], problem: str) -> InputError:
        misfits = set(unknown)
        rows = np.flatnonzero(np.array([label in misfits for label in distinct])[places])
        where = f"{len(rows):,}, such as at {listed(found.name(int(row)) for row in rows[:NAMED])}"
        forms = _counted(unknown, distinct, places, found), where
        return MisfitLabels(*(f"{source} has labels that {problem.replace('{}', form, 1)}" for form in forms))

    kind, mapped, class_names = _map(labels, found, scores, count, own, given, refuse)
    values = np.zeros(len(distinct), np.int64 if kind == "classes" else np.float64)
    values[present] = mapped
    return MappedLabels(kind, values[places], present[places], class_names)


def are_reordered(first: Sequence[str] | None, second: Sequence[str] | None) -> bool:
    """Returns whether two models name the same classes in unlike orders."""
    ours, theirs = (list(map(_key, names or [])) for names in (first, second))
    return ours != theirs and sorted(ours) == sorted(theirs)


def check_same_meaning(first: MappedLabels, second: MappedLabels, source: object) -> None:
    """Refuses numbers as labels of two models that order their classes differently."""
    if first.kind == second.kind == "classes" and are_reordered(first.class_names, second.class_names):
        ours, theirs = (np.array(list(map(_key, each.class_names or []))) for each in (first, second))
        if (ours[first.values] != theirs[second.values])[first.present].any():
            raise InputError(
                f"The labels of {source} are numbers, and the models number their classes differently: "
                f"{listed(first.class_names or [])} against {listed(second.class_names or [])}. "
                "Write the classes' names as the labels."
            )


def labels_as_given(found: Collection) -> MappedLabels:
    """Returns numbers as floats and any other labels as text, for a function of the user's to make sense of."""
    assert found.labels is not None
    distinct, places = _distinct(found.labels)
    present = np.array([label.lower() not in NO_LABEL for label in distinct])
    numbers = [_number(label) if there else 0.0 for label, there in zip(distinct, present, strict=True)]
    if None in numbers:
        return MappedLabels("arrays", np.array(distinct, object)[places], present[places], None)
    return MappedLabels("numbers", np.array(numbers)[places], present[places], None)


def _distinct(labels: Array) -> tuple[list[str], Array]:
    """Returns each label once, as text, and the place of each sample's among them."""
    if labels.dtype.kind in "OUS":
        seen: dict[str, int] = {}
        places = np.fromiter((seen.setdefault(str(label).strip(), len(seen)) for label in labels), np.int64)
        return list(seen), places
    values, places = np.unique(labels.astype(np.float64), return_inverse=True)
    return [repr(value).removesuffix(".0") for value in values.tolist()], places


def _counted(unknown: Sequence[str], distinct: list[str], places: Array, found: Collection) -> str:
    counts, firsts = np.bincount(places), np.unique(places, return_index=True)[1]
    index = {label: place for place, label in enumerate(distinct)}
    ranked = sorted((index[label] for label in unknown), key=lambda place: -counts[place])
    shown = [f"{distinct[i][:40]!r} ({counts[i]:,}, first at {found.name(int(firsts[i]))})" for i in ranked[:6]]
    rest = f" and {len(ranked) - 6:,} more, {counts[ranked].sum():,} samples in all" if len(ranked) > 6 else ""
    return ", ".join(shown) + rest


def _map(
    labels: list[str],
    found: Collection,
    scores: int | None,
    count: int | None,
    own: list[str] | None,
    given: list[str] | None,
    refuse: Callable[[Sequence[str], str], InputError],
) -> tuple[LabelKind, Sequence[float], list[str] | None]:
    matches = [(names, _by_name(labels, names)) for names in (own, given) if names]
    for _, matched in matches:
        if len(matched) == len(labels):
            if given and own and matched is not matches[0][1]:
                _check_same_order(own, given, refuse)
            return "classes", [matched[label] for label in labels], own or given
    numbers = [_number(label) for label in labels]
    if None not in numbers:
        values = np.array(numbers, np.float64)
        if (values != np.round(values)).any() or (scores == 1 and not set(numbers) <= {0, 1}):
            if infinite := [label for label, value in zip(labels, values, strict=True) if np.isinf(value)]:
                raise refuse(infinite, "are not finite: {}. Mend or remove those samples.")
            return "numbers", values.tolist(), None
        if own and given:
            _check_same_order(own, given, refuse)
        _check_indices(labels, values, found, count or len(own or given or []) or None, bool(given), refuse)
        return "classes", values.tolist(), own or given
    wordnet = count == len(labels) and all(map(_WORDNET_ID.fullmatch, labels))
    words = [label for label, number in zip(labels, numbers, strict=True) if number is None]
    if len(words) < len(labels) and not any(matched for _, matched in matches):
        raise refuse(words, "are no numbers, as the others are: {}. Mend or remove those samples.")
    if matches and not wordnet:
        names, matched = max(matches, key=lambda match: len(match[1]))
        raise refuse(
            [label for label in labels if label not in matched],
            f"name no class of the model, or more than one: {{}}. Its classes are {listed(names)}. "
            f"Use those names or their numbers from 0, or remove those samples. For names of your own, {_LIST_THEM}.",
        )
    order = _sorted_classes(labels, count, refuse)
    if not wordnet:
        numbered = listed((f"{name} = {place}" for place, name in enumerate(order)), 12)
        found.notes.say("class-order", f"The {len(order):,} classes were numbered alphabetically: {numbered}")
    places = {label: place for place, label in enumerate(order)}
    return "classes", [places[label] for label in labels], own or order


def _number(label: str) -> float | None:
    try:
        return _TRUTH[label.lower()] if label.lower() in _TRUTH else None if "_" in label else float(label)
    except ValueError:
        return None


def _key(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).casefold())).strip()


def _by_name(labels: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Returns the class of each label that names just one: exactly, whatever its case, or by one of its synonyms."""
    forms: list[Callable[[str], list[str]]] = [
        lambda name: [name],
        lambda name: [_key(name)],
        lambda name: [_key(name.split(",")[0])],
        lambda name: list(map(_key, name.split(","))),
    ]
    matched: dict[str, int] = {}
    left = list(labels)
    for level, form in enumerate(forms):
        classes: dict[str, set[int]] = {}
        for place, name in enumerate(names):
            for key in form(name):
                classes.setdefault(key, set()).add(place)
        # The key of -1 would be that of 1.
        hits = {label: classes.get(_key(label) if level and label[0] != "-" else label, set()) for label in left}
        matched |= {label: min(places) for label, places in hits.items() if len(places) == 1}
        left = [label for label in left if not hits[label]]
    return matched


def _check_same_order(own: list[str], given: list[str], refuse: Callable[[Sequence[str], str], InputError]) -> None:
    if moved := [name for name, place in _by_name(given, own).items() if given[place : place + 1] != [name]]:
        raise refuse(
            [], f"{CLASSES_FILE} puts in another order than the model's: {listed(moved)}. List them as {listed(own)}."
        )


def _check_indices(
    labels: list[str],
    values: Array,
    found: Collection,
    count: int | None,
    listed_by_user: bool,
    refuse: Callable[[Sequence[str], str], InputError],
) -> None:
    outside = [label for label, value in zip(labels, values, strict=True) if not 0 <= value < (count or 2**31)]
    if outside:
        classes = f"whose {count:,} classes are 0 to {count - 1}" if count else "whose classes count from 0"
        from_one = values.min() >= 1 and values.max() == count
        advice = "If they count from 1, subtract 1." if from_one else "Mend or remove those samples."
        raise refuse(outside, f"are no class of the model, {classes}: {{}}. {advice}")
    if count and count > 2 and values.min() == 1 and len(set(values)) == count - 1:
        found.notes.say(ASSUMED, "Every class but 0 has samples. The labels were taken to count from 0 all the same")
    by_number = [label for _, label in sorted(zip(values, labels, strict=True))]
    if found.by_folder and not listed_by_user and by_number != sorted(labels):
        found.notes.say(
            "class-order",
            f"The names of the {len(labels):,} folders were taken as the classes' numbers, though training code that "
            f"sorts them as text has {listed(sorted(labels))}",
        )


def _sorted_classes(
    labels: list[str], count: int | None, refuse: Callable[[Sequence[str], str], InputError]
) -> list[str]:
    """Returns the order of torchvision, Keras and scikit-learn, unless a person would sort the names another way."""
    order = sorted(labels)
    if len(labels) != count or len(set(map(_key, labels))) < len(labels):
        has = f"has {count:,} classes and " if count else ""
        raise refuse(labels, f"are {len(labels):,} names: {{}}. The model {has}names none, so {_LIST_THEM}.")
    by_eye = sorted(labels, key=lambda label: natural(label.casefold()))
    if doubtful := [label for label, other in zip(order, by_eye, strict=True) if label != other]:
        raise refuse(
            doubtful, f"can be sorted in more than one way: {{}}. The model names no classes, so {_LIST_THEM}."
        )
    return order
