"""Audio models and encoder-decoders by name, against transformers' own results."""

import json

import numpy as np
import pytest

from fairlap.errors import InputError
from fairlap.exporting.job import ExportJob
from fairlap.record.model import Slot
from fairlap.samples.hub import describe_hub_model
from fairlap.samples.sounds import prepare_sound

torch = pytest.importorskip("torch")
import transformers  # noqa: E402
from sounds_and_pairs import save, tone, write_sounds  # noqa: E402

from fairlap.runners.export import encoder_decoder, hub  # noqa: E402
from fairlap.runners.export.samples import read_samples, recipe_for  # noqa: E402

pytestmark = pytest.mark.export


def load(folder, tokens=None, attention="sdpa"):
    return hub.load(str(folder), hub.read_config(str(folder)), tokens, print, attention)


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("samples", [500, 12_000, 20_000])
@pytest.mark.parametrize(
    ("family", "settings"), [("Whisper", {"chunk_length": 1, "feature_size": 128}), ("AST", {"max_length": 100})]
)
def test_spectrograms_are_those_of_transformers(tmp_path, family, settings, samples):
    extractor, wave, told = getattr(transformers, f"{family}FeatureExtractor")(**settings), tone(440, samples), []
    extractor.save_pretrained(tmp_path)
    [expected] = extractor(wave, sampling_rate=16_000, return_tensors="np").values()
    steps = describe_hub_model(str(tmp_path)).sound
    [made] = prepare_sound(wave, 16_000, steps, [Slot(shape=expected.shape)], told.append)
    np.testing.assert_allclose(made, expected, atol=1e-3)
    assert len(told) == 1 and ("cut" in told[0]) == (samples == 20_000)


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("wav2vec2", ["input_values", "attention_mask"]),
        ("ast", ["input_values"]),
        ("whisper-classifier", ["input_features"]),
    ],
)
@torch.no_grad()
def test_an_audio_classifier_keeps_its_head_and_its_steps(tmp_path, kind, inputs):
    original, subject = save(kind, tmp_path), load(tmp_path)
    assert subject.input_names() == inputs and subject.preprocessing.sound.rate == 16_000
    assert not any("parametrizations" in name for name in subject.module.state_dict())
    torch.testing.assert_close(subject.call(subject.module, subject.example), [original(**subject.kwargs).logits])
    with pytest.raises(InputError, match="takes sounds, so --tokens"):
        load(tmp_path, tokens=8)


def test_steps_that_fairlap_would_take_otherwise_are_not_saved(tmp_path):
    save("whisper-classifier", tmp_path)
    file = tmp_path / "preprocessor_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"padding_value": 0.5, "chunk_length": 6}))
    saved = load(tmp_path).preprocessing
    assert saved.sound is None and "its result differs" in saved.refused


@pytest.mark.parametrize(("kind", "attention"), [("t5", "sdpa"), ("bart", "sdpa"), ("bart", "eager")])
@torch.no_grad()
def test_a_traced_step_follows_transformers_at_every_position_of_a_padded_text(tmp_path, kind, attention):
    original, decoder = save(kind, tmp_path), load(tmp_path, 10, attention)
    ids, mask = torch.arange(5, 15)[None], (torch.arange(10) < 6).long()[None]
    steps, traced = decoder.feeder.steps([ids, mask])[::-1], decoder.trace(decoder.module).module()
    tokens = torch.cat([step[0] for step in steps], 1)
    logits = torch.stack([decoder.call(traced, step)[0] for step in steps], 1)
    expected = original(input_ids=ids[:, :6], decoder_input_ids=tokens).logits
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)
    assert not any(".encoder." in name for name in traced.state_dict())


def test_a_decoder_that_the_cache_gets_wrong_is_refused(tmp_path, monkeypatch):
    save("bart", tmp_path)
    monkeypatch.setattr(encoder_decoder._CacheLayer, "get_seq_length", lambda layer: layer.position + 1)
    with pytest.raises(InputError, match="whose cache fairlap can't rebuild"):
        load(tmp_path, 10)


@torch.no_grad()
def test_sounds_calibrate_a_decoder_through_its_encoder(tmp_path):
    save("whisper", tmp_path)
    write_sounds(tmp_path / "sounds")
    decoder, job = load(tmp_path), ExportJob(kind="hub", source="whisper", stem="whisper", folder=str(tmp_path))
    samples = list(read_samples(tmp_path / "sounds", job, decoder, recipe_for(job, decoder), print))
    assert [int(sample[1]) for sample in samples] == [*range(7, -1, -1)] * 3
    assert len({float(sample[-1].sum()) for sample in samples}) == 3  # Each sound has its own values.
