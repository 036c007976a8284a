"""all-MiniLM-L6-v2 with the inputs and the one output of its ONNX form, Xenova/all-MiniLM-L6-v2."""

import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(NAME, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, kinds: torch.Tensor) -> torch.Tensor:
        return self.bert(input_ids=ids, attention_mask=mask, token_type_ids=kinds).last_hidden_state


def minilm() -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    text = "Which runtime should I ship? " * 30
    tokens = AutoTokenizer.from_pretrained(NAME)(text, max_length=128, truncation=True, return_tensors="pt")
    return Encoder(), (tokens["input_ids"], tokens["attention_mask"], torch.zeros_like(tokens["input_ids"]))
