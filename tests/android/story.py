"""`python tests/android/story.py FOLDER` exports the least that passes for a text model, with a context of 128."""

import sys
from pathlib import Path

import torch
from executorch.exir import to_edge


class Story(torch.nn.Embedding):
    def forward(self, tokens, position):
        return super().forward(tokens + position)


program = torch.export.export(Story(16, 16), (torch.zeros(1, 1, dtype=torch.int64), torch.zeros(1, dtype=torch.int64)))
edge = to_edge(program, constant_methods={"get_max_seq_len": 128})
Path(sys.argv[1], "story.pte").write_bytes(edge.to_executorch().buffer)
Path(sys.argv[1], "story.tokenizer.json").write_text("{}")
