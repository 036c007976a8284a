"""From logits to a few numbers a token, and from those to scores.

Tokens of one chunk share a subject and are alike, so intervals count chunks. llama-perplexity's count tokens.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.record.observations import Summary
from fairlap.stats.intervals import CONFIDENCE, mean_interval
from fairlap.stats.shares import quantile_of

PERPLEXITY, KL, AGREEMENT = MAIN_SCORES = "perplexity", "kl_divergence", "top_token_agreement"
KL_QUANTILES = {"kl_divergence_median": 0.5, "kl_divergence_p99": 0.99}
_LEAST_LOG = -700.0  # A token that a model rules out gets this, so that every score is a number that JSON holds.


def to_log_probabilities(logits: Array) -> Array:
    """Returns the logarithm of each row's softmax, in the logits' own memory."""
    for row in logits:  # One row stays in the CPU's cache, and all of them would take hundreds of MB more.
        row -= row.max()
        row -= np.float32(math.log(np.exp(row).sum(dtype=np.float64)))
        np.maximum(row, _LEAST_LOG, out=row)
    return logits


@dataclass
class TokenScores:
    """Each list has an array for each chunk, with a value for each token that was scored."""

    losses: list[Array] = field(default_factory=list)
    divergences: list[Array] = field(default_factory=list)
    agreements: list[Array] = field(default_factory=list)

    def add(self, own: Array, next_tokens: Array, reference: Array | None) -> None:
        """Takes a chunk's log probabilities, and the reference's for the same tokens if there are any."""
        self.losses.append(-own[np.arange(len(own)), next_tokens].astype(np.float64))
        if reference is not None:
            rows = zip(reference, own, strict=True)
            self.divergences.append(np.array([max(0, (np.exp(p) * (p - q)).sum(dtype=np.float64)) for p, q in rows]))
            self.agreements.append(reference.argmax(axis=1) == own.argmax(axis=1))

    def by_chunk(self) -> dict[str, Array]:
        """Returns each chunk's mean, by score. For perplexity, that is of the loss, which is its logarithm."""
        lists = zip(MAIN_SCORES, (self.losses, self.divergences, self.agreements), strict=True)
        return {name: np.array(chunks, np.float64).mean(axis=1) for name, chunks in lists if chunks}

    def summaries(self) -> dict[str, Summary]:
        """Returns every score, with its interval if there are several chunks."""
        found = {name: estimate(name, values) for name, values in self.by_chunk().items()}
        if any(chunk.any() for chunk in self.divergences):
            found |= {name: quantile_of(self.divergences, share) for name, share in KL_QUANTILES.items()}
        count = len(self.losses)
        return {
            name: Summary(value=value, low=low, high=high, count=count) for name, (value, low, high) in found.items()
        }


def estimate(name: str, values: Array, confidence: float = CONFIDENCE) -> tuple[float, float | None, float | None]:
    """Returns a score and the ends of its interval, from its value for each chunk."""
    mean = float(values.mean())
    if len(values) < 2:
        return math.exp(mean) if name == PERPLEXITY else mean, None, None
    interval = mean_interval(values.tolist(), confidence)
    if name == PERPLEXITY:
        return interval.as_ratio()
    if name == AGREEMENT:
        return mean, max(0, mean - interval.half_width), min(1, mean + interval.half_width)
    # A few chunks diverge far more than the rest, so the interval is even on a logarithmic scale.
    factor = math.exp(min(interval.half_width / mean, -_LEAST_LOG / 2)) if mean else 1
    return mean, mean / factor, mean * factor
