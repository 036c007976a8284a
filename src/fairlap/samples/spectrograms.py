"""Log-mel spectrograms, as Whisper and the Audio Spectrogram Transformer take them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fairlap.formats.tensors import Array
from fairlap.samples.preprocessing import MelSteps

WINDOW, HOP = 400, 160  # In samples: 25 ms and 10 ms at 16 kHz.


def samples_in(steps: MelSteps) -> int:
    """Returns the length of the sound that fills every frame."""
    return steps.frames * HOP + (WINDOW - HOP if steps.style == "kaldi" else 0)


def log_mel(wave: Array, rate: int, steps: MelSteps) -> Array:
    """Returns the spectrogram of a sound of at most that length: Whisper's by band, and Kaldi's by frame."""
    levels = (_whisper if steps.style == "whisper" else _kaldi)(wave.astype(np.float64), rate, steps)
    return ((levels - steps.mean) / steps.std).astype(np.float32)


def _whisper(wave: Array, rate: int, steps: MelSteps) -> Array:
    wave = np.pad(np.pad(wave, (0, samples_in(steps) - len(wave))), WINDOW // 2, "reflect")
    frames = sliding_window_view(wave, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    # Slaney's scale is linear up to 1 kHz, which is 15 mels, and then rises 6.4 times in every 27.
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), steps.bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    filters = _triangles(np.fft.rfftfreq(WINDOW, 1 / rate), edges) * (2 / (edges[2:] - edges[:-2]))[:, None]
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    limited: Array = np.maximum(levels, levels.max() - 8)
    return limited


def _kaldi(wave: Array, rate: int, steps: MelSteps) -> Array:
    frames = sliding_window_view(np.pad(wave, (0, max(WINDOW - len(wave), 0))), WINDOW)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= 0.97 * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW), 512)) ** 2
    mels = np.log1p(np.fft.rfftfreq(512, 1 / rate) / 700)
    filters = _triangles(mels, np.linspace(np.log1p(20 / 700), mels[-1], steps.bands + 2))
    levels = np.log(np.maximum(power @ filters.T, np.finfo(np.float32).eps))
    return np.pad(levels, ((0, steps.frames - len(levels)), (0, 0)))


def _triangles(places: Array, edges: Array) -> Array:
    return np.array([np.interp(places, edges[band : band + 3], [0, 1, 0]) for band in range(len(edges) - 2)])
