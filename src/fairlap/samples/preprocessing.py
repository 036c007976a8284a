"""How a model's inputs are made from pictures, texts or sounds, and what its inputs and classes are called."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from fairlap.errors import InputError
from fairlap.formats.companions import find_companion
from fairlap.formats.sniff import read_start
from fairlap.record.model import Method

_Size = Annotated[int, Meta(ge=1, le=1 << 14)]
_Levels = Annotated[tuple[float, ...], Meta(min_length=1, max_length=3)]
Filter = Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]  # In the order of Pillow's numbers.


class PictureSteps(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """They are taken in the order of these fields."""

    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    # These two are apart because msgspec 0.23 crashes on a union of a bounded number and a tuple.
    shorter_side: _Size | None = None
    resize: tuple[_Size, _Size] | None = None  # Height and width.
    filter: Filter = "bilinear"
    crop: tuple[_Size, _Size] | None = None  # Around the centre.
    crop_rounds: bool = False  # An odd margin's half is rounded to even, as by torchvision, and not down.
    scale: float = 1
    mean: _Levels = (0,)
    std: _Levels = (1,)

    def __post_init__(self) -> None:
        if self.shorter_side and self.resize:
            raise ValueError("shorter_side and resize can't both be given")
        if not all(self.std) or {len(self.mean), len(self.std)} - {1, 1 if self.channels == "grey" else 3}:
            raise ValueError("mean and std take one number, or one for each channel, and std no 0")


class TextSteps(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    tokenizer: dict[str, Any]  # As in a tokenizer.json.
    pad_id: int = 0
    pad_left: bool = False
    cut_left: bool = False
    max_tokens: int | None = None  # For an input of any length.


class MelSteps(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A log-mel spectrogram, from which `mean` is taken and which is then divided by `std`."""

    style: Literal["whisper", "kaldi"]
    bands: Annotated[int, Meta(ge=1, le=1024)]
    frames: _Size
    mean: float = 0
    std: Annotated[float, Meta(gt=0)] = 1


class SoundSteps(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    rate: Annotated[int, Meta(ge=1, le=10**6)]
    normalize: bool = False  # To a mean of 0 and a variance of 1.
    mel: MelSteps | None = None  # Without it, the model takes the waveform.


class Preprocessing(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    inputs: list[str] = []  # The names of the tensor inputs, in order.
    class_names: list[str] | None = None
    picture: PictureSteps | None = None
    sound: SoundSteps | None = None
    refused: str | None = None  # Why the model's own steps aren't here.
    text: TextSteps | None = None

    @property
    def has_steps(self) -> bool:
        return bool(self.picture or self.text or self.sound)


def read_preprocessing(path: Path) -> Preprocessing:
    """Returns the description in a file."""
    read_start(path)
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Preprocessing)
    except ValueError as error:
        raise InputError(f"{path} describes no preprocessing: {error}. Mend it, or export the model again.") from error


def saved_beside(model: Path) -> Preprocessing:
    """Returns what `export` saved beside the model, which may be nothing."""
    path = find_companion(model, "preprocessing")
    return read_preprocessing(path) if path else Preprocessing()


def with_input_names(method: Method, names: list[str]) -> Method:
    """Returns the method with these names for its tensor inputs, if its own format keeps none."""
    tensors = [slot for slot in method.inputs if slot.kind == "tensor"]
    if len(names) != len(tensors) or any(slot.name for slot in tensors):
        return method
    left = iter(names)
    return replace(method, inputs=[replace(s, name=next(left)) if s.kind == "tensor" else s for s in method.inputs])
