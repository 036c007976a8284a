"""The keywords of `fairlap.data`, which reach each reader as they were given."""

from typing import Literal

from fairlap.formats.tables.options import TableOptions
from fairlap.spec.values import Paths, StrPath


class DataOptions(TableOptions, total=False):
    decimal: Literal["point", "comma"] | None
    dates: Literal["dmy", "mdy"] | None
    tokenizer: StrPath | None
    weights: Paths | None
    channel_axis: int | None
    show_personal: bool
    keep_values: bool
    save: StrPath | None
