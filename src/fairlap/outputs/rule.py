"""What an output must keep besides its pooled ratio: its samples, its parts and its answers."""

import math
from collections.abc import Iterator

from fairlap.catalog.units import beside
from fairlap.outputs.decisions import CLASS_CHANGES
from fairlap.outputs.stored import Decisions, Difference, Piece, Pieces

_CENTERED_SHARE, _PIECE_SHARE = 2 / 3, 1 / 3  # Of the tolerance.
_LABEL_DB = 3  # Half of a sample's foreground, or of a label's places.
_CHANGES = {
    "top": 0.05,
    "class": CLASS_CHANGES,
    "score": 0.1,
    "sign": 0.1,
    "box": 1 / 3,
    "foreground": 1 / 3,
    "object": 0.1,
}
_REVERSALS = 0.001
_CHANCE_CHANGES = 2
_ANSWERS = {
    "top": "top classes changed without being close",
    "class": "top classes changed without being close",
    "score": "scores over one half crossed it without being close",
    "sign": "values of the rarer sign changed it without being close",
    "box": "boxes moved by over half of their size",
    "foreground": "values outside the background changed",
    "object": "samples changed in over half of their foreground",
}


def breaches(difference: Difference, tolerance: float, answers: bool) -> Iterator[str]:
    """Yields what broke, as clauses. `answers` says whether changed answers count."""
    whole_numbers = difference.equal_share is not None
    limit = _LABEL_DB if whole_numbers else math.floor(min(tolerance, tolerance * _PIECE_SHARE))
    # The way of cutting that blames the smallest share of its pieces says best where the fault is.
    cuts = [(count, pieces) for pieces in difference.pieces if (count := _under(pieces, limit))]
    for count, pieces in sorted(cuts, key=lambda cut: (cut[0] / cut[1].count, cut[1].by != "sample")):
        yield _about_pieces(pieces, count, limit, whole_numbers)
    if answers:
        yield from filter(None, map(_about_decisions, difference.decisions))
    least = min(tolerance, tolerance * _CENTERED_SHARE)
    if difference.centered_db is not None and difference.centered_db < least:
        yield f"without its offset it keeps {beside(difference.centered_db, least)} dB, and needs {least:.3g} dB"


def _under(pieces: Pieces, limit: int) -> int:
    return sum(count for level, count in pieces.levels if level < limit)


def _about_pieces(pieces: Pieces, count: int, limit: int, whole_numbers: bool) -> str:
    named = [piece for piece in pieces.worst if piece.db < limit]
    names = ", ".join(_name(piece, pieces) for piece in named) + (", ..." if count > len(named) else "")
    what = {"sample": "samples", "axis": f"parts along axis {pieces.axis}", "value": "labels"}[pieces.by]
    how = "over half of their places changed"
    if not whole_numbers:
        how = f"the worst keeps {beside(round(named[0].db, 9) + 0, limit, 2)} dB, and each needs {limit} dB"
    return f"{count:,} of {pieces.count:,} {what} broke ({names}): {how}"


def _name(piece: Piece, pieces: Pieces) -> str:
    words = {"sample": f"sample {piece.index + 1}", "axis": f"index {piece.index}", "value": f"label {piece.index}"}
    return piece.name or words[pieces.by]


def first_in(samples: list[int]) -> str:
    """Returns words that name the samples, to follow a clause."""
    return f" (first in sample {', '.join(str(index + 1) for index in samples)})" if samples else ""


def _about_decisions(found: Decisions) -> str | None:
    samples = first_in(found.samples)
    if found.changed > _CHANGES[found.kind] * found.count + _CHANCE_CHANGES:
        part = "" if found.index is None else f" at index {found.index} of axis {found.axis}"
        return f"{found.changed:,} of {found.count:,} {_ANSWERS[found.kind]}{part}{samples}"
    if found.reversed > _REVERSALS * found.count:
        return f"{found.reversed:,} of {found.count:,} top classes changed from a clear lead{samples}"
    return None
