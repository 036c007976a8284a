"""Llama-style language models, rebuilt as the program that ExecuTorch's text runner expects."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.passes import MemoryPlanningPass
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  Registers torch.ops.llama.
from torch import nn
from torch.fx.passes.infra.partitioner import Partition
from torchao.quantization import IntxUnpackedToInt8Tensor

from fairlap.runners.export.decoder import Block, Norm, rotary_tables
from fairlap.runners.export.lower import save


class CachedAttention(nn.Module):  # type: ignore[misc]
    """ExecuTorch's own operators for attention and its KV cache."""

    def __init__(self, context: int, heads: int, width: int) -> None:
        super().__init__()
        self.k_cache = nn.Buffer(torch.zeros(1, context, heads, width))
        self.v_cache = nn.Buffer(torch.zeros(1, context, heads, width))

    def forward(self, start: int, q: Any, k: Any, v: Any) -> Any:
        torch.ops.llama.update_cache(k, self.k_cache, start)
        torch.ops.llama.update_cache(v, self.v_cache, start)
        return torch.ops.llama.custom_sdpa(q, self.k_cache, self.v_cache, start, None, 0, True)


class ByteEmbedding(nn.Module):  # type: ignore[misc]
    """ExecuTorch's operator for a table in 8 bits, which turns only the rows that it looks up into floats."""

    def __init__(self, weight: Any) -> None:
        super().__init__()
        self.levels, self.scales = nn.Buffer(weight.qdata), nn.Buffer(weight.scale)

    def forward(self, tokens: Any) -> Any:
        return torch.ops.quantized_decomposed.embedding_byte(self.levels, self.scales, None, -128, 127, tokens)


class Rebuilt(nn.Module):  # type: ignore[misc]
    """The original's weights with a KV cache of `context` tokens. It gives the logits after the last token."""

    def __init__(self, original: Any, context: int) -> None:
        super().__init__()
        table = original.model.embed_tokens
        quantized = isinstance(table.weight, IntxUnpackedToInt8Tensor)
        self.model: Any = nn.Module()  # So that a profile names each module as transformers does.
        self.model.embed_tokens = ByteEmbedding(table.weight) if quantized else table
        self.model.layers = nn.ModuleList(map(Block, original.model.layers))
        for block in self.model.layers:
            block.self_attn["sdpa"] = CachedAttention(context, original.config.num_key_value_heads, block.width)
        self.model.norm, self.lm_head = Norm(original.model.norm), original.lm_head
        self.cos, self.sin = map(nn.Buffer, rotary_tables(original, context))

    def forward(self, tokens: Any, input_pos: Any) -> Any:
        start, count = input_pos[0].item(), tokens.shape[1]
        torch._check(start >= 0)
        torch._check(start + count <= self.cos.shape[1])
        cos, sin = self.cos.narrow(1, start, count), self.sin.narrow(1, start, count)
        hidden = self.model.embed_tokens(tokens)
        for block in self.model.layers:
            hidden = block(hidden, cos, sin, partial(block.self_attn["sdpa"], start))
        return self.lm_head(self.model.norm(hidden[:, -1]))


class _QuickPartitioner(XnnpackPartitioner):  # type: ignore[misc]
    """XNNPACK's partitioner, without the work that only an unknown graph needs."""

    def __init__(self) -> None:
        super().__init__()
        # This leaves out the passes for convolutions and the like, each of which would trace the graph again.
        self.delegation_spec.compile_specs.append(CompileSpec("dqlinear_partitioner", b""))

    def ops_to_not_decompose(self, program: Any) -> tuple[list[Any], None]:
        """Returns the one operator that XNNPACK needs whole. It takes each here, and a filter costs two more traces."""
        return [torch.ops.aten.linear.default], None

    def generate_partitions(self, program: Any) -> list[Any]:
        """Returns a piece for each run of operators that XNNPACK takes. Its own search is cubic in the layers."""
        groups = self.get_matched_nodes_from_configs(program)
        taken, nodes = set(chain(*groups)), program.graph.nodes
        breaks = (node.op == "call_function" and node not in taken for node in nodes)
        run = dict(zip(nodes, accumulate(breaks, initial=0), strict=False))
        pieces: dict[int, list[Any]] = defaultdict(list)
        for group in groups:
            pieces[max(run[node] for node in group)] += group
        return [Partition(index, piece) for index, piece in pieces.items()]


def trace(model: Any, context: int) -> Any:
    """Returns the exported program, which takes a prompt of any length below the context."""
    # torch.export can't prove a prompt of the whole context sound. The runner splits longer prompts.
    shapes = ({1: torch.export.Dim("tokens", max=context - 1)}, None)
    with _shapes_only():
        return torch.export.export(model, (torch.tensor([[2, 3, 4]]), torch.tensor([0])), dynamic_shapes=shapes)


def lower(program: Any, path: Path, metadata: dict[str, Any], *, delegate: bool, etrecord: bool) -> None:
    with _shapes_only():
        edge = to_edge_transform_and_lower(
            program,
            partitioner=[_QuickPartitioner()] if delegate else [],
            compile_config=EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True),
            constant_methods=metadata,
            generate_etrecord=etrecord,
        )
        plan = MemoryPlanningPass(alloc_graph_input=False)
        save(edge.to_executorch(ExecutorchBackendConfig(memory_planning_pass=plan)), path, etrecord=etrecord)


@contextlib.contextmanager
def _shapes_only() -> Iterator[None]:
    """Lets torchao's operators give their results' shapes at once, where they would run dozens of others to find them.

    Tracing and lowering ask for those shapes in every pass, and never for values.
    """

    def choose(x: Any, mapping: str, block: list[int], dtype: Any, low: int, high: int, *more: Any) -> Any:
        shape = [size for size, each in zip(x.shape, block, strict=True) if each == 1]
        return x.new_empty(shape), x.new_empty(shape, dtype=dtype)

    kernels = {
        "choose_qparams_affine": choose,
        "quantize_affine": lambda x, block, scale, zero, dtype, *more: torch.empty_like(x, dtype=dtype),
        "dequantize_affine": lambda x, *more: torch.empty_like(x, dtype=torch.float32),
    }
    with torch.library._scoped_library("torchao", "IMPL") as library:
        for name, kernel in kernels.items():
            library.impl(name, kernel, "CompositeImplicitAutograd", allow_override=True)
        yield


def describe(original: Any, tokenizer: Any, context: int) -> dict[str, Any]:
    """Returns the constant methods that the text runner reads."""
    ends = original.generation_config.eos_token_id
    ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}
    metadata = {
        "get_max_seq_len": context - 1, "get_max_context_len": context,
        "get_n_layers": original.config.num_hidden_layers, "get_vocab_size": original.config.vocab_size,
        "get_bos_id": original.config.bos_token_id, "get_eos_ids": sorted(ends) or None,
        "use_kv_cache": True, "use_sdpa_with_kv_cache": True, "enable_dynamic_shape": True,
    }  # fmt: skip
    return {name: value for name, value in metadata.items() if value is not None}
