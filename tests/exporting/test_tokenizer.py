"""The tokenizer that an export writes, in ExecuTorch's reader, against transformers and SentencePiece."""

import io

import pytest

from fairlap.runners.python.executorch_tokenizer import load_tokenizer

pytest.importorskip("torch")
import sentencepiece
import transformers
from checkpoints import WORDS, tokenizer
from tokenizers import normalizers, pre_tokenizers

from fairlap.runners.export.tokenizer import save_tokenizer

pytestmark = pytest.mark.export


def test_a_sentencepiece_model_is_read_and_keeps_its_spaces(tmp_path):
    """As Llama 2's and Mistral's are."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([WORDS]), model_writer=model, vocab_size=300, model_type="bpe", byte_fallback=True,
        normalization_rule_name="identity", minloglevel=2,
    )  # fmt: skip
    (tmp_path / "tokenizer.model").write_bytes(model.getvalue())
    assert save_tokenizer(transformers.LlamaTokenizer.from_pretrained(tmp_path), tmp_path / "saved.json")
    reader = load_tokenizer(tmp_path / "saved.json")
    tokens = reader.encode("the ferry left")
    assert tokens == sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode("the ferry left")
    assert "".join(map(reader.decode, tokens)) == " the ferry left"


def test_accents_and_hangul_survive_a_composing_tokenizer(tmp_path):
    """As Qwen's is."""
    original = tokenizer()
    original.backend_tokenizer.normalizer = normalizers.NFC()
    assert save_tokenizer(original, tmp_path / "saved.json")
    assert original.decode(load_tokenizer(tmp_path / "saved.json").encode("über 한국어")) == "über 한국어"


def test_one_that_executorch_cannot_read_is_reported(tmp_path):
    original = tokenizer()
    original.backend_tokenizer.pre_tokenizer = pre_tokenizers.UnicodeScripts()
    assert not save_tokenizer(original, tmp_path / "saved.json")
