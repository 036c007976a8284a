"""scaled_dot_product_attention, in operators that XNNPACK runs.

PyTorch's own decomposition looks through every head's scores for rows that are masked whole, in five operators that
XNNPACK lacks. The mask alone says which rows those are, and all heads and layers usually share one.
"""

import math
from typing import Any

import torch


def plain_attention(
    query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: float = 0.0, is_causal: bool = False,
    *, scale: float | None = None, enable_gqa: bool = False,
) -> Any:  # fmt: skip
    """Returns what scaled_dot_product_attention does, including zeros for a row that is masked whole."""
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    scores = _product(query * (query.shape[-1] ** -0.5 if scale is None else scale), key.transpose(-2, -1))
    if is_causal:
        later = torch.arange(key.shape[-2]) > torch.arange(query.shape[-2])[:, None]
        scores = scores + torch.where(later, -math.inf, 0.0).to(query.dtype)
    if attn_mask is not None:
        boolean = attn_mask.dtype == torch.bool
        sees_any = (attn_mask if boolean else attn_mask != -math.inf).any(-1, keepdim=True)
        # A row of -inf would become NaN, so it is left unmasked here and zeroed in the result.
        if boolean:
            bias = torch.where(attn_mask, 0.0, torch.where(sees_any, -math.inf, 0.0))
        else:
            bias = torch.where(sees_any, attn_mask, 0.0)
        scores = scores + bias.to(query.dtype)
    weights = scores.softmax(-1)
    mixed = _product(torch.dropout(weights, dropout_p, True) if dropout_p else weights, value)
    return mixed if attn_mask is None else mixed * sees_any.to(query.dtype)


def _product(left: Any, right: Any) -> Any:
    """matmul would expand both sides even to the shapes that they have, and XNNPACK has no expand."""
    if left.shape[:-2] != right.shape[:-2]:
        return left @ right
    product = torch.bmm(left.reshape(-1, *left.shape[-2:]), right.reshape(-1, *right.shape[-2:]))
    return product.view(*left.shape[:-1], right.shape[-1])
