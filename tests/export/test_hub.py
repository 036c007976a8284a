"""Hugging Face checkpoints, against transformers' own results."""

import json

import pytest

from fairlap.errors import InputError
from fairlap.formats.export_job import Job

torch = pytest.importorskip("torch")
from checkpoints import language_model, tokenizer  # noqa: E402

from fairlap.runners.export import hub, llama, text_model  # noqa: E402

pytestmark = pytest.mark.export
LLAMA_3_ROPE = {
    "rope_type": "llama3", "rope_theta": 500.0, "factor": 32.0,
    "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 16,
}  # fmt: skip


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("Llama", {"tie_word_embeddings": True, "num_hidden_layers": 2}),
        ("Llama", {"rope_parameters": LLAMA_3_ROPE}),
        ("Mistral", {"sliding_window": None}),
        ("Qwen2", {}),
        ("Qwen3", {"head_dim": 32}),
    ],
)
@torch.no_grad()
def test_the_rebuilt_model_decodes_as_the_original_does(family, changes):
    original = language_model(family, **changes)
    for weight in original.parameters():  # Biases start as zeros and norms as ones, which would hide a mix-up.
        weight.add_(torch.randn_like(weight) / 10)
    model, tokens = llama.rebuild(original, 32), torch.randint(288, (1, 20))
    model(tokens[:, :19].contiguous(), {"input_pos": torch.tensor([0])})
    logits = model(tokens[:, 19:].contiguous(), {"input_pos": torch.tensor([19])})
    torch.testing.assert_close(logits, original(tokens).logits[:, -1], atol=1e-4, rtol=1e-4)


def load(folder):
    config = hub.read_config(str(folder))
    return hub.load_tokenizer(str(folder), config), hub.load_model(str(folder), config)


def test_a_missing_or_mismatched_tokenizer_is_named(tmp_path):
    language_model(vocab_size=100).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has no tokenizer"):
        load(tmp_path)
    tokenizer().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has 288 tokens and its model only 100"):
        load(tmp_path)


def test_pickled_and_missing_weights_are_refused(tmp_path):
    model = language_model()
    model.config.save_pretrained(tmp_path)
    tokenizer().save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="only safetensors"):
        load(tmp_path)
    model.save_pretrained(tmp_path, state_dict={k: v for k, v in model.state_dict().items() if "up_proj" not in k})
    with pytest.raises(InputError, match=r"lacks 1 of its model's weights, such as .*up_proj"):
        load(tmp_path)


def test_a_checkpoints_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(InputError, match="needs code from the hub"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_config_cannot_ask_for_kernels_from_the_hub(tmp_path):
    language_model().save_pretrained(tmp_path)
    tokenizer().save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"attn_implementation": "flash_attention_2"}))
    assert load(tmp_path)[1].config._attn_implementation == "sdpa"


def test_without_a_delegate_a_language_model_stays_float():
    """ExecuTorch has no kernels of its own for 8da4w, which would show only after minutes of lowering."""
    assert text_model._scheme(Job(kind="hub", source="tiny", stem="tiny", delegate=False)) is None
    with pytest.raises(InputError, match="Only XNNPACK runs a language model in 8da4w"):
        text_model._scheme(Job(kind="hub", source="tiny", stem="tiny", delegate=False, quantize="8da4w"))


def test_a_context_past_the_models_is_refused():
    with pytest.raises(InputError, match="at most 512 tokens"):
        hub.token_count("tiny", language_model().config, 513, 128)
