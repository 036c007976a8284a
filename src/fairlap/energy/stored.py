"""What a record keeps of a power sensor."""

from typing import Literal

from msgspec import Struct


class SensorChannel(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One of the parts of a device whose energy is added up."""

    name: str
    unit: Literal["J", "W"]  # A counter gives the joules so far, and a gauge the watts at that moment.
    wraps_at: float | None = None


class Energy(Struct, kw_only=True, omit_defaults=True):
    """The readings behind a case's energy. Times are ns by the host's clock, which paces the readings."""

    sensor: str  # rapl, hwmon or odpm.
    channels: list[SensorChannel]
    step: int  # How often its reading was seen to change.
    settling: int  # How long it was given to catch up after the work.
    readings: str  # The name of an array with a row for each reading: the time, and then each channel's value.
    # The name of an array with a row for each block. Four columns are rows of `readings`: the block's first, the last
    # before the work, the first that has settled after it, and its last. The fifth counts the inferences or tokens.
    blocks: str
