"""The inputs of a Hugging Face model that takes a sound."""

from typing import Any

import numpy as np
import torch
import transformers

from fairlap.exporting.job import ExportNotice, Send
from fairlap.record.model import Slot
from fairlap.runners.export.subject import SourceModel
from fairlap.runners.export.whole import load_processor
from fairlap.samples.hub import OWN_STEPS, class_names, sound_steps
from fairlap.samples.preprocessing import Preprocessing, SoundSteps
from fairlap.samples.sounds import prepare_sound

SECONDS = 5  # Of the example, where the model takes any length.


def sound_model(source: str, model: Any, send: Send) -> SourceModel:
    """Returns the model with a made-up sound, and the steps by which other sounds become its inputs."""
    extractor = load_processor(source, transformers.AutoFeatureExtractor, "sounds")
    wave = _syllables(extractor.sampling_rate)
    encoded = extractor(wave, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    # Whisper's mask is only for training and for sounds of over 30 s.
    names = [model.main_input_name, *(["attention_mask"] if model.config.model_type != "whisper" else [])]
    inputs = {name: encoded[name] for name in names if name in encoded}
    saved = Preprocessing(class_names=class_names(model.config.id2label or {}))
    try:
        saved.sound = _checked_steps(extractor, wave, inputs[model.main_input_name])
    except ValueError as error:
        saved.refused = f"fairlap can't reproduce the preprocessing of {source}: {error}. {OWN_STEPS}"
        send(ExportNotice(f"Its preprocessing isn't saved, which matters only for --data with sounds. {saved.refused}"))
    return SourceModel(model, (), inputs, preprocessing=saved, takes_any_length=inputs[model.main_input_name].ndim == 2)


def _checked_steps(extractor: Any, wave: Any, theirs: Any) -> SoundSteps:
    """Returns fairlap's description of the extractor, if the two agree."""
    steps = sound_steps(extractor.to_dict())
    [own] = prepare_sound(wave, steps.rate, steps, [Slot(shape=tuple(theirs.shape))], lambda text: None)
    if own.shape != theirs.shape or not torch.allclose(torch.from_numpy(own), theirs, atol=0.01 * float(theirs.std())):
        raise ValueError("its result differs")
    return steps


def _syllables(rate: int) -> Any:
    """Returns a sound with a voice's pitch, spectrum and rhythm, since white noise excites a model as none does."""
    time = np.arange(SECONDS * rate) / rate
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(3 * time)) / rate
    voice = sum(np.sin(n * phase) * (1 + np.sin(n * time + n * n)) / n for n in range(1, 24))
    hiss = np.random.default_rng(0).normal(size=len(time))
    return (0.1 * voice * np.sin(11 * time) ** 2 + 0.003 * hiss).astype(np.float32)
