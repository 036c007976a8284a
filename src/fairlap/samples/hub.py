"""Reads a Hugging Face model's preprocessing from its files, without transformers. What isn't known is refused."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec

from fairlap.errors import InputError, require_extra
from fairlap.samples.preprocessing import Filter, PictureSteps, Preprocessing, SoundSteps, TextSteps
from fairlap.samples.spectrograms import HOP, WINDOW

OWN_STEPS = "Write the steps as a function, and give --preprocess file.py:function."
_HALF = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_CLIP = {"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]}
_CROPPED = {"do_center_crop": True, "crop_size": 224}
_USUAL = {"do_resize": True, "resample": 2, "do_rescale": True, "rescale_factor": 1 / 255, "do_normalize": True}
# What each processor does where its file is silent. A `square` one takes a lone size for both sides.
PROCESSORS: dict[str, dict[str, Any]] = {
    "ViT": {"size": 224, "square": True, **_HALF},
    "DeiT": {"size": 256, "square": True, "resample": 3, **_CROPPED, **_HALF},
    "Beit": {"size": 224, "square": True, "resample": 3, "crop_size": 224, **_HALF},
    "Siglip": {"size": {"height": 224, "width": 224}, "resample": 3, **_HALF},
    "Segformer": {"size": 512, "square": True, **_IMAGENET},
    "ConvNext": {"size": 384, "resample": 3, "crop_pct": 0.875, **_HALF},
    "MobileNetV1": {"size": 256, **_CROPPED, **_HALF},
    "MobileNetV2": {"size": 256, **_CROPPED, **_HALF},
    "MobileViT": {"size": 224, "resample": 3, **_CROPPED, "crop_size": 256, "do_flip_channel_order": True},
    "Bit": {"size": 224, "resample": 3, **_CROPPED, **_CLIP},
    "CLIP": {"size": 224, "resample": 3, **_CROPPED, **_CLIP},
}
# Older files name no processor, and transformers then goes by the model's type.
BY_MODEL_TYPE = {
    "vit": "ViT", "swin": "ViT", "swinv2": "ViT", "deit": "DeiT", "beit": "Beit", "resnet": "ConvNext",
    "regnet": "ConvNext", "convnext": "ConvNext", "convnextv2": "ConvNext", "dinov2": "Bit", "clip": "CLIP",
    "wav2vec2": "Wav2Vec2", "hubert": "Wav2Vec2",
}  # fmt: skip
_KNOWN_STEPS = {"resize", "center_crop", "rescale", "normalize", "convert_rgb", "flip_channel_order"}
_WORDPIECE = re.compile(r"(Distil|Mobile|Squeeze|Conv)?Bert|Electra", re.I)
_NO_LIMIT = 10**6  # transformers writes a huge number for a tokenizer without one.


def describe_hub_model(source: str) -> Preprocessing:
    """Returns the preprocessing and the class names of a model on the Hub or in a folder."""
    try:
        config = _json(source, "config.json")
        found = Preprocessing(class_names=class_names(config.get("id2label") or {}) or config.get("label_names"))
        processor = _json(source, "preprocessor_config.json")
        if not config and not processor and not _file(source, "tokenizer.json"):
            raise InputError(f"{source} is no Hugging Face model: it has no config.json. Check the name. {OWN_STEPS}")
        if "pretrained_cfg" in config:
            found.picture = _timm_steps(config["pretrained_cfg"])
        elif "sampling_rate" in processor:
            found.sound = sound_steps(processor, config.get("model_type", ""))
        elif processor:
            found.picture = _picture_steps(processor, config.get("model_type", ""))
        else:
            found.text = _text_steps(source, config)
    except (ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
        cause = error if isinstance(error, ValueError) else f"its files are not as transformers writes them ({error!r})"
        raise InputError(f"fairlap can't reproduce the preprocessing of {source}: {cause}. {OWN_STEPS}") from error
    return found


def class_names(id2label: Mapping[Any, str]) -> list[str] | None:
    """Returns a config's names in order, unless they are those that transformers makes up."""
    names = {int(place): str(name) for place, name in id2label.items()}
    if sorted(names) != list(range(len(names))) or all(name == f"LABEL_{place}" for place, name in names.items()):
        return None
    return [names[place] for place in range(len(names))]


def _file(source: str, name: str) -> Path | None:
    if Path(source).is_dir():
        return Path(source, name) if Path(source, name).is_file() else None
    require_extra("data", "Reading from the Hugging Face Hub", "huggingface_hub")
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(source, name)
    if cached is not None:  # It also remembers that a file doesn't exist.
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(source, name))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # Those of its HTTP client have no common base with its own.
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:  # As mirrors answer.
            return None
        raise InputError(
            f"--preprocess {source} is no file or folder, and its {name} can't be had from the Hugging Face Hub. "
            "Check the name and the network; for a private or gated model, run `hf auth login`."
        ) from error


def _json(source: str, name: str) -> dict[str, Any]:
    path = _file(source, name)
    return dict(json.loads(path.read_bytes())) if path else {}


def _family(config: Mapping[str, Any]) -> str:
    name = config.get("image_processor_type") or config.get("feature_extractor_type") or ""
    return re.sub(r"(ImageProcessor|FeatureExtractor)(Fast|Pil)?$", "", name)


def _picture_steps(config: Mapping[str, Any], model_type: str) -> PictureSteps:
    family = _family(config) or BY_MODEL_TYPE.get(model_type, "unnamed")
    if family not in PROCESSORS:
        raise ValueError(f"its processor is {family}, and fairlap knows {', '.join(PROCESSORS)} and timm's")
    given: dict[str, Any] = _USUAL | PROCESSORS[family]
    given |= {key: value for key, value in config.items() if value is not None}
    steps = {key.removeprefix("do_") for key, value in given.items() if key.startswith("do_") and value}
    if unknown := steps - _KNOWN_STEPS | ({"reduce_labels"} if given.get("reduce_labels") else set()):
        raise ValueError(f"it has the step {', '.join(sorted(unknown))}")
    found: dict[str, Any] = {"filter": get_args(Filter)[given["resample"]]}
    if "resize" in steps:
        found["resize"] = _size(given["size"], given.get("default_to_square", given.get("square", False)))
    if family == "ConvNext" and "resize" in steps:  # It crops as part of resizing, but only below 384.
        side = int(found["resize"])
        found |= (
            {"resize": int(side / given["crop_pct"]), "crop": (side, side)} if side < 384 else {"resize": (side, side)}
        )
    if "center_crop" in steps:
        found["crop"] = _size(given["crop_size"], square=True)
    if "rescale" in steps:
        found["scale"] = given["rescale_factor"]
    if family == "MobileViT":  # It never normalizes.
        found["channels"] = "bgr" if "flip_channel_order" in steps else "rgb"
    elif "normalize" in steps:
        found |= {name: _levels(given[f"image_{name}"]) for name in ("mean", "std")}
    return _as_steps(found)


def _as_steps(fields: dict[str, Any]) -> PictureSteps:
    if isinstance(fields.get("resize"), int):
        fields["shorter_side"] = fields.pop("resize")
    return msgspec.convert(fields, PictureSteps)


def _levels(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _size(size: Any, square: bool) -> Any:
    if not isinstance(size, dict):
        return (size, size) if square and isinstance(size, int) else size
    sides = {key: value for key, value in size.items() if value is not None}
    if set(sides) not in ({"shortest_edge"}, {"height", "width"}):
        raise ValueError(f"it resizes by {' and '.join(sides)}")
    return sides.get("shortest_edge") or (sides["height"], sides["width"])


def _timm_steps(config: Mapping[str, Any]) -> PictureSteps:
    channels, height, width = config["input_size"]
    mode, share = config.get("crop_mode") or "center", config.get("crop_pct") or 0.875
    if channels != 3 or mode not in ("center", "squash") or (mode == "center" and height != width):
        raise ValueError(f"it crops {channels}×{height}×{width} in timm's mode {mode}")
    sides = math.floor(height / share), math.floor(width / share)
    found = {"resize": sides if mode == "squash" else sides[0], "filter": config.get("interpolation", "bicubic")}
    found |= {"crop": (height, width), "crop_rounds": True, "scale": 1 / 255}
    return _as_steps(found | {"mean": config["mean"], "std": config["std"]})


def sound_steps(config: Mapping[str, Any], model_type: str = "") -> SoundSteps:
    """Returns the steps of a feature extractor with these settings, or raises a ValueError that says why not."""
    family = _family(config) or BY_MODEL_TYPE.get(model_type, "unnamed")
    found: dict[str, Any] = {"rate": config["sampling_rate"]}
    normalize = config.get("do_normalize", family != "Whisper")
    if family == "Wav2Vec2":
        found["normalize"] = normalize
    elif family == "Whisper":
        if (config.get("n_fft", WINDOW), config.get("hop_length", HOP)) != (WINDOW, HOP) or config.get("dither"):
            raise ValueError("it has dither, or another window or hop than Whisper's")
        frames = config.get("chunk_length", 30) * found["rate"] // HOP
        mel = {"style": "whisper", "bands": config.get("feature_size", 80), "frames": frames, "mean": -4, "std": 4}
        found |= {"normalize": normalize, "mel": mel}
    elif family == "AST":
        mel = {"style": "kaldi", "bands": config.get("num_mel_bins", 128), "frames": config.get("max_length", 1024)}
        levels = {"mean": config.get("mean", -4.2677393), "std": 2 * config.get("std", 4.5689974)}
        found["mel"] = mel | levels if normalize else mel
    else:
        raise ValueError(f"its feature extractor is {family}, and fairlap knows those of Wav2Vec2, Whisper and AST")
    return msgspec.convert(found, SoundSteps)


def token_limit(model_max_length: float | None, positions: int | None) -> int | None:
    """Returns the most tokens that both a tokenizer and its model's positions allow."""
    return min((int(most) for most in (model_max_length, positions) if most and most < _NO_LIMIT), default=None)


def _text_steps(source: str, config: Mapping[str, Any]) -> TextSteps:
    require_extra("data", "Tokenizing", "tokenizers")
    from tokenizers import BertWordPieceTokenizer

    from fairlap.samples.texts import load_tokenizer

    options, steps = _json(source, "tokenizer_config.json"), _json(source, "tokenizer.json")
    if not steps:
        vocabulary = _file(source, "vocab.txt")
        family = re.sub(r"Tokenizer(Fast)?$", "", options.get("tokenizer_class") or config.get("model_type", ""))
        if not vocabulary or not _WORDPIECE.fullmatch(family):
            raise ValueError("it has no preprocessor_config.json, no tokenizer.json and no vocab.txt of BERT's kind")
        try:
            built = BertWordPieceTokenizer(
                str(vocabulary),
                lowercase=options.get("do_lower_case", True),
                strip_accents=options.get("strip_accents"),
                handle_chinese_chars=options.get("tokenize_chinese_chars", True),
            )
        except Exception as error:  # The tokenizers library raises the base class.
            raise ValueError(f"its vocab.txt can't be read ({error})") from error
        steps = json.loads(built.to_str())
    tokenizer = load_tokenizer(steps, source)
    named = [options.get("pad_token"), "[PAD]", "<pad>", options.get("eos_token"), "<|endoftext|>"]
    ids = (tokenizer.token_to_id(each["content"] if isinstance(each, dict) else each) for each in named if each)
    return TextSteps(
        tokenizer=steps,
        pad_id=next((each for each in ids if each is not None), config.get("pad_token_id") or 0),
        pad_left=options.get("padding_side") == "left",
        cut_left=options.get("truncation_side") == "left",
        max_tokens=token_limit(options.get("model_max_length"), config.get("max_position_embeddings")),
    )
