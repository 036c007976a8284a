"""The tiny Llama of `made`, in the formats of other runtimes. Its weights are the same in each."""

import json
import subprocess
import sys
from importlib.metadata import version

import gguf
import numpy as np
from safetensors.numpy import load_file

TEXT = (
    "the ferry left the harbour at six, and the children counted the lights along the coast. "
    "Nobody on the pier had waved; it rained, and 41 gulls sat on the roof of the shed.\n"
    "Later she would tell the story to anyone who asked, and she always began it in the same way. "
)
_PARTS = {
    "input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm", "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k", "self_attn.v_proj": "attn_v", "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate", "mlp.up_proj": "ffn_up", "mlp.down_proj": "ffn_down",
}  # fmt: skip
_NAMES = {"model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output"}
_NAMES |= {f"model.layers.0.{theirs}": f"blk.0.{ours}" for theirs, ours in _PARTS.items()}


def prose(words):
    """So many words of the text, in a seeded order."""
    return " ".join(np.random.default_rng(0).choice(TEXT.split(), words))


def write_gguf(checkpoint, path, kind="F32", architecture="llama", tokens=list, weights=dict, more=None):
    """`tokens` and `weights` can change the vocabulary and the tensors, and `more` can add to the writer."""
    config = json.loads((checkpoint / "config.json").read_text())
    bpe = json.loads((checkpoint / "tokenizer.json").read_text())["model"]
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(1)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens(sorted(bpe["vocab"], key=bpe["vocab"].get)))
    writer.add_token_merges([" ".join(pair) for pair in bpe["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    if more:
        more(writer)
    tensors = {}
    for name, values in load_file(checkpoint / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers rotates halves.
            values = (
                values.reshape(-1, 2, config["head_dim"] // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        tensors[_NAMES[name.removesuffix(".weight")] + ".weight"] = values
    for name, values in weights(tensors).items():
        stored_as = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(values, stored_as), raw_dtype=stored_as)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def build_genai(checkpoint, cached):
    """The folder that GenAI's own builder makes, in float32."""

    def make(folder):
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "fp32", "-e", "cpu"]
        places = ["-i", checkpoint, "-o", folder / "genai", "-c", folder / "cache", "--extra_options", "hf_token=false"]
        done = subprocess.run([*builder, *places], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-4000:]

    key = [(checkpoint / name).read_bytes() for name in ("model.safetensors", "tokenizer.json")]
    return cached("genai", (key, version("onnxruntime-genai")), make) / "genai"
