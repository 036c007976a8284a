"""Holds `fairlap llm` to the rates that ExecuTorch's text runner prints when it is used as its manual says.

Run from the checkout, on an idle Linux machine: python benchmarks/llm.py MODEL.pte [THREADS]
The model is one from `fairlap export`, with its tokenizer beside it.
"""

import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tokenizers import Tokenizer

from fairlap.benchmark.command import llm
from fairlap.devices.machine import Machine
from fairlap.formats.companions import companion
from fairlap.generation.prompts import exact_prompt
from fairlap.record.store import load
from fairlap.stats.intervals import mean_interval

PROMPT_TOKENS, NEW_TOKENS = 128, 64
RATES = {"prefill_rate": "prefill_token_per_sec", "decode_rate": "decode_token_per_sec"}
OFFICIAL = f"""
import sys
from executorch.extension.pybindings import portable_lib
import executorch.extension.llm.custom_ops.custom_ops, executorch.kernels.quantized
from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner

model, tokenizer, prompt, threads = sys.argv[1:]
portable_lib._unsafe_reset_threadpool(int(threads))
runner = TextLLMRunner(model, tokenizer)
for _ in range(3):
    runner.generate(prompt, GenerationConfig(max_new_tokens={NEW_TOKENS}, temperature=0, echo=False))
    runner.reset()
"""


def official(model, prompt, threads):
    """One launch's printed rates, without those of its first generation, on the CPUs that fairlap would choose."""
    cpus = Machine().cpus_by_preference()[:threads]
    command = [sys.executable, "-c", OFFICIAL, model, companion(model, "tokenizer"), prompt, str(threads)]
    with tempfile.TemporaryFile() as log:  # Not a pipe, whose reader would wake at every token.
        subprocess.run(command, stdout=log, stderr=log, check=True, preexec_fn=lambda: os.sched_setaffinity(0, cpus))
        log.seek(0)
        printed = [json.loads(line) for line in re.findall(rb"PyTorchObserver (\{.*\})", log.read())][1:]
    assert {(each["prompt_tokens"], each["generated_tokens"]) for each in printed} == {(PROMPT_TOKENS, NEW_TOKENS - 1)}
    return {name: statistics.median(each[key] for each in printed) for name, key in RATES.items()}


def main(model, threads="1"):
    tokenizer = Tokenizer.from_file(str(companion(Path(model), "tokenizer")))
    prompt = exact_prompt(lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids), PROMPT_TOKENS)
    launches = []

    def between_rounds(doing, done):
        """The two take turns, so that a drifting machine favours neither."""
        if done is not None:
            launches.append(official(Path(model), prompt, int(threads)))

    with tempfile.TemporaryDirectory() as folder:
        settings = {"threads": int(threads), "save": Path(folder, "record"), "progress": between_rounds}
        metrics = llm(model, prompt=prompt, new_tokens=NEW_TOKENS, **settings).cases[0].metrics
        ours = load(settings["save"]).header.cases[0].launches
    outside = []
    for name in RATES:
        rates, found = sorted(launch[name] for launch in launches), metrics[name]
        printed = statistics.median(rates)
        logs = [math.log(own.values[name] / other[name]) for own, other in zip(ours, launches, strict=True)]
        ratio, low, high = mean_interval(logs).as_ratio()
        print(
            f"{name:13} fairlap {found.value:.1f} ({found.low:.1f} to {found.high:.1f}), "
            f"printed {printed:.1f} ({rates[0]:.1f} to {rates[-1]:.1f}), ratio {ratio:.3f} ({low:.3f} to {high:.3f})"
        )
        outside += [] if found.low <= printed <= found.high else [name]
    sys.exit(f"Outside fairlap's interval: the printed {' and '.join(outside)}" if outside else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
