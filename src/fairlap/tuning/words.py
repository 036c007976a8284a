"""A variant's loss and cost as parts of sentences."""

from fairlap.catalog.entry import Entry
from fairlap.catalog.units import beside, number
from fairlap.tuning.request import Request


def amount_of_loss(score: Entry, loss: float, limit: float, by_kl: bool) -> str:
    """Returns a loss in the terms of its limit, with the digits that keep it on its own side of that."""
    if by_kl:
        return f"a KL divergence of {beside(loss, limit, 2)}"
    text = beside(round(loss * 100, 7), round(limit * 100, 7), 2)
    return f"{text} point{'' if text == '1' else 's'}" if score.unit == "share" else f"{text}%"


def about_loss(score: Entry, loss: float, request: Request) -> str:
    """Returns what follows "it" for a variant that lost too much."""
    found, allowed = (amount_of_loss(score, each, request.allowed, request.by_kl) for each in (loss, request.allowed))
    if request.by_kl:
        return f"has {found}, and {request.allowed:g} is allowed"
    return f"loses {found}, and {allowed} is allowed"


def about_excess(goal: Entry, own: float, winner: float) -> str:
    """Returns the start of a sentence that sets a variant's cost against the winner's."""
    ratio = own / winner if winner > 0 else 1
    how = f"{number(ratio, 2)} times" if ratio >= 2 else f"{ratio - 1:.0%} over" if ratio > 1.005 else "about"
    return f"{goal.title} is {how} the winner's"
