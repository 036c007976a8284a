"""Reads a tokenizer as ExecuTorch's text runner does."""

import struct
from pathlib import Path
from typing import Any

from .protocol import Refusal


def load_tokenizer(path: Path) -> Any:
    """Returns the tokenizer from the first of ExecuTorch's readers that takes the file."""
    from pytorch_tokenizers import pytorch_tokenizers_cpp as kinds

    with path.open("rb") as stream:
        start = stream.read(16)
    candidates = [kinds.Tekken] if path.name.endswith("tekken.json") else []
    candidates += [kinds.HFTokenizer, kinds.Tiktoken, kinds.SPTokenizer]
    # This reader takes any file, and allocates whatever its first number asks for.
    if len(start) == 16 and 0 < struct.unpack_from("<i", start)[0] < path.stat().st_size // 8:
        candidates.append(kinds.Llama2cTokenizer)
    for kind in candidates:
        tokenizer = kind()
        try:
            tokenizer.load(str(path))
        except (RuntimeError, ValueError):
            continue
        return tokenizer
    raise Refusal("BadTokenizer", "")


def start_token(path: Path, tokenizer: Any) -> int | None:
    """Returns the token that begins a text. Only Hugging Face's format can say that there is none."""
    if "HFTokenizer" not in type(tokenizer).__name__:
        return int(tokenizer.bos_tok())
    from tokenizers import Tokenizer

    encoded = Tokenizer.from_file(str(path)).encode("a")
    return int(encoded.ids[0]) if encoded.special_tokens_mask[0] else None
