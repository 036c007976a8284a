"""What a format's reader finds: one run of another tool, in the catalog's metrics and base units."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fairlap.catalog.index import CATALOG
from fairlap.record.observations import Device, Note, Runtime, Summary
from fairlap.record.trace import Trace

MIB = 1 << 20
NS_PER = {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9, "seconds": 1e9}


@dataclass
class ToolRun:
    runtime: Runtime
    name: str = ""  # Of the model or test, where the log gives one.
    device: Device | None = None
    threads: int | None = None
    settings: dict[str, bool | int | float | str] = field(default_factory=dict)
    summaries: dict[str, Summary] = field(default_factory=dict)
    samples: dict[str, list[float]] = field(default_factory=dict)
    trace: Trace | None = None
    traced: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None  # The trace's times and totals.
    notes: list[Note] = field(default_factory=list)
    failure: str | None = None

    @property
    def measured(self) -> bool:
        return bool(self.summaries or self.samples or self.trace)

    def name_after(self, model: str) -> None:
        self.name = base_name(model)
        if self.name != model:
            self.settings["model"] = model

    def add_value(self, metric: str, value: float) -> None:
        if _is_measurement(metric, value):
            self.summaries[metric] = Summary(value=value)

    def add_mean(
        self,
        metric: str,
        value: float,
        count: int | None = None,
        least: float | None = None,
        most: float | None = None,
        stddev: float | None = None,
    ) -> None:
        if _is_measurement(metric, value):
            least, most, stddev = (x if x is not None and 0 <= x < math.inf else None for x in (least, most, stddev))
            count = count if count and count > 0 else None
            self.summaries[metric] = Summary(
                value=value, statistic="mean", count=count, min=least, max=most, stddev=stddev
            )

    def add_samples(self, metric: str, values: Iterable[float]) -> None:
        """A 0 among other samples stays: it is a time below the tool's resolution."""
        kept = [value for value in values if value == 0 or _is_measurement(metric, value)]
        if any(_is_measurement(metric, value) for value in kept):
            self.samples.setdefault(metric, []).extend(kept)

    def note(self, code: str, message: str) -> None:
        self.notes.append(Note(code=code, message=message))

    def mark_emulated(self, device: Device) -> None:
        """Gives the run this device, as one that only stands in for a phone."""
        self.device = replace(device, emulator=True)
        self.note("emulator", "This is an emulator or a simulator: its times say nothing about a phone's.")

    def note_left_out(self, names: Iterable[str]) -> None:
        if listed := sorted(set(names)):
            more = f" and {len(listed) - 8} more" if len(listed) > 8 else ""
            self.note("unknown-metric", f"The log also gives {'; '.join(listed[:8])}{more}.")


def _is_measurement(metric: str, value: float) -> bool:
    """Returns whether the value was measured. Tools print 0, -1 or inf for what they did not measure."""
    return math.isfinite(value) and abs(value) < 1e30 and (value > 0 or CATALOG[metric].any_sign)


def base_name(path: str) -> str:
    """Returns the last part of a path from any system."""
    return path.replace("\\", "/").rpartition("/")[2]
