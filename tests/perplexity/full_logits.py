"""`python full_logits.py FOLDER` exports a text model that gives the logits of every token, and saves its tables."""

import sys
from pathlib import Path

import numpy as np
import torch
from executorch.exir import to_edge

VOCABULARY, CONTEXT, AT_ONCE = 288, 64, 24


class Tables(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = (torch.nn.Embedding(rows, VOCABULARY) for rows in (VOCABULARY, CONTEXT))

    def forward(self, tokens, start):
        return self.tokens(tokens) + self.positions(start + torch.ones_like(tokens).cumsum(1) - 1)


def main(folder):
    torch.manual_seed(0)
    model, example = Tables().requires_grad_(False), (torch.zeros(1, AT_ONCE, dtype=torch.long), torch.tensor([0]))
    program = torch.export.export(model, example, dynamic_shapes=({1: torch.export.Dim("n", max=AT_ONCE)}, None))
    settings = {"get_max_seq_len": AT_ONCE, "get_max_context_len": CONTEXT}
    settings |= {"use_kv_cache": True, "enable_dynamic_shape": True}
    (folder / "m.pte").write_bytes(to_edge(program, constant_methods=settings).to_executorch().buffer)
    np.savez(folder / "tables.npz", tokens=model.tokens.weight, positions=model.positions.weight)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
