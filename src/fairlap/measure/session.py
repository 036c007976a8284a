"""One pass of rounds, as the scenarios that take part in it see it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from fairlap.devices import OpenDevice
from fairlap.measure.inputs.feed import Lender
from fairlap.measure.launches import Subject
from fairlap.measure.rounds import Schedule
from fairlap.measure.turns import take_turn
from fairlap.record.store import Record
from fairlap.runtimes.target import Target
from fairlap.spec.keywords import Progress
from fairlap.spec.options import Spec


@dataclass(kw_only=True)
class Session:
    spec: Spec
    targets: list[Target]
    device: OpenDevice
    record: Record
    progress: Progress
    schedule: Schedule
    scratch: Path  # A folder that lasts as long as the session.
    step: str = ""  # It ends each label, where a command measures its models in several ways.
    lender: Lender | None = None
    subjects: list[Subject] = field(default_factory=list)
    # These are written once the record is saved, so that a full disk doesn't cost the record too.
    files: dict[Path, Callable[[], None]] = field(default_factory=dict)
    held: ExitStack = field(default_factory=ExitStack)

    def hold_device(self) -> None:
        """Waits for the device, and keeps it to the session's end. Faults in the user's files are found before this."""
        self.held.enter_context(take_turn(self.device, self.progress, self.spec.timeout))
