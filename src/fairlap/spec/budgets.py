"""A budget as people write it: a metric's name, and its limit with a unit."""

from fairlap.catalog.units import quantity, read_quantity
from fairlap.errors import InputError
from fairlap.spec.values import Reader, nearest

_EXAMPLES = {"ns": 30e6, "bytes": 30e6, "share": 0.3}  # By unit. For any other it is 30.


def budgeted() -> dict[str, str]:
    """Returns the unit of each metric that can have a budget."""
    from fairlap.catalog.index import CATALOG  # `--help` would wait for every feature's definitions.

    return {name: entry.unit for name, entry in CATALOG.items() if entry.kind == "metric"}


def read_budget(name: str, value: object) -> float:
    """Returns a limit such as "30 ms" in its metric's own unit. Raises InputError."""
    units = budgeted()
    if name not in units:
        raise InputError(f"{name} is not a budget. The nearest is {nearest(name, units)}.")
    try:
        return read_quantity(str(value), units[name])
    except ValueError:
        example = quantity(_EXAMPLES.get(units[name], 30), units[name], digits=2)
        raise InputError(f'{name} is {value!r:.60}. Give a number with its unit, such as "{example}".') from None


def _budget(given: object) -> tuple[str, float]:
    """The command line gives "latency=30ms", and Python an item of a dict."""
    match given.split("=") if isinstance(given, str) else given:
        case str(name), limit:
            return name.strip(), read_budget(name.strip(), limit)
    raise ValueError(given)


BUDGET = Reader("METRIC=LIMIT", "a metric with its limit, such as latency=30ms", _budget)
