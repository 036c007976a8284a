"""Chooses how one sample of a collection becomes one array for each of a method's inputs."""

from collections.abc import Callable, Sequence
from typing import Any

from fairlap.errors import InputError
from fairlap.formats.dtypes import is_float
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot
from fairlap.samples.collection import Collection, SampleKind, named_arrays, to_numpy
from fairlap.samples.fitting import assign
from fairlap.samples.hub import OWN_STEPS
from fairlap.samples.notes import ASSUMED, listed
from fairlap.samples.pictures import prepare_picture
from fairlap.samples.preprocessing import PictureSteps, SoundSteps
from fairlap.samples.recipes import Recipe
from fairlap.samples.sounds import prepare_sound, takes_waveform
from fairlap.samples.texts import TextEncoder

# From an item, the sample's name, and a function to tell of what was altered.
Encode = Callable[[Any, str, Callable[[str], None]], list[Array]]


def choose_encoding(
    found: Collection, recipe: Recipe, slots: Sequence[Slot], model: object, tokens: int | None = None
) -> Encode:
    """Returns the function for this kind of sample, or refuses if nothing says how the model takes it."""
    steps = recipe.steps
    if recipe.function:
        return _by_function(found.kind, recipe, slots)
    if found.kind == "tensors":
        return lambda item, name, altered: [item[key] for key in assign(item, slots, name)]
    if recipe.lender and steps.has_steps:
        found.notes.say(ASSUMED, f"It has no preprocessing saved beside it, and took that of {recipe.lender.name}")
    if found.kind == "texts" and steps.text:
        encoder = TextEncoder(steps.text, slots, model, found.notes, tokens)
        return lambda item, name, altered: encoder.encode(item, altered)
    if found.kind == "pictures" and steps.picture and len(slots) == 1:
        return _of_pictures(steps.picture, slots[0])
    takes_sound = len(slots) == 1 if steps.sound and steps.sound.mel else takes_waveform(slots)
    if found.kind == "sounds" and takes_sound and (steps.sound or not steps.has_steps):
        return _of_sounds(found, steps.sound, slots)
    if steps.has_steps:
        kind = "pictures" if steps.picture else "texts" if steps.text else "sounds"
        raise InputError(
            f"The samples are {found.kind}, {recipe.origin} is for {kind}, and {model} takes {listed(slots)}. "
            f"Check --data. Otherwise: {OWN_STEPS}"
        )
    raise InputError(
        steps.refused
        or f"The samples are {found.kind}, and nothing says how they become the inputs of {model}: {listed(slots)}. "
        "Give --preprocess the Hugging Face model that it came from, or file.py:function."
    )


def _by_function(kind: SampleKind, recipe: Recipe, slots: Sequence[Slot]) -> Encode:
    def encode(item: Any, name: str, altered: Callable[[str], None]) -> list[Array]:
        assert recipe.function
        if kind == "tensors":
            item = {key: values.copy() for key, values in item.items()}  # The function may write to them.
            item = next(iter(item.values())) if len(item) == 1 else item
        try:
            made = recipe.function(*(item if isinstance(item, tuple) else (item,)))
            arrays = {key: to_numpy(part) for key, part in named_arrays(made).items()}
        except (Exception, SystemExit) as error:
            raise InputError(f"{recipe.origin} failed on {name}: {type(error).__name__}: {error}. Mend it.") from error
        if not arrays or any(values.dtype.kind in "OUS" for values in arrays.values()):
            raise InputError(
                f"{recipe.origin} returned a {type(made).__name__} for {name}. "
                "Return an array, or a tuple or a dict with one for each input."
            )
        return [arrays[key] for key in assign(arrays, slots, f"What {recipe.origin} returned")]

    return encode


def _of_pictures(steps: PictureSteps, slot: Slot) -> Encode:
    raw = (steps.scale, steps.mean, steps.std) == (1, (0,), (1,)) and slot.dtype == "uint8"
    takes_reals = bool(slot.scale) or is_float(slot.dtype or "")
    last = len(slot.shape or ()) == 3 and (slot.shape or ())[-1] == 3  # With a batch axis, either layout is fitted.

    def encode(item: Any, name: str, altered: Callable[[str], None]) -> list[Array]:
        values = prepare_picture(item, steps)
        values = values.astype("uint8") if raw and not takes_reals else values
        return [values.transpose(1, 2, 0) if last else values]

    return encode


def _of_sounds(found: Collection, steps: SoundSteps | None, slots: Sequence[Slot]) -> Encode:
    rates: dict[int, str] = {}

    def encode(item: Any, name: str, altered: Callable[[str], None]) -> list[Array]:
        wave, rate = item
        if not steps:
            rates.setdefault(rate, name)
            if len(rates) > 1:
                both = listed(f"{each:,} Hz in {where}" for each, where in rates.items())
                raise InputError(
                    f"The sounds have unlike rates ({both}), and nothing says which the model takes. "
                    'Give --preprocess a .json such as {"sound": {"rate": 16000}}.'
                )
            found.notes.say(ASSUMED, f"The model was given the sounds as they are, at {rate:,} Hz and from -1 to 1")
        return prepare_sound(wave, rate, steps or SoundSteps(rate=rate), slots, altered)

    return encode
