"""Holds fairlap's figures for a GGUF to those of llama.cpp's own programs.

Run from the checkout, on an idle Linux machine:

    python benchmarks/llm_gguf.py speed LLAMA_BENCH MODEL.gguf [--runtime BUILD] [--time S] [--new-tokens N]
    python benchmarks/llm_gguf.py quality LLAMA_PERPLEXITY FLOAT.gguf MODEL.gguf TEXT [--runtime BUILD] [--limit N]

fairlap must use the libraries that the program was built with, so give their folder as --runtime.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fairlap
from fairlap.devices.machine import Machine
from fairlap.record.store import load
from fairlap.stats.intervals import mean_interval

PROMPT_TOKENS = 128
SPEED_TARGET = 0.03
# Each score has the words that llama-perplexity prints before it, and its target if it has one.
SCORES = {
    "perplexity": (r"Mean PPL\(Q\)", 0.01),
    "kl_divergence": ("Mean +KLD", 0.05),
    "kl_divergence_median": ("Median +KLD", None),
    "kl_divergence_p99": (r"99\.0% +KLD", None),
    "top_token_agreement": ("Same top p", None),
}


def llama_bench(asked, *test):
    """Returns the median rate of one launch, on the CPUs that fairlap would choose."""
    cpus = Machine().cpus_by_preference()[: asked.threads]
    command = [asked.program, "-m", asked.model, "-t", asked.threads, "-r", 3, "-o", "json", *test]
    done = subprocess.run(
        list(map(str, command)), capture_output=True, check=True, preexec_fn=lambda: os.sched_setaffinity(0, cpus)
    )
    return statistics.median(json.loads(done.stdout)[0]["samples_ts"])


def speed(asked, folder):
    """Yields the names of the rates that miss the target."""
    theirs, decoded = {"prefill_rate": [], "decode_rate": []}, asked.new_tokens - 1

    def between_rounds(doing, done):
        """The two take turns, so that a drifting machine favours neither."""
        if done is not None:
            theirs["prefill_rate"].append(llama_bench(asked, "-p", PROMPT_TOKENS, "-n", 0))
            theirs["decode_rate"].append(llama_bench(asked, "-p", 0, "-n", decoded, "-d", PROMPT_TOKENS))

    settings = {"threads": asked.threads, "time": asked.time, "runtimes": asked.runtime, "save": folder / "record"}
    lengths = {"prompt_tokens": PROMPT_TOKENS, "new_tokens": asked.new_tokens}
    [shown] = fairlap.llm(asked.model, **lengths, **settings, progress=between_rounds).cases
    record = load(settings["save"])
    [case] = record.header.cases
    counters = dict(zip(case.generation.fields, record.array(case.generation.statistics).T, strict=True))
    rounds = record.array(case.series["decode_rate"].blocks)[:, 0]
    bare = PROMPT_TOKENS * 1e9 / counters["prompt_eval_ns"], decoded * 1e9 / counters["eval_ns"]
    for name, rates in zip(theirs, bare, strict=True):
        ours = [np.median(rates[rounds == index]) for index in np.unique(rounds)]
        logs = [math.log(own / other) for own, other in zip(ours, theirs[name], strict=True)]
        ratio, low, high = mean_interval(logs).as_ratio()
        print(
            f"{name:13} fairlap {shown.metrics[name].value:.1f}, without tokenizing and sampling "
            f"{np.median(ours):.1f}, llama-bench {np.median(theirs[name]):.1f}, "
            f"ratio {ratio:.3f} ({low:.3f} to {high:.3f}) over {len(logs)} rounds, "
            f"and {max(ours) / max(theirs[name]):.3f} between the fastest launches"
        )
        if abs(ratio - 1) > SPEED_TARGET:
            yield name


def quality(asked, folder):
    """Yields the names of the scores that miss their targets."""

    def llama_perplexity(model, *more):
        text = [
            "-f",
            asked.text,
            "-c",
            512,
            "-b",
            512,
            "--chunks",
            asked.limit,
            "--kl-divergence-base",
            folder / "base",
        ]
        command = [asked.program, "-m", model, "-t", asked.threads, "--no-warmup", *text, *more]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    def compared(name, ours, theirs, target):
        print(f"{name:22} fairlap {ours:.5g}, llama-perplexity {theirs:.5g}, ratio {ours / theirs:.4f}", flush=True)
        return [name] if target and abs(ours / theirs - 1) > target else []

    settings = {"threads": asked.threads, "runtimes": asked.runtime, "save": folder / "record"}
    briefly = {"prompt_tokens": 1, "new_tokens": 1, "time": 0.1}
    base, new = fairlap.llm(asked.float, asked.model, data=asked.text, limit=asked.limit, **briefly, **settings).cases
    printed = float(re.search(r"Final estimate: PPL = ([\d.]+)", llama_perplexity(asked.float))[1])
    yield from compared("float perplexity", base.metrics["perplexity"].value, printed, SCORES["perplexity"][1])
    log = llama_perplexity(asked.model, "--kl-divergence")
    for name, (words, target) in SCORES.items():
        printed = float(re.search(rf"{words} *: +([\d.]+)", log)[1]) / (100 if new.metrics[name].unit else 1)
        yield from compared(name, new.metrics[name].value, printed, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    checks = parser.add_subparsers(required=True)
    for check, files, numbers in (
        (speed, ["program", "model"], {"--time": 120, "--new-tokens": 64}),
        (quality, ["program", "float", "model", "text"], {"--limit": 4}),
    ):
        own = checks.add_parser(check.__name__)
        own.set_defaults(check=check)
        for name in files:
            own.add_argument(name)
        own.add_argument("--runtime")
        for name, default in {"--threads": 1, **numbers}.items():
            own.add_argument(name, type=int, default=default)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        missed = list(asked.check(asked, Path(folder)))
    sys.exit(f"Missed the target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
