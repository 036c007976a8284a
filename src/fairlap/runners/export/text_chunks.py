"""The tokens that calibrate a language model, and others that judge it: the model's own writing, or the user's text."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from fairlap.errors import InputError
from fairlap.exporting.job import ExportJob
from fairlap.runners.export.decoder import Block, rotary_tables, rough_products
from fairlap.samples.collection import UnusableSample, Wanted
from fairlap.samples.sources import open_collection

_SAMPLED_TOKENS, _SAMPLED_CHUNKS, _SAMPLED_HELD_OUT = 256, 32, 8
_GIVEN_TOKENS, _GIVEN_CHUNKS, _GIVEN_HELD_OUT = 512, 16, 4
_MOST_CHUNKS = 128  # Calibration keeps every chunk's activations in memory.
_CHARACTERS_PER_TOKEN = 16  # More than any real text has, so reading can stop there.


@dataclass(frozen=True)
class Chunks:
    """Rows of tokens. None is in both."""

    calibration: Any
    held_out: Any


def sample_chunks(original: Any, tokenizer: Any, context: int) -> Chunks:
    """Returns text that the float model writes at a temperature of 1, from a fixed seed."""
    count, generator = _SAMPLED_CHUNKS + _SAMPLED_HELD_OUT, torch.Generator().manual_seed(0)
    length = min(_SAMPLED_TOKENS, original.config.max_position_embeddings)
    # A random first token leads into any kind of document, and a chat model's start token into a conversation.
    tokens = torch.randint(len(tokenizer), (count, length), generator=generator)
    if tokenizer.bos_token_id is not None:
        tokens[:: 1 if _start(tokenizer) else 4, 0] = tokenizer.bos_token_id
    blocks, (cos, sin) = list(map(Block, original.model.layers)), rotary_tables(original, length)
    with rough_products():
        caches = torch.empty(len(blocks), 2, count, original.config.num_key_value_heads, length, blocks[0].width)
        for at in range(length - 1):
            hidden = original.model.embed_tokens(tokens[:, at : at + 1])
            for block, cache in zip(blocks, caches, strict=True):
                hidden = block(hidden, cos[:, at], sin[:, at], partial(_attend_once, cache[..., : at + 1, :]))
            below = original.lm_head(original.model.norm(hidden[:, 0])).float().softmax(1).cumsum(1)
            drawn = torch.rand(count, 1, generator=generator) * below[:, -1:]
            tokens[:, at + 1] = torch.searchsorted(below, drawn)[:, 0].clamp_max(below.shape[1] - 1)
    return Chunks(tokens[:_SAMPLED_CHUNKS], tokens[_SAMPLED_CHUNKS:, :context])


def _attend_once(cache: Any, q: Any, k: Any, v: Any) -> Any:
    keys, values = cache
    keys[:, :, -1], values[:, :, -1] = k[:, 0], v[:, 0]
    queries = q[:, 0].float().unflatten(1, (keys.shape[1], -1))  # Those that share a head of keys go together.
    with torch.autocast("cpu", enabled=False):  # It would copy the whole cache for each token.
        return torch.nn.functional.scaled_dot_product_attention(queries, keys, values).flatten(1, 2)[:, None]


def read_chunks(job: ExportJob, config: Any, tokenizer: Any, context: int) -> Chunks:
    """Returns the first chunks of the user's text for calibration, and those after them to be held out."""
    length, start = min(_GIVEN_TOKENS, config.max_position_embeddings), _start(tokenizer)
    if (wanted := job.limit or _GIVEN_CHUNKS) > _MOST_CHUNKS:
        raise InputError(f"A language model is calibrated on at most {_MOST_CHUNKS} chunks. Lower --limit.")
    most = (wanted + _GIVEN_HELD_OUT) * length
    share, tokens = -(-most // len(job.calibration)), []
    for path in job.calibration:
        text = "\n".join(_texts(Path(path), job, share * _CHARACTERS_PER_TOKEN))
        tokens += tokenizer.encode(text, add_special_tokens=False)[:share]
    if (count := min(len(tokens), most) // length) < 2:
        raise InputError(
            f"--data has {len(tokens):,} tokens, and a language model needs {2 * length:,}: one chunk to calibrate "
            "it and one to judge it. Give more text, or leave out --data and the model writes its own."
        )
    chunks = torch.tensor(tokens[: count * length]).view(count, length)
    if start:
        chunks[:, 0] = start[0]
    held_out = max(1, count // 5, count - wanted)
    return Chunks(chunks[: -min(held_out, _GIVEN_HELD_OUT)], chunks[-min(held_out, _GIVEN_HELD_OUT) :, :context])


def _texts(path: Path, job: ExportJob, characters: int) -> Iterator[str]:
    found = open_collection(path, Wanted((), label=job.label, by_function=True), Path(job.folder))
    if found.kind != "texts":
        raise InputError(f"{path} holds {found.kind}, and {job.source} is a language model. Give --data a text.")
    for row in range(found.count):
        with contextlib.suppress(UnusableSample):
            yield (text := " ".join(found.item(row))[:characters])
            if (characters := characters - len(text)) <= 0:
                return


def _start(tokenizer: Any) -> list[int]:
    """Returns the start token, if the tokenizer puts one before every text."""
    return [token for token in tokenizer.encode("a")[:1] if token == tokenizer.bos_token_id]
