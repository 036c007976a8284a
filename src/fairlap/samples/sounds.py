"""From a waveform to the input of a model that takes it, or its spectrogram."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fairlap.formats.dtypes import is_float
from fairlap.formats.tensors import Array
from fairlap.record.model import Slot
from fairlap.samples.preprocessing import SoundSteps
from fairlap.samples.spectrograms import log_mel, samples_in

_LEAST_SAMPLES = 1000  # A shorter row of floats is one of features.


def takes_waveform(slots: Sequence[Slot]) -> bool:
    """Returns whether a method's first input is one long row of real numbers, with at most a mask beside it."""
    slot, shape = slots[0], slots[0].shape or ()
    row = sum(size > 1 for size in shape) == 1 and (
        max(shape) >= _LEAST_SAMPLES or shape.index(max(shape)) in slot.free_axes
    )
    masks = all("mask" in (other.name or "") for other in slots[1:])
    return row and masks and bool(slot.scale or is_float(slot.dtype or ""))


def prepare_sound(
    wave: Array, rate: int, steps: SoundSteps, slots: Sequence[Slot], altered: Callable[[str], None]
) -> list[Array]:
    """Returns the spectrogram, or the waveform and any mask. `altered` is told of each change that this takes."""
    if rate != steps.rate:
        from scipy.signal import resample_poly  # Slow to load.

        common = math.gcd(rate, steps.rate)
        wave = resample_poly(wave, steps.rate // common, rate // common).astype(np.float32)
        altered(f"Sounds were resampled to {steps.rate:,} Hz")
    slot, shape = slots[0], list(slots[0].shape or ())
    axis = shape.index(max(shape))
    if steps.mel:
        shape[axis] = samples_in(steps.mel)
    elif axis in slot.free_axes or (slot.bounded and len(wave) < shape[axis]):
        shape[axis] = len(wave)
    if len(wave) != (length := shape[axis]):
        altered(f"Sounds were {'cut' if len(wave) > length else 'padded with silence'} to {length:,} samples")
    wave = wave[:length]
    if steps.normalize:
        wave = (wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)
    if steps.mel:
        return [log_mel(wave, steps.rate, steps.mel)[None]]
    mask = np.arange(length) < len(wave)
    masks = [mask.astype(other.dtype).reshape(1, -1) for other in slots[1:]]
    return [np.pad(wave, (0, length - len(wave))).reshape(shape), *masks]
