"""Labels for things of one name, made from the facts that tell them apart."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

Facts = dict[str, str]  # Words for a label, by what they are about.
_LONGEST_VALUE = 20


def facts_of(values: Mapping[str, object]) -> Facts:
    """Returns `name=value` for each value that a label has room for."""
    return {
        name: f"{name}={value}"
        for name, value in values.items()
        if value is not None and len(str(value)) <= _LONGEST_VALUE
    }


def tell_apart(labels: Sequence[str], facts: Sequence[Facts]) -> list[str]:
    """Returns each label, followed by those of its facts that tell it from its namesakes."""
    namesakes, longer = defaultdict(list), list(labels)
    for index, label in enumerate(labels):
        namesakes[label].append(index)
    for label, indices in namesakes.items():
        for index, words in zip(indices, _telling([facts[index] for index in indices]), strict=True):
            longer[index] = " ".join([label, *filter(None, words)])
    return longer


def _telling(namesakes: list[Facts]) -> list[tuple[str, ...]]:
    """Each one's facts, without those that tell no more of them apart. Facts that all have are tried first."""
    told: list[tuple[str, ...]] = [()] * len(namesakes)
    for name, _ in Counter(name for facts in namesakes for name in facts).most_common():
        longer = [(*words, facts.get(name, "")) for words, facts in zip(told, namesakes, strict=True)]
        if len(set(longer)) > len(set(told)):
            told = longer
    return told
