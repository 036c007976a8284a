"""Tiny Hugging Face checkpoints with random weights. `python tests/exporting/checkpoints.py FOLDER` writes each."""

import sys
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

WORDS = "the ferry left the harbour at six and the children counted the lights along the coast"


def tokenizer():
    """Byte-level, as SmolLM2's is. " the" is one token."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=288, initial_alphabet=alphabet, special_tokens=["<s>", "</s>"], show_progress=False
    )
    bpe.train_from_iterator([WORDS], trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=bpe, bos_token="<s>", eos_token="</s>")


def language_model(family="Llama", **changes):
    torch.manual_seed(0)
    settings = {
        "vocab_size": 288, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1,
        "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512,
        "bos_token_id": 0, "eos_token_id": 1, "initializer_range": 0.1,
    }  # fmt: skip
    config = getattr(transformers, f"{family}Config")(**settings | changes)
    return getattr(transformers, f"{family}ForCausalLM")(config).eval()


def main(folder):
    language_model().save_pretrained(folder / "tiny-llama")
    tokenizer().save_pretrained(folder / "tiny-llama")

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    bert = transformers.BertConfig(vocab_size=288, max_position_embeddings=64, **sizes)
    transformers.BertModel(bert).save_pretrained(folder / "tiny-bert")
    tokenizer().save_pretrained(folder / "tiny-bert")

    resnet = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic", num_labels=10
    )
    transformers.ResNetForImageClassification(resnet).save_pretrained(folder / "tiny-resnet")
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(folder / "tiny-resnet")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
