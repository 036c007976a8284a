"""The built-in prompt, which is the same text for every runtime and device, cut to an exact number of tokens."""

from collections.abc import Callable
from functools import cache
from itertools import cycle, islice

from fairlap.errors import InputError

# The passage stops in the middle of a story, so that a model has something to go on with and no reason to end.
# Records hold the prompt's hash, so a change to it would make new results unlike all the stored ones.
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
_FIRST_TRY_WORDS = 8


def exact_prompt(count: Callable[[str], int | None], tokens: int) -> str:
    """Returns a text of exactly that many tokens: as many words of the passage as fit, and then single tokens.

    `count` returns the tokens in a text, or None if the model has no room for it.
    """

    @cache
    def length_of(text: str) -> int:
        found = count(text) if text else 0
        return tokens + 1 if found is None else found

    prompt = _longest_passage(length_of, tokens)
    while (length := length_of(prompt)) != tokens:
        filler = next((each for each in _FILLERS if length < length_of(prompt + each) <= tokens), None)
        if filler is None:
            raise InputError(f"The tokenizer made no text of exactly {tokens} tokens. Give --prompt.")
        prompt += filler
    return prompt


def _longest_passage(length_of: Callable[[str], int], tokens: int) -> str:
    """A phone counts tokens by running the model on them, so this estimates the words and needs few tries."""
    fitting, too_many = 0, tokens + 1  # These are numbers of words, and a word is at least one token.
    while too_many - fitting > 1 and (length := length_of(_passage(fitting))) < tokens:
        # It aims a tenth short, since a text that is too long tells less and can overfill the context.
        step = (tokens - length) * fitting * 9 // (length * 10) if length else _FIRST_TRY_WORDS
        words = fitting + max(1, step)
        if words >= too_many:
            words = (fitting + too_many) // 2
        if length_of(_passage(words)) <= tokens:
            fitting = words
        else:
            too_many = words
    return _passage(fitting)


def _passage(words: int) -> str:
    return " ".join(islice(cycle(_PASSAGE.split()), words))
