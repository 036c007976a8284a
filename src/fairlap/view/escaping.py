"""Keeps users' text from acting on the terminal or the page that shows it."""

import re

# These are control characters, marks that reorder text, and bytes that weren't text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, lines: bool = False) -> str:
    """Returns text that can't move the cursor, nor pass for another line of output unless `lines` are allowed."""
    text = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
    return text if lines else text.replace("\n", "\\n")
