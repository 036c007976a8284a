"""From a text to the chunks of tokens that are scored."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.sniff import read_start
from fairlap.formats.tensors import Array
from fairlap.protocol import Tokenized

CHUNK_TOKENS = 512
MAX_CHARACTERS = 4_000_000
_CHARACTERS_A_TOKEN = 16  # Several times what prose has, so that --limit cuts off no token that it asks for.
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow")
_ADVICE = "Give prose like that which the model will read, as one UTF-8 text file."


def read_text(data: object, limit: int | None) -> str:
    """Returns the file's text, or enough of its start for `limit` chunks."""
    if not isinstance(data, str | Path):
        raise InputError(f"data is of the type {type(data).__name__}. For a language model, give a text file's path.")
    path = Path(data)
    read_start(path)
    if path.suffix.lower() in _TABLES:
        raise InputError(f"{path} is a table, whose punctuation would be scored too. {_ADVICE}")
    wanted = min(MAX_CHARACTERS + 1, (limit or MAX_CHARACTERS) * CHUNK_TOKENS * _CHARACTERS_A_TOKEN)
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(wanted)
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. {_ADVICE}") from None
    if len(text) > MAX_CHARACTERS and not limit:
        raise InputError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters. Give --limit, or a shorter text.")
    return text[:MAX_CHARACTERS]


def cut_chunks(found: Tokenized, length: int, limit: int | None, source: str) -> Array:
    """Returns a row of tokens for each whole chunk. Where texts have a start token, it replaces each row's first."""
    tokens = found.tokens if found.start is None else [found.start, *found.tokens]
    count = min(len(tokens) // length, limit or len(tokens))
    if not count:
        raise InputError(
            f"{source} has {len(tokens):,} tokens, which is less than one chunk of {length}. Give a longer text."
        )
    chunks = np.array(tokens[: count * length], np.int32).reshape(count, length)
    if found.start is not None:
        chunks[:, 0] = found.start
    if chunks.max() >= found.vocabulary:
        raise InputError(
            f"{source} has token {chunks.max():,}, and the model scores only {found.vocabulary:,} tokens. "
            "Check that the tokenizer is the model's own."
        )
    return chunks


def share_vocabulary(first: Tokenized, second: Tokenized) -> bool:
    """Returns whether two models number their tokens alike, judged by their tokens for one text.

    Tokenizers of one vocabulary can split some words differently. Those of two have hardly a pair of tokens in common.
    """
    ours, theirs = (set(pairwise(each.tokens)) for each in (first, second))
    return first.vocabulary == second.vocabulary and 2 * len(ours & theirs) > max(len(ours), len(theirs))
