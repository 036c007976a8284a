"""From a text, or a pair of them, to a model's token ids, mask and token types."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fairlap.errors import InputError, require_extra
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot
from fairlap.samples.notes import ASSUMED, SampleNotes, listed
from fairlap.samples.preprocessing import TextSteps

# The first that matches an input's name says what it takes.
_ROLES = {"attention_mask": "mask", "type_ids": "type|segment", "positions": "position", "ids": "ids|token"}
_USUAL_ORDER = ("ids", "attention_mask", "type_ids")
_MAX_TYPES = 16  # An embedding with more rows is not one of token types.


def load_tokenizer(steps: Mapping[str, Any], source: object) -> Any:
    """Returns the tokenizer that a tokenizer.json describes, with no padding or cutting of its own."""
    require_extra("data", "Tokenizing", "tokenizers")
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_str(json.dumps({**steps, "padding": None, "truncation": None}))
    except Exception as error:  # The tokenizers library raises the base class.
        raise InputError(f"The tokenizer of {source} can't be read: {error}. Save it again.") from error


def fixed_length(slots: Sequence[Slot]) -> int | None:
    """Returns the only number of tokens that a method takes, or None if it takes several."""
    slot, shape = slots[0], slots[0].shape or (1,)
    # A bound doesn't say which axis it is on, unless the other is 1.
    varies = len(shape) - 1 in slot.free_axes or (slot.bounded and slot.elements == shape[-1])
    return None if varies else shape[-1]


class TextEncoder:
    """Tokenizes for one method. Where it takes any length, texts are padded only to `at_least` tokens."""

    def __init__(
        self, steps: TextSteps, slots: Sequence[Slot], model: object, notes: SampleNotes, at_least: int | None = None
    ) -> None:
        self._slots, self._roles = slots, _roles(slots, model, notes)
        self._tokenizer = load_tokenizer(steps.tokenizer, model)
        fixed, bound = fixed_length(slots), (slots[0].shape or (1,))[-1] if slots[0].bounded else None
        self._most = fixed or bound or steps.max_tokens
        if self._most:
            self._tokenizer.enable_truncation(self._most, direction="left" if steps.cut_left else "right")
        if length := fixed or (at_least if "attention_mask" in self._roles else None):
            side = "left" if steps.pad_left else "right"
            length = min(length, self._most or length)
            self._tokenizer.enable_padding(direction=side, pad_id=steps.pad_id, length=length)

    def encode(self, texts: Sequence[str], altered: Callable[[str], None]) -> list[Array]:
        """Returns a row for each input. `altered` is told if the text was cut."""
        if len(texts) > 2:
            raise InputError(f"A sample has {len(texts)} texts, and a tokenizer takes one or a pair. Leave some out.")
        encoding = self._tokenizer.encode(*texts)
        if encoding.overflowing:
            altered(f"Texts were cut to {self._most:,} tokens")
        rows = (range(len(encoding)) if role == "positions" else getattr(encoding, role) for role in self._roles)
        return [np.array(row, slot.dtype) for row, slot in zip(rows, self._slots, strict=True)]


def _roles(slots: Sequence[Slot], model: object, notes: SampleNotes) -> list[str]:
    """Returns what each input takes, by its name or else by the embedding that it indexes."""
    named = [next((role for role, words in _ROLES.items() if re.search(words, s.name or "", re.I)), "") for s in slots]
    indexed = [
        "attention_mask" if not slot.index_limit else "type_ids" if slot.index_limit <= _MAX_TYPES else "ids"
        for slot in slots
    ]
    ranks = {len(slot.shape or ()) for slot in slots}
    if ranks <= {1, 2} and any("int" in (slot.dtype or "") for slot in slots):
        for roles in (named, indexed):
            if all(roles) and "ids" in roles and len(set(roles)) == len(roles):
                return roles
        if len(slots) <= len(_USUAL_ORDER) and not any(named[1:]):
            if len(slots) > 1:
                order = listed(["token ids", "attention mask", "token types"][: len(slots)])
                notes.say(ASSUMED, f"The model's inputs have no telling names, and were taken to be: {order}")
            return list(_USUAL_ORDER[: len(slots)])
    raise InputError(
        f"{model} takes {listed(f'{slot.name or place} {slot}' for place, slot in enumerate(slots))}, which is not "
        "what a tokenizer gives. Make its inputs with --preprocess file.py:function."
    )
