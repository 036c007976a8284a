"""A Llama-style model's own modules, wired so that XNNPACK takes all between two attentions as one piece.

Calibration, sampling and the exported program share this wiring, and each brings its own way to attend.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional

# Queries, keys and values to their result, each as [batch, tokens, heads, width of a head].
Attend = Callable[[Any, Any, Any], Any]
# The linear modules of a block, in running order. Those of one stage take the same input.
STAGES = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


class Norm(nn.Module):  # type: ignore[misc]
    """RMSNorm. XNNPACK has no mean along one axis, so it is a product here."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.weight, self.epsilon, width = original.weight, original.variance_epsilon, len(original.weight)
        self.mean = nn.Buffer(torch.full((1, width), 1 / width))

    def forward(self, x: Any) -> Any:
        return x * torch.rsqrt(functional.linear(x * x, self.mean) + self.epsilon) * self.weight


class Rotary(nn.Module):  # type: ignore[misc]
    """RoPE. XNNPACK can't slice a tensor whose size varies, so a product swaps the halves of each head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = torch.eye(width).chunk(2)
        self.swap = nn.Buffer(torch.cat([-second, first]))

    def forward(self, x: Any, cos: Any, sin: Any) -> Any:
        return x * cos + functional.linear(x, self.swap) * sin


class Block(nn.Module):  # type: ignore[misc]
    """One of transformers' decoder layers, with the same weights under the same names."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.input_layernorm = Norm(original.input_layernorm)
        self.post_attention_layernorm = Norm(original.post_attention_layernorm)
        self.width = original.self_attn.head_dim
        parts = dict(original.self_attn.named_children())
        parts |= {name: Norm(parts[name]) for name in ("q_norm", "k_norm") if name in parts}
        self.self_attn = nn.ModuleDict(parts | {"q_rotary": Rotary(self.width), "k_rotary": Rotary(self.width)})
        self.mlp = original.mlp

    def forward(self, hidden: Any, cos: Any, sin: Any, attend: Attend) -> Any:
        *_, result = self.stages(hidden, cos, sin, attend)
        return result

    def stages(self, hidden: Any, cos: Any, sin: Any, attend: Attend) -> Iterator[Any]:
        """Yields the input of each of STAGES before its modules run, and then the block's result."""
        attention, batch = self.self_attn, len(hidden)
        yield (x := self.input_layernorm(hidden))
        q, k, v = (self._heads(attention[name](x)) for name in ("q_proj", "k_proj", "v_proj"))
        if "q_norm" in attention:
            q, k = attention["q_norm"](q), attention["k_norm"](k)
        x = attend(attention["q_rotary"](q, cos, sin), attention["k_rotary"](k, cos, sin), v)
        yield (x := x.reshape(batch, -1, q.shape[2] * self.width))
        hidden = hidden + attention["o_proj"](x)
        yield (x := self.post_attention_layernorm(hidden))
        yield (x := functional.silu(self.mlp.gate_proj(x)) * self.mlp.up_proj(x))
        yield hidden + self.mlp.down_proj(x)

    def _heads(self, x: Any) -> Any:
        return x.view(len(x), -1, x.shape[2] // self.width, self.width)


def rotary_tables(original: Any, tokens: int) -> tuple[Any, Any]:
    """Returns the model's own cosines and sines by position, so that every kind of RoPE scaling carries over."""
    cos, sin = original.model.rotary_emb(torch.zeros(1), torch.arange(tokens)[None])
    return cos[:, :, None].contiguous(), sin[:, :, None].contiguous()


def rough_products() -> Any:
    """Returns a context in which products run in bfloat16, if the CPU is faster that way. It suits estimates only."""
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))
