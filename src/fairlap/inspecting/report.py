"""The reports of `inspect` and `devices`."""

from msgspec import Struct

from fairlap.profiling.report import TensorMemory
from fairlap.record.model import Language, Method
from fairlap.record.observations import Device, State
from fairlap.reports import Warning


class Inspection(Struct, kw_only=True, omit_defaults=True):
    label: str
    runtime: str
    file_size: int
    methods: list[Method]
    language: Language | None = None
    tensor_memory: dict[str, TensorMemory] = {}  # The keys are the methods' names.
    warnings: list[Warning]


class DeviceReport(Struct, kw_only=True):
    device: Device
    state: State
    fit: bool | None  # None where nothing of its state can be read, as on an iPhone.
    warnings: list[Warning]


class DevicesReport(Struct, kw_only=True):
    devices: list[DeviceReport]
    unusable: dict[str, str] = {}  # It gives the reason for each device that is attached and can't be used.
