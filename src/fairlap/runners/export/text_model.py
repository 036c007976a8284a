"""The steps for a Llama-style language model."""

from pathlib import Path
from typing import Any

import torch
from executorch.runtime import Runtime

from fairlap.errors import InputError
from fairlap.exporting.job import ExportDone, ExportJob, ExportNotice, ExportStep, Quantization, Send
from fairlap.formats.companions import companion
from fairlap.outputs.agreement import difference
from fairlap.outputs.stored import Output
from fairlap.runners.export import hub, llama
from fairlap.runners.export.layers import sqnr_db
from fairlap.runners.export.samples import write_sample
from fairlap.runners.export.tokenizer import save_tokenizer

DEFAULT_CONTEXT = 2048
SECONDS_PER_LAYER = 16
SAME_MODEL_DB = 60


def export(job: ExportJob, config: Any, send: Send) -> ExportDone:
    """Rebuilds, quantizes, lowers and checks the model, and returns what was made."""
    scheme = _scheme(job)
    path = Path(job.folder, f"{job.name_for(scheme)}.pte")
    context = hub.token_count(job.source, config, job.tokens, DEFAULT_CONTEXT)
    if context < 8:
        raise InputError("The context must be at least 8 tokens. Raise --tokens.")
    if context > (window := getattr(config, "sliding_window", None) or context):
        raise InputError(f"{job.source} has a sliding window, which the export lacks. Give --tokens {window} or fewer.")
    tokenizer = hub.load_tokenizer(job.source, config)
    if not save_tokenizer(tokenizer, companion(path, "tokenizer")):
        send(
            ExportNotice("ExecuTorch misreads this tokenizer. Give `fairlap llm` its tokenizer.model with --tokenizer.")
        )
    if (minutes := round(config.num_hidden_layers * SECONDS_PER_LAYER / 60)) > 1:
        send(
            ExportNotice(
                f"Its {config.num_hidden_layers} layers will take about {minutes} minutes, mostly in lowering."
            )
        )
    original = hub.load_model(job.source, config, send)

    send(ExportStep("Running the model in PyTorch"))
    prompt = tokenizer(hub.TEXT, return_tensors="pt").input_ids[:, : min(32, context - 1)]
    expected = original(prompt).logits[0, -2:]
    write_sample(companion(path, "inputs"), [prompt, torch.tensor([0])])
    write_sample(companion(path, "expected"), [expected[-1:]])
    model, metadata = llama.rebuild(original, context), llama.describe(original, tokenizer, context)
    del original
    if not _matches(model, prompt, expected):
        raise InputError(
            f"{job.source} has a feature that ExecuTorch's Llama model lacks: rebuilt, it computes other logits. "
            "Export it with ExecuTorch's own export_llm."
        )
    if scheme:
        send(ExportStep("Quantizing"))
        llama.quantize(model, four_bits=scheme == "8da4w")
    simulated = _prefill_and_decode(_eager(model), prompt)
    send(ExportStep("Tracing"))
    program = llama.trace(model, context)
    send(ExportStep("Lowering"))
    llama.lower(program, path, metadata, delegate=job.delegate)

    send(ExportStep("Checking against PyTorch"))
    forward = Runtime.get().load_program(path).load_method("forward")
    actual = _prefill_and_decode(lambda *inputs: forward.execute(inputs)[0], prompt)
    found = difference([(expected.numpy(), actual.numpy())])
    logits = Output(dtype="float32", shape=(1, actual.shape[1]), sha256="", from_expected=found)
    ratios = [[sqnr_db(expected, simulated)]] if scheme else []
    return ExportDone(name=path.stem, quantize=scheme, simulated=ratios, logits=logits)


def _scheme(job: ExportJob) -> Quantization | None:
    if job.quantize == "int8" or job.dynamic or job.example or job.preprocess:
        raise InputError(
            f"{job.source} is a language model: it takes prompts of any length, and needs no samples. "
            "Leave out --dynamic, --example and --preprocess, and use --quantize 8da4w, int8-dynamic or none."
        )
    asked = job.quantize or ("8da4w" if job.delegate else "none")
    if asked != "none" and not job.delegate:
        raise InputError(f"Only XNNPACK runs a language model in {asked}. Leave out --no-delegate or --quantize.")
    return None if asked == "none" else asked


def _matches(model: Any, prompt: Any, expected: Any) -> bool:
    if any(weight.is_meta for weight in model.parameters()):
        return False
    noise = _prefill_and_decode(_eager(model), prompt) - expected
    return bool(noise.norm() <= expected.norm() * 10 ** (-SAME_MODEL_DB / 20))


def _eager(model: Any) -> Any:
    return lambda tokens, position: model(tokens, {"input_pos": position})


def _prefill_and_decode(forward: Any, prompt: Any) -> Any:
    """Returns the logits after the last two tokens. The second can be right only if the cache works."""
    last = prompt.shape[1] - 1
    prefilled = forward(prompt[:, :last].contiguous(), torch.tensor([0])).clone()
    return torch.cat([prefilled, forward(prompt[:, last:].contiguous(), torch.tensor([last]))])
