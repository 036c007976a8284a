"""Tiny audio models and encoder-decoders with random weights, as Hugging Face folders."""

import numpy as np
import torch
import transformers
from checkpoints import tokenizer
from scipy.io import wavfile

_TOKENS = {"vocab_size": 288, "decoder_start_token_id": 0, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 1}
_BART = {
    "d_model": 16, "encoder_layers": 1, "decoder_layers": 2, "encoder_attention_heads": 2,
    "decoder_attention_heads": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.5, **_TOKENS,
}  # fmt: skip
_BERT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_WAV2VEC = {"conv_dim": [8, 8], "conv_kernel": [10, 20], "conv_stride": [10, 20], "num_conv_pos_embedding_groups": 2}
_WHISPER = {"max_source_positions": 50, "max_target_positions": 12, "begin_suppress_tokens": None, **_BART}
_KINDS = {
    "whisper": ("WhisperForConditionalGeneration", _WHISPER),
    "whisper-classifier": ("WhisperForAudioClassification", _WHISPER),
    "t5": ("T5ForConditionalGeneration", {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 2, **_TOKENS}),
    "bart": ("BartForConditionalGeneration", _BART),
    "wav2vec2": ("Wav2Vec2ForSequenceClassification", {**_BERT, **_WAV2VEC, "id2label": {0: "low", 1: "high"}}),
    "ast": ("ASTForAudioClassification", {**_BERT, "max_length": 64, "num_mel_bins": 32}),
}


def save(kind, folder):
    """Writes the model with its tokenizer or feature extractor, and returns it."""
    torch.manual_seed(0)
    name, settings = _KINDS[kind]
    model = getattr(transformers, name)(getattr(transformers, name).config_class(**settings)).eval()
    model.save_pretrained(folder)
    if kind.startswith("whisper"):
        transformers.WhisperFeatureExtractor(chunk_length=1).save_pretrained(folder)
    elif kind == "wav2vec2":
        transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    elif kind == "ast":
        transformers.ASTFeatureExtractor(max_length=64, num_mel_bins=32).save_pretrained(folder)
    else:
        tokenizer().save_pretrained(folder)
    return model


def tone(hertz, samples=12_000):
    hiss = np.random.default_rng(hertz).normal(size=samples) / 50
    return (np.sin(np.arange(samples) * 2 * np.pi * hertz / 16_000) / 2 + hiss).astype("float32")


def write_sounds(folder):
    for label, hertz in (("low", 200), ("low", 300), ("high", 3000)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        wavfile.write(folder / label / f"{hertz}.wav", 16_000, tone(hertz))
