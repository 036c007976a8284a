"""Hugging Face models: weights from safetensors, code from transformers alone."""

import inspect
import json
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
import transformers
from PIL import Image
from torch.nn.utils import parametrize

from fairlap.errors import InputError
from fairlap.exporting.job import ExportNotice, Send
from fairlap.runners.export.audio import sound_model
from fairlap.runners.export.encoder_decoder import split
from fairlap.runners.export.subject import SourceModel
from fairlap.runners.export.whole import OWN_FUNCTION, check_side_files, check_weights, load_processor
from fairlap.samples.hub import OWN_STEPS, class_names, describe_hub_model, token_limit
from fairlap.samples.pictures import prepare_picture
from fairlap.samples.preprocessing import PictureSteps, Preprocessing, TextSteps

Attention = Literal["sdpa", "eager"]
DEFAULT_TOKENS = 128
DEFAULT_TRANSCRIPT = 448  # The tokens that a decoder of speech has room for.
_TAKES = {"pixel_values": "pictures", "input_ids": "texts", "input_values": "sounds", "input_features": "sounds"}
TEXT = (
    "The ferry left the harbour at six, an hour before sunrise. Most of the passengers slept, "
    "but two children stood at the rail and counted the lights along the coast. "
)


def read_config(source: str) -> Any:
    """Returns the model's config, or refuses one that needs code from the hub."""
    try:
        return transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(f"{source} needs code from the hub, which fairlap never runs. {OWN_FUNCTION}") from error
        raise InputError(
            f"{source} is no file, and can't be read as a Hugging Face model: {str(error).splitlines()[0]} "
            "Check the name and the network; for a private or gated model, run `hf auth login`."
        ) from error


def is_llama_style(config: Any) -> bool:
    """Returns whether the model can be rebuilt as ExecuTorch's own transformer."""
    families = ("Llama", "Mistral", "Qwen2", "Qwen3")
    return config.architectures in [[f"{family}ForCausalLM"] for family in families]


def load_model(source: str, config: Any, send: Send, attention: Attention = "sdpa") -> Any:
    """Returns the whole model, with its head, or refuses it. A model that has no sdpa gets eager attention."""
    check_side_files(source, send)
    if getattr(config, "quantization_config", None):
        raise InputError(f"{source} is already quantized, for another runtime. Export its float original.")
    # Whatever trust_remote_code says, a config can name kernels to fetch and run, and a pickle for its weights.
    config._experts_implementation = config.transformers_weights = None
    config._attn_implementation = "eager" if attention == "eager" else None
    timm_arguments = getattr(config, "model_args", None) or {}
    timm_arguments.pop("checkpoint_path", None)
    timm_arguments.pop("num_classes", None)  # timm saves it twice, and transformers passes on the other.
    config.use_cache, config.return_dict = False, True
    try:
        model, loading = _model_class(config).from_pretrained(
            source, config=config, dtype=torch.float32, output_loading_info=True,
            use_safetensors=True, trust_remote_code=False, ignore_mismatched_sizes=True,
        )  # fmt: skip
    except OSError as error:
        raise InputError(
            f"The weights of {source} can't be read: {str(error).splitlines()[0]} "
            "fairlap takes only safetensors, because other checkpoints can run code."
        ) from error
    check_weights(source, model, loading, send)
    for layer in list(model.modules()):
        if attention == "eager" and hasattr(layer, "fused_attn"):  # timm's own switch.
            layer.fused_attn = False
        # A weight norm would be computed in every run, and XNNPACK takes only convolutions with constant weights.
        for weight in list(getattr(layer, "parametrizations", ())):
            parametrize.remove_parametrizations(layer, weight)
    return model.eval()


def _model_class(config: Any) -> Any:
    named: Any = getattr(transformers, (config.architectures or [""])[0], None)
    if transformers.PreTrainedModel in getattr(named, "__mro__", ()):
        return named
    # timm's configs name no class, and give no labels to a model without a classifier.
    if config.model_type == "timm_wrapper" and config.num_labels:
        return transformers.AutoModelForImageClassification
    return transformers.AutoModel


def load_tokenizer(source: str, config: Any) -> Any:
    """Returns the model's tokenizer, or refuses one that is missing or has more tokens than the model."""
    advice = "Put the model's own tokenizer.json beside its config.json."
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # The tokenizers library raises the base class.
        raise InputError(f"{source} has no tokenizer that can be read. {advice}") from error
    # With no files, transformers makes up a tokenizer that has only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{source} has no tokenizer. {advice}")
    if len(tokenizer) > config.vocab_size:
        raise InputError(
            f"The tokenizer of {source} has {len(tokenizer):,} tokens and its model only {config.vocab_size:,}. "
            + advice
        )
    return tokenizer


def token_count(source: str, config: Any, asked: int | None, default: int) -> int:
    """Returns the count that was asked for, or else the default cut to what the model takes."""
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "max_target_positions", None)
    most: int = limit or asked or default
    if asked and asked > most:
        raise InputError(f"{source} takes at most {most} tokens. Lower --tokens.")
    return asked or min(default, most)


def load(source: str, config: Any, tokens: int | None, send: Send, attention: Attention = "sdpa") -> SourceModel:
    """Returns a model that takes one picture, sound or text, with a made-up example.

    Of an encoder-decoder it returns the decoder, whose feeder is the encoder.
    """
    model = load_model(source, config, send, attention)
    takes = _TAKES.get(model.main_input_name)
    paired = config.is_encoder_decoder and model.can_generate()
    if takes == "pictures":
        takes = None if model.can_generate() else takes
    elif config.sub_configs or (config.is_encoder_decoder and not paired and hasattr(model.base_model, "decoder")):
        takes = None
    if not takes:
        raise InputError(
            f"{source} is a {type(model).__name__}, and fairlap can make up inputs only for a model that "
            f"takes one picture, sound or text. {OWN_FUNCTION}"
        )
    if takes == "texts":
        tokens = token_count(source, config, tokens, DEFAULT_TOKENS)
        if model.can_generate() and not paired:
            send(
                ExportNotice("Only Llama-style models get a KV cache. This one is exported as one pass over a prompt.")
            )
        whole = _text_model(source, model, tokens)
    elif tokens and not paired:
        raise InputError(f"{source} takes {takes}, so --tokens doesn't apply. Leave it out.")
    elif takes == "pictures":
        return _picture_model(source, model, send)
    else:
        whole = sound_model(source, model, send)
    return split(source, whole, token_count(source, config, tokens, DEFAULT_TRANSCRIPT)) if paired else whole


def _picture_model(source: str, model: Any, send: Send) -> SourceModel:
    processor = load_processor(source, transformers.AutoImageProcessor, "pictures")

    def encode(picture: Any) -> list[Any]:
        return [processor(images=picture, return_tensors="pt")["pixel_values"].contiguous()]

    saved = Preprocessing(class_names=class_names(model.config.id2label or {}))
    try:
        saved.picture = _checked_steps(source, encode)
    except InputError as error:
        saved.refused = str(error)
        send(ExportNotice(f"Its preprocessing isn't saved, which matters only for --data with pictures. {error}"))
    return SourceModel(model, (), {"pixel_values": encode(_clouds())[0]}, from_picture=encode, preprocessing=saved)


def _checked_steps(source: str, encode: Callable[[Any], list[Any]]) -> PictureSteps:
    """Returns fairlap's description of the processor, if the two agree on a picture that is not square."""
    steps, picture = describe_hub_model(source).picture, _clouds(400).crop((0, 0, 397, 290))
    if steps:
        own, theirs = prepare_picture(picture, steps), encode(picture)[0][0].numpy()
        # Pillow and torchvision round a few pixels to neighbouring levels.
        if own.shape == theirs.shape and np.abs(own - theirs).mean() < 0.01 * theirs.std():
            return steps
    raise InputError(f"fairlap can't reproduce the preprocessing of {source}: its result differs. {OWN_STEPS}")


def _text_model(source: str, model: Any, tokens: int) -> SourceModel:
    tokenizer = load_tokenizer(source, model.config)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    names = [name for name in inspect.signature(model.forward).parameters if name in tokenizer.model_input_names]
    encoded = tokenizer(TEXT * tokens, padding="max_length", truncation=True, max_length=tokens, return_tensors="pt")
    saved = Preprocessing(class_names=class_names(model.config.id2label or {}))
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        saved.text = TextSteps(
            tokenizer=json.loads(backend.to_str()),
            pad_id=tokenizer.pad_token_id,
            pad_left=tokenizer.padding_side == "left",
            cut_left=tokenizer.truncation_side == "left",
            max_tokens=token_limit(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", None)),
        )
    else:
        saved.refused = f"The tokenizer of {source} is written in Python, so it can't be saved. {OWN_STEPS}"
    return SourceModel(model, (), {name: encoded[name] for name in names}, preprocessing=saved)


def _clouds(size: int = 256) -> Any:
    """Returns noise with a photograph's spectrum, since white noise excites a trained network as no picture does."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) + 1 / size
    field = np.fft.irfft2(np.fft.rfft2(np.random.default_rng(0).normal(size=(4, size, size))) / frequency**1.3)
    colours = field[0] + field[1:] / 2
    pixels = 120 + 55 * (colours - colours.mean()) / colours.std()
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8).transpose(1, 2, 0))
