"""What the exporting process finds out about a model's sensitivity to rounding, without lowering it."""

from typing import Literal

from msgspec import Struct

# With one range for each tensor from calibration, or with a range taken at each inference from each row or tensor.
Rounding = Literal["static", "by-row", "by-tensor"]
STUDY_FILE, FINGERPRINT_FILE = "study.json", "fingerprint"


class Site(Struct):
    """One tensor that int8 rounds. It stays in float only if all its layers do."""

    layers: list[str]
    noise: float  # The variance that its rounding adds to the model's outputs, as a share of their own.


class Study(Struct):
    weights: dict[str, int] = {}  # How many each layer has, by the name that `export --keep-float` takes.
    sites: dict[Rounding, list[Site]] = {}
    rewrites: dict[str, list[str]] = {}  # By format, those that would change the model, in order of their names.
