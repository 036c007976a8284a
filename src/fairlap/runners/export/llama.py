"""Llama-style language models, rebuilt as the transformer that ExecuTorch's text runner expects."""

from pathlib import Path
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.examples.models.llama.source_transformation.custom_kv_cache import (
    replace_kv_cache_with_custom_kv_cache,
)
from executorch.examples.models.llama.source_transformation.sdpa import replace_sdpa_with_custom_op
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.extension.llm.export.export_passes import RemoveRedundantTransposes
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerAxis, PerGroup, quantize_

from fairlap.runners.export.lower import save

GROUP = 32  # Weights that share a scale in 8da4w.
_RENAMED = {
    "model.": "", "embed_tokens": "tok_embeddings", "lm_head": "output",
    "post_attention_layernorm": "ffn_norm", "input_layernorm": "attention_norm",
    "self_attn": "attention", "mlp": "feed_forward", "q_norm": "q_norm_fn", "k_norm": "k_norm_fn",
    "gate_proj": "w1", "down_proj": "w2", "up_proj": "w3",
    "q_proj": "wq", "k_proj": "wk", "v_proj": "wv", "o_proj": "wo",
}  # fmt: skip


def rebuild(original: Any, context: int) -> Any:
    """Returns ExecuTorch's transformer with the original's weights, and a KV cache of `context` tokens."""
    config, attention = original.config, original.model.layers[0].self_attn
    arguments = ModelArgs(
        dim=config.hidden_size, hidden_dim=config.intermediate_size, n_layers=config.num_hidden_layers,
        n_heads=config.num_attention_heads, n_kv_heads=config.num_key_value_heads, head_dim=attention.head_dim,
        vocab_size=config.vocab_size, norm_eps=config.rms_norm_eps, use_hf_rope=True,
        attention_qkv_bias=attention.q_proj.bias is not None,
        use_qk_norm=hasattr(attention, "q_norm"), qk_norm_before_rope=True,
        max_seq_len=context, max_context_len=context,
        use_kv_cache=True, use_sdpa_with_kv_cache_op=True, enable_dynamic_shape=True,
    )  # fmt: skip
    with torch.device("meta"):
        model = construct_transformer(arguments)
    model.load_state_dict({_renamed(k): v for k, v in original.state_dict().items()}, strict=False, assign=True)
    # The original's own tables, so that every kind of RoPE scaling carries over.
    cos, sin = original.model.rotary_emb(torch.zeros(1), torch.arange(context)[None])
    model.rope.freqs_cos, model.rope.freqs_sin = cos[0].contiguous(), sin[0].contiguous()
    return replace_kv_cache_with_custom_kv_cache(replace_sdpa_with_custom_op(model.eval()))


def _renamed(name: str) -> str:
    for old, new in _RENAMED.items():
        name = name.replace(old, new)
    return name


def quantize(model: Any, *, four_bits: bool) -> None:
    config = Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int4 if four_bits else torch.int8,
        weight_granularity=PerGroup(GROUP) if four_bits else PerAxis(0),
        intx_choose_qparams_algorithm="hqq_scale_only",
    )
    quantize_(model, config)


def trace(model: Any, context: int) -> Any:
    """Returns the exported program, which takes a prompt of any length below the context."""
    # torch.export can't prove a prompt of the whole context sound. The runner splits longer prompts.
    shapes = ({1: torch.export.Dim("tokens", max=context - 1)}, {"input_pos": None})
    example = (torch.tensor([[2, 3, 4]]), {"input_pos": torch.tensor([0])})
    program = torch.export.export(model, example, dynamic_shapes=shapes, strict=True)
    RemoveRedundantTransposes()(program.graph_module)
    return program


def lower(program: Any, path: Path, metadata: dict[str, Any], *, delegate: bool) -> None:
    edge = to_edge_transform_and_lower(
        program,
        partitioner=[XnnpackPartitioner()] if delegate else [],
        compile_config=EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True),
        constant_methods=metadata,
        generate_etrecord=True,
    )
    plan = MemoryPlanningPass(alloc_graph_input=False)
    save(
        edge.to_executorch(ExecutorchBackendConfig(memory_planning_pass=plan, do_quant_fusion_and_const_prop=True)),
        path,
    )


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
