"""A Hugging Face tokenizer, in the terms that ExecuTorch's reader has and gets right."""

import json
from pathlib import Path
from typing import Any

from pytorch_tokenizers import pytorch_tokenizers_cpp

_PROBE = "It's 1,234 km to Zürich.\n\n  Café, 서울?"


def save_tokenizer(tokenizer: Any, path: Path) -> bool:
    """Writes the tokenizer, and returns whether ExecuTorch makes the same tokens with it as transformers does."""
    steps = json.loads(tokenizer.backend_tokenizer.to_str())
    # ExecuTorch's NFC drops accents and splits Hangul. Text as people type it is composed already.
    normalizers = [step for step in _listed(steps["normalizer"], "normalizers") if step["type"] != "NFC"]
    # It has no Metaspace, which transformers gives every SentencePiece model. This is the older way to say that.
    match steps["pre_tokenizer"]:
        case {"type": "Metaspace", "split": False, "replacement": mark, "prepend_scheme": scheme}:
            normalizers += [{"type": "Prepend", "prepend": mark}] * (scheme != "never")
            normalizers.append({"type": "Replace", "pattern": {"String": " "}, "content": mark})
            steps["pre_tokenizer"] = None
    steps["normalizer"] = {"type": "Sequence", "normalizers": normalizers} if normalizers else None
    # It decodes one token at a time, so stripping a text's first space would strip that of every word.
    decoders = _listed(steps["decoder"], "decoders")
    if any(step["type"] == "Strip" for step in decoders):
        steps["decoder"] = {"type": "Sequence", "decoders": [step for step in decoders if step["type"] != "Strip"]}
    path.write_text(json.dumps(steps, ensure_ascii=False), encoding="utf-8")

    reader = pytorch_tokenizers_cpp.HFTokenizer()
    try:
        reader.load(str(path))
        # Its reader adds no start token unless it is asked to.
        return bool(reader.encode(_PROBE) == tokenizer.encode(_PROBE, add_special_tokens=False))
    except RuntimeError:
        return False


def _listed(step: Any, key: str) -> list[Any]:
    return step.get(key, [step]) if step else []
