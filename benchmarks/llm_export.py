"""Holds the default export of SmolLM2-135M-Instruct to llama.cpp's Q4_0 in quality, and to plain 8da4w in speed.

    python benchmarks/llm_export.py quality MODEL.pte WIKITEXT-2-TEST.txt
    python benchmarks/llm_export.py speed MODEL.pte PEER.pte

The model is from `fairlap export HuggingFaceTB/SmolLM2-135M-Instruct`. The peer is from the same command in fairlap
0.2.0: 4 bits in every linear module, and a float embedding. Speed needs an idle machine.
"""

import json
import math
import re
import statistics
import sys
from pathlib import Path

from timing import output_of

import fairlap
from fairlap.formats.companions import companion
from fairlap.stats.intervals import mean_interval

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
AT_MOST = {"kl_divergence": 0.20, "perplexity": 16.9, "file_size": 125e6}
LEAST_DECODE_RATIO = 0.85
PAIRS = 10
TAKING_TURNS = f"""
import sys
from executorch.extension.pybindings import portable_lib
import executorch.extension.llm.custom_ops.custom_ops, executorch.kernels.quantized
from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner

tokenizer, *models = sys.argv[1:]
portable_lib._unsafe_reset_threadpool(1)
runners = [TextLLMRunner(model, tokenizer) for model in models]
prompt = "Count on. " + ", ".join(map(str, range(1, 34))) + ","  # No model ends it early.
for runner in runners * {PAIRS + 1}:
    runner.generate(prompt, GenerationConfig(max_new_tokens=48, temperature=0, echo=False))
    runner.reset()
"""


def quality(model, text):
    metrics = fairlap.eval(SOURCE, model, data=text, limit=4, threads=1).cases[1].metrics
    for name in (*AT_MOST, "top_token_agreement"):
        print(f"{name:20} {metrics[name].value:.4g}")
    return [name for name, most in AT_MOST.items() if metrics[name].value > most]


def speed(model, peer):
    printed = output_of(sys.executable, "-c", TAKING_TURNS, companion(Path(model), "tokenizer"), model, peer)
    runs = [json.loads(line) for line in re.findall(r"PyTorchObserver (\{.*\})", printed)][2:]  # Two warm up.
    assert len(runs) == 2 * PAIRS and len({(run["prompt_tokens"], run["generated_tokens"]) for run in runs}) == 1
    ratios = {}
    for step in ("prefill", "decode"):
        own, other = ([run[f"{step}_token_per_sec"] for run in runs[side::2]] for side in (0, 1))
        ratios[step], low, high = mean_interval([math.log(a / b) for a, b in zip(own, other, strict=True)]).as_ratio()
        print(
            f"{step:8} {statistics.median(own):.0f} tokens/s against {statistics.median(other):.0f}, "
            f"ratio {ratios[step]:.3f} ({low:.3f} to {high:.3f})"
        )
    return ["decode_rate"] if ratios["decode"] < LEAST_DECODE_RATIO else []


if __name__ == "__main__":
    missed = {"quality": quality, "speed": speed}[sys.argv[1]](*sys.argv[2:])
    sys.exit(f"Missed the target for {' and '.join(missed)}" if missed else 0)
