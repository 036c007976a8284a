"""Figures in sentences, rounded so that they never contradict the result that they explain."""

from decimal import Decimal


def beside(value: float, limit: float, digits: int = 3) -> str:
    """With as many more digits as keep it on its own side of the limit."""
    side, roundings = (value < limit, value > limit), (f"{value:.{count}g}" for count in range(digits, 18))
    kept = next(text for text in roundings if (float(text) < limit, float(text) > limit) == side)
    return f"{Decimal(kept):,f}"


def share_in_words(share: float, digits: int = 1) -> str:
    """Only all of them is 100%: one wrong value in ten thousand must not round away."""
    return f"{share if share >= 1 else min(share, 1 - 0.01 / 10**digits):.{digits}%}"
