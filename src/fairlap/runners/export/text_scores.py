"""A language model's distance from another, as llama-perplexity scores it: on the second half of each chunk."""

from collections.abc import Callable
from typing import Any

import torch


def simulated_scores(model: Any, chunks: Any) -> Any:
    """Returns the log-probabilities that a transformers model gives, a row for each scored token."""
    scored = targets(chunks[:1]).numel()
    return torch.cat([model(chunk[None, :-1], logits_to_keep=scored).logits[0].log_softmax(1) for chunk in chunks])


def decoded_scores(forward: Callable[[Any, Any], Any], chunks: Any) -> Any:
    """Returns the same rows from a model with a KV cache, which prefills half of each chunk and decodes the rest."""
    first = chunks.shape[1] // 2 + 1
    steps = [(0, first), *((at, at + 1) for at in range(first, chunks.shape[1] - 1))]
    rows = (forward(chunk[None, start:end].clone(), torch.tensor([start])) for chunk in chunks for start, end in steps)
    return torch.cat([logits.log_softmax(1) for logits in rows])


def targets(chunks: Any) -> Any:
    """Returns the tokens that are scored."""
    return chunks[:, chunks.shape[1] // 2 + 1 :].flatten()


def perplexity(scores: Any, chunks: Any) -> float:
    """Returns the perplexity of the scored tokens."""
    return float(scores.gather(1, targets(chunks)[:, None]).double().mean().neg().exp())


def kl_divergence(reference: Any, scores: Any) -> float:
    """Returns the mean KL divergence from the reference, in nats a token."""
    return abs(float((reference - scores).mul_(reference.exp()).sum(1).mean()))  # Rounding can make a zero negative.


def top_token_agreement(reference: Any, scores: Any) -> float:
    """Returns the share of tokens at which both rank the same one first."""
    return float((reference.argmax(1) == scores.argmax(1)).double().mean())
