"""Characters, words and tokens."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairlap.datasets.measuring.labels import take_entities
from fairlap.datasets.stats.describe import Array
from fairlap.datasets.stored import TextSummary
from fairlap.errors import InputError
from fairlap.formats.sniff import read_start

MAX_WORDS = 1000
_WORD = r"\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)*"
_BATCH_BYTES = 1 << 20


def _batches(lines: pl.Series) -> Iterator[pl.Series]:
    ends = lines.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy() // _BATCH_BYTES
    starts = np.flatnonzero(np.diff(ends, prepend=-1)).tolist()
    return (lines[start:end] for start, end in zip(starts, [*starts[1:], len(lines)], strict=False))


def count_characters(lines: pl.Series) -> dict[str, int]:
    """Returns how often each character occurs, commonest first."""
    counts: Counter[str] = Counter()
    for batch in _batches(lines):
        found = np.bincount(np.frombuffer(batch.str.join("").item().encode("utf-32-le"), np.uint32))
        counts.update({chr(code): int(found[code]) for code in np.flatnonzero(found).tolist()})
    return dict(counts.most_common())


def describe_text(lines: pl.Series) -> tuple[TextSummary, dict[str, int]]:
    """Returns the text's summary and its commonest words. Addresses and the other entities are not words."""
    entities: Counter[str] = Counter()
    tallies = [pl.DataFrame(schema={"word": pl.String, "count": pl.Int64})]
    for batch in _batches(lines):
        found, rest = take_entities(batch)
        entities.update(found)
        words = rest.str.to_lowercase().str.extract_all(_WORD).explode().drop_nulls()
        tallies.append(words.alias("word").value_counts().cast({"count": pl.Int64}))
    tally = pl.concat(tallies).group_by("word").sum().sort("count", "word", descending=[True, False])
    text = TextSummary(
        memory_size=int(lines.str.len_bytes().cast(pl.Int64).sum()),
        vocab_count=count_characters(lines),
        total_words=int(tally["count"].sum()),
        entity_counts=dict(entities.most_common()),
    )
    return text, dict(tally.head(MAX_WORDS).rows())


def load_tokenizer(path: Path) -> Any:
    """Returns the tokenizer in a Hugging Face tokenizer.json."""
    from tokenizers import Tokenizer

    read_start(path)
    try:
        tokenizer = Tokenizer.from_buffer(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not a Hugging Face tokenizer.json. Give the model's own.") from error
    # A file's own settings would cut or pad every prompt to one length.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def token_lengths(lines: pl.Series, tokenizer: Any) -> Array:
    """Returns how many tokens each line has."""
    try:
        encoded = (tokenizer.encode_batch_fast(batch.to_list()) for batch in _batches(lines))
        return np.fromiter((len(line) for batch in encoded for line in batch), np.int64)
    except Exception as error:  # tokenizers raises nothing narrower.
        raise InputError(f"The tokenizer can't encode this text: {error}. Check --tokenizer.") from error
