"""`python tests/exporting/sources_by_name.py FOLDER` exports a Whisper, a sound classifier and a module of __main__."""

import os
import sys
from pathlib import Path

import torch
from sounds_and_pairs import save, write_sounds

import fairlap


class Attending(torch.nn.Module):
    def forward(self, rows, mask):
        return torch.nn.functional.scaled_dot_product_attention(rows, rows, rows, mask)


def keep(name, result):
    Path(f"{name}.json").write_text(result.to_json())
    Path(f"{name}.txt").write_text(str(result))


os.chdir(sys.argv[1])
write_sounds(Path("sounds"))
seen = torch.ones(4, 4, dtype=torch.bool).tril(-1)  # The first row sees nothing.
keep("module", fairlap.export(Attending(), "out", example=(torch.randn(1, 2, 4, 8), seen)))
for kind in ("whisper", "wav2vec2"):
    save(kind, Path(kind))
keep("whisper", fairlap.export("whisper", "out", example="sounds/low/200.wav"))
keep("wav2vec2", fairlap.export("wav2vec2", "out", example="sounds/low/200.wav"))
