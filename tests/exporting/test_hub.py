"""Hugging Face checkpoints, against transformers' own results."""

import json

import pytest

from fairlap.errors import InputError
from fairlap.exporting.job import ExportJob

torch = pytest.importorskip("torch")
import transformers  # noqa: E402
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
    model, tokens = llama.Rebuilt(original, 32), torch.randint(288, (1, 20))
    model(tokens[:, :19].contiguous(), torch.tensor([0]))
    logits = model(tokens[:, 19:].contiguous(), torch.tensor([19]))
    torch.testing.assert_close(logits, original(tokens).logits[:, -1], atol=1e-4, rtol=1e-4)


def load(folder):
    config = hub.read_config(str(folder))
    return hub.load_tokenizer(str(folder), config), hub.load_model(str(folder), config, print)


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
    assert text_model._scheme(ExportJob(kind="hub", source="tiny", stem="tiny", delegate=False)) is None
    with pytest.raises(InputError, match="Only XNNPACK runs a language model in 8da4w"):
        text_model._scheme(ExportJob(kind="hub", source="tiny", stem="tiny", delegate=False, quantize="8da4w"))


def test_a_context_past_the_models_is_refused():
    with pytest.raises(InputError, match="at most 512 tokens"):
        hub.token_count("tiny", language_model().config, 513, 128)


def whole(folder):
    """The model, and what the user is told about it."""
    notices = []
    model = hub.load_model(str(folder), hub.read_config(str(folder)), notices.append)
    return model, [notice.text for notice in notices]


def save_bert(folder, kind, **changes):
    """Saves a model of one class, and then changes what its config says."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    getattr(transformers, kind)(transformers.BertConfig(vocab_size=20, **sizes)).save_pretrained(folder)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


@pytest.mark.parametrize(("classes", "output"), [(7, "logits"), (0, "pooler_output")])
@torch.no_grad()
def test_a_timm_model_gives_what_timm_does(tmp_path, classes, output):
    timm = pytest.importorskip("timm")
    original = timm.create_model("test_resnet", num_classes=classes).eval()
    timm.models.save_for_hf(original, tmp_path, safe_serialization=True)
    subject = hub.load(str(tmp_path), hub.read_config(str(tmp_path)), None, print)
    [picture] = subject.example
    torch.testing.assert_close(subject.module(picture)[output], original(picture))


def test_a_timm_config_cannot_name_a_pickle(tmp_path):
    timm = pytest.importorskip("timm")
    original, pickled = timm.create_model("test_resnet"), {"checkpoint_path": str(tmp_path / "absent.pth")}
    timm.models.save_for_hf(original, tmp_path, model_args=pickled, safe_serialization=True)
    assert whole(tmp_path)[0].num_labels == 1000


@pytest.mark.parametrize("named", [None, ["BertModel"], ["BertForOwnTask"]])
def test_a_head_that_the_config_does_not_name_is_never_dropped(tmp_path, named):
    save_bert(tmp_path, "BertForSequenceClassification", architectures=named)
    with pytest.raises(InputError, match=r"no place for, such as classifier\.bias \(2 in all\)"):
        whole(tmp_path)


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("BertModel", {"num_hidden_layers": 0}, r"no place for, such as encoder\.layer\.0"),
        ("BertForPreTraining", {"architectures": ["BertForNextSentencePrediction"]}, r"such as cls\.predictions"),
        ("BertModel", {"architectures": ["BertForSequenceClassification"]}, "lacks 2 .* random"),
        ("BertForSequenceClassification", {"num_labels": 5}, "classifier.bias, or holds them in other shapes"),
    ],
)
def test_unused_and_random_weights_are_refused(tmp_path, kind, changes, message):
    save_bert(tmp_path, kind, **changes)
    with pytest.raises(InputError, match=message):
        whole(tmp_path)


def test_what_pretraining_left_beside_the_named_head_is_only_mentioned(tmp_path):
    save_bert(tmp_path, "BertForPreTraining", architectures=["BertForMaskedLM"])
    model, [notice] = whole(tmp_path)
    assert type(model).__name__ == "BertForMaskedLM" and "bert.pooler" in notice


def test_layers_beside_the_checkpoint_are_never_dropped(tmp_path):
    def list_modules(*names):
        modules = [{"type": f"sentence_transformers.models.{name}"} for name in names]
        (tmp_path / "modules.json").write_text(json.dumps(modules))

    save_bert(tmp_path, "BertModel")
    assert whole(tmp_path)[1] == []
    list_modules("Transformer", "Pooling", "Normalize")
    assert "Pooling, Normalize" in whole(tmp_path)[1][0]
    list_modules("Transformer", "Pooling", "Dense")
    with pytest.raises(InputError, match="has a Dense module"):
        whole(tmp_path)
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="has an adapter"):
        whole(tmp_path)
