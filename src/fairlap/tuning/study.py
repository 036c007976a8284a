"""What the exporting process finds out about a model, and its sensitivity to rounding, without lowering it."""

from typing import Literal

from msgspec import Struct

# The first two have ranges from calibration: for every tensor, or only for the inputs of layers that have weights. The
# others take the ranges of those inputs at each inference, from each row or from the whole tensor.
Rounding = Literal["static", "static-inputs", "by-row", "by-tensor"]
ANSWER_FILE = "answer.json"


class Survey(Struct):
    fingerprint: str  # A hash of the model's graph, weights, example and preprocessing.
    rewrites: dict[str, list[str]] = {}  # By format, those that would change the model, in order of their names.
    language_model: bool = False


class Site(Struct):
    """One tensor that int8 rounds. It stays in float only if all its layers do."""

    layers: list[str]
    noise: float  # The variance that its rounding adds to the model's outputs, as a share of their own.


class Study(Struct):
    weights: dict[str, int] = {}  # How many each layer has, by the name that `export --keep-float` takes.
    sites: dict[Rounding, list[Site]] = {}
