"""Reads a tokenizer as ExecuTorch's text runner does, and makes prompts of an exact length with it."""

import struct
from bisect import bisect_right
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from .protocol import Refusal

# Prose that stops in the middle of a story, so that a model has something to go on with and no reason to end.
_PASSAGE = """
The ferry left the harbour at six, and by the time it had passed the last buoy the rain had stopped. Mara stood at the
rail with a notebook and counted the lights along the coast, as her grandfather had taught her to do. There was the
white one on the pier, the green one on the rocks, and far to the north the slow red beam of the lighthouse where he
had worked for thirty years. She had not been back to the island since the winter when the road was washed away. In
her bag she carried a letter, a brass key and a map that someone had drawn on the back of a timetable. The letter said
only that the house was hers now, that the roof needed mending, and that she should on no account open the shed before
she had spoken to the woman who kept the shop. When the engine slowed, the other passengers began to gather their
boxes and dogs and children, and she put the notebook away and went down the steps to wait with them. Later she would
tell the story to anyone who asked, and she always began it in the same way.
"""
_FILLERS = (" the", " a", ".", "a")


def load_tokenizer(path: Path) -> Any:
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


def exact_prompt(count: Callable[[str], int], tokens: int) -> str:
    """As many words of the passage as fit, and then single tokens."""
    words = list(islice(cycle(_PASSAGE.split()), tokens))
    fitting = bisect_right(range(1, tokens + 1), tokens, key=lambda length: count(" ".join(words[:length])))
    prompt = " ".join(words[:fitting])
    length = count(prompt) if prompt else 0
    while length != tokens:
        longer = next((prompt + filler for filler in _FILLERS if length < count(prompt + filler) <= tokens), None)
        if longer is None:
            raise Refusal("NoExactPrompt", str(tokens))
        prompt, length = longer, count(longer)
    return prompt
