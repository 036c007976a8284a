"""Which saved runs are evidence about one side of a comparison, and which side is whose baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fairlap.errors import InputError
from fairlap.record import identity
from fairlap.record.observations import Case
from fairlap.record.store import Record

# These differ between runtimes whatever the user asks for. Every other setting counts.
_OF_ONE_RUNTIME = ("method", "load_mode", *identity.RUNTIME_SETUP)
_LAUNCHING_SECONDS = 5  # By about this much, a short run can outlast its --time.


@dataclass(frozen=True, eq=False)
class SavedRun:
    """One case of one record."""

    record: Record
    case: Case

    def hardware(self) -> dict[str, object]:
        return identity.hardware(self.record.header, self.case)

    def conditions(self) -> dict[str, object]:
        """All that should be alike on two sides."""
        case, device = self.case, self.record.header.device
        machine = {"machine": device and device.identity, "governor": device and device.governor}
        inputs = {"shapes": identity.shapes(case), "inputs": case.inputs and case.inputs.sha256[:12]}
        return self.hardware() | machine | identity.settings(case) | inputs

    def unlike(self, other: "SavedRun") -> list[tuple[str, object, object]]:
        """Returns each condition that makes a ratio of the two say nothing of their models, with both values."""
        ours, theirs = self._work(), other._work()
        across = self.case.runtime.name != other.case.runtime.name
        names = [name for name in ours | theirs if not (across and name in _OF_ONE_RUNTIME)]
        found = [(name, ours.get(name), theirs.get(name)) for name in names if ours.get(name) != theirs.get(name)]
        plans = self.record.header.plan, other.record.header.plan
        heated = [round(plan.duration / 1e9) for plan in plans if plan and plan.sustained]
        if len(heated) == 2 and max(heated) > 1.25 * min(heated) + _LAUNCHING_SECONDS:
            found.append(("seconds sustained", heated[0], heated[1]))
        return found

    def _work(self) -> dict[str, object]:
        case, device = self.case, self.record.header.device
        # Runtimes order inputs and their axes differently.
        sizes = sorted(math.prod(each.shape) for each in case.inputs.timed) if case.inputs else None
        work = identity.settings(case) | {"governor": device and device.governor, "input sizes": sizes}
        return {name: value for name, value in work.items() if name != "runner"}  # A comparison allows for that.

    @cached_property
    def side(self) -> str:
        """Equal for runs that are evidence about one side. Imports have no launches to pool, so each stands alone."""
        return str(id(self.case)) if self.record.header.command == "import" else self.identity

    @cached_property
    def identity(self) -> str:
        """Equal for runs of one case. Machines of one kind count as one, as a CI service's do."""
        runtime = (self.case.runtime.name, self.case.runtime.version, self.case.runtime.build)
        return repr((identity.contents(self.case) or self.case.label, runtime, self.conditions() | {"machine": None}))


Side = list[SavedRun]  # Runs of one case, oldest first.


def group_sides(arguments: Sequence[Sequence[SavedRun]]) -> tuple[list[Side], list[Side]]:
    """Runs of one case make one side, so a shell pattern can name them, unless nothing would be left to compare."""
    seen: set[tuple[object, str]] = set()
    fresh: list[list[SavedRun]] = []
    for argument in arguments:  # A record named twice is no more evidence than once.
        keys = [(run.record.header.created, run.case.label) for run in argument]
        fresh.append([run for run, key in zip(argument, keys, strict=True) if key not in seen])
        seen.update(keys)
    in_base = {run.side for run in fresh[0]}
    repeated = [a for a in fresh[1:] if all(run.side in in_base for run in a)]
    if len(repeated) == len(fresh) - 1:
        return _by_case(fresh[0]), [side for argument in arguments[1:] for side in _by_case(argument)]
    again = [run for argument in repeated for run in argument]
    rest = [run for argument in fresh[1:] if argument not in repeated for run in argument]
    return _by_case(fresh[0] + again), _by_case(rest)


def _by_case(runs: Sequence[SavedRun]) -> list[Side]:
    groups: dict[str, Side] = {}
    for run in runs:
        groups.setdefault(run.side, []).append(run)
    sides = [[run for run in group if not run.case.failure] or group for group in groups.values()]
    return [one_a_record(sorted(side, key=lambda run: run.record.header.created)) for side in sides]


def one_a_record(runs: list[SavedRun]) -> list[SavedRun]:
    """Cases that were measured together show no drift between runs."""
    return list({(run.record.header.created, run.side): run for run in runs}.values())


def baseline_for(new: Side, bases: list[Side]) -> Side:
    case = new[-1].case
    by_label = [base for base in bases if base[-1].case.label == case.label]
    by_identity = [base for base in bases if base[-1].identity == new[-1].identity]
    by_settings = [
        base for base in bases if (base[-1].case.threads, base[-1].case.settings) == (case.threads, case.settings)
    ]
    by_test = [base for base in bases if base[-1].case.settings.get("test") == case.settings.get("test", "")]
    by_threads = [base for base in bases if case.threads and base[-1].case.threads == case.threads]
    for found in (bases, by_label, by_identity, by_settings, by_test, by_threads):
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"The baseline holds {len(bases)} cases ({', '.join(base[-1].case.label for base in bases[:6])}), and not "
        f"just one of them matches {case.label} by label or by settings. Give records of one case."
    )
