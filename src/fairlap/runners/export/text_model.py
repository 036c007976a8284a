"""The steps for a Llama-style language model."""

from pathlib import Path
from typing import Any

import torch
from executorch.runtime import Runtime

from fairlap.errors import InputError
from fairlap.exporting.job import ExportDone, ExportJob, ExportNotice, ExportStep, Quantization, Send
from fairlap.exporting.language import TextQuality
from fairlap.formats.companions import companion
from fairlap.outputs.agreement import difference
from fairlap.outputs.stored import Output
from fairlap.runners.export import hub, llama, text_scores
from fairlap.runners.export.layers import sqnr_db
from fairlap.runners.export.samples import write_sample
from fairlap.runners.export.text_chunks import read_chunks, sample_chunks
from fairlap.runners.export.text_variants import TextVariants, kept_modules, with_float_activations
from fairlap.runners.export.tokenizer import save_tokenizer

DEFAULT_CONTEXT = 2048
SECONDS_PER_LAYER, SECONDS_PER_WEIGHT = 6, 1.5e-6  # Of lowering, and of calibrating and checking.
SAME_MODEL_DB = 60


def export(job: ExportJob, config: Any, send: Send) -> ExportDone:
    """Rebuilds, quantizes, lowers and checks the model, and returns what was made."""
    scheme, context = _scheme(job), _context(job, config)
    done = ExportDone(name=job.name_for(scheme), quantize=scheme)
    path = Path(job.folder, job.file_for(scheme))
    tokenizer = hub.load_tokenizer(job.source, config)
    if not save_tokenizer(tokenizer, companion(path, "tokenizer")):
        send(
            ExportNotice("ExecuTorch misreads this tokenizer. Give `fairlap llm` its tokenizer.model with --tokenizer.")
        )
    model = original = hub.load_model(job.source, config, send)
    weights = original.num_parameters() if scheme else 0
    if (minutes := round((config.num_hidden_layers * SECONDS_PER_LAYER + weights * SECONDS_PER_WEIGHT) / 60)) > 1:
        send(ExportNotice(f"This will take about {minutes} minutes on one core."))

    send(ExportStep("Running the model in PyTorch"))
    prompt = tokenizer(hub.TEXT, return_tensors="pt").input_ids[:, : min(32, context - 1)]
    expected = original(prompt).logits[0, -2:]
    write_sample(companion(path, "inputs"), [prompt, torch.tensor([0])])
    write_sample(companion(path, "expected"), [expected[-1:]])
    noise = _prefill_and_decode(llama.Rebuilt(original, prompt.shape[1]), prompt) - expected
    if not noise.norm() <= expected.norm() * 10 ** (-SAME_MODEL_DB / 20):
        raise InputError(
            f"{job.source} has a feature that fairlap's Llama model lacks: rebuilt, it computes other logits. "
            "Export it with ExecuTorch's own export_llm."
        )
    variants = _variants(job, original, tokenizer, context, send) if scheme else None
    if variants:
        model = variants.quantized(job)
        done.simulated = [[sqnr_db(expected, model(prompt).logits[0, -2:])]]
        done.calibration_samples = len(variants.chunks.calibration)
        done.int8_modules = [name for name, bits in variants.bits(job).items() if bits == 8 and scheme == "8da4w"]
    send(ExportStep("Tracing"))
    program = llama.trace(llama.Rebuilt(model, context), context)
    send(ExportStep("Lowering"))
    metadata = llama.describe(original, tokenizer, context)
    llama.lower(program, path, metadata, delegate=job.delegate, etrecord=job.etrecord)

    send(ExportStep("Checking against PyTorch"))
    method = Runtime.get().load_program(path).load_method("forward")

    def forward(*inputs: Any) -> Any:
        return method.execute(inputs)[0]

    actual = _prefill_and_decode(forward, prompt)
    found = difference([(expected.numpy(), actual.numpy())])
    done.logits = Output(dtype="float32", shape=(1, actual.shape[1]), sha256="", from_expected=found)
    if variants:
        done.quality = judge(job, variants, model, text_scores.decoded_scores(forward, variants.chunks.held_out))
    return done


def judge(job: ExportJob, variants: TextVariants, simulation: Any, scores: Any) -> TextQuality:
    """Returns the quality of the runtime's scores for the held-out chunks, beside that of its simulation."""
    chunks, reference = variants.chunks.held_out, variants.float_scores
    if not scores.isfinite().all():
        raise InputError(f"{job.source} exports, but its logits hold NaN or infinity. Try --quantize none.")
    simulated = text_scores.simulated_scores(simulation, chunks)
    weights_only = text_scores.simulated_scores(with_float_activations(simulation), chunks)
    return TextQuality(
        text="data" if job.calibration else "sampled",
        tokens=len(scores),
        perplexity=text_scores.perplexity(scores, chunks),
        float_perplexity=text_scores.perplexity(reference, chunks),
        kl_divergence=text_scores.kl_divergence(reference, scores),
        top_token_agreement=text_scores.top_token_agreement(reference, scores),
        simulated_kl_divergence=text_scores.kl_divergence(reference, simulated),
        runtime_rounding=text_scores.kl_divergence(weights_only, scores),
        simulated_rounding=text_scores.kl_divergence(weights_only, simulated),
    )


def _variants(job: ExportJob, original: Any, tokenizer: Any, context: int, send: Send) -> TextVariants:
    kept_modules(job, original)  # A wrong name is refused before the slow steps.
    if job.calibration:
        chunks = read_chunks(job, original.config, tokenizer, context)
    else:
        send(ExportStep("Sampling text to calibrate on"))
        chunks = sample_chunks(original, tokenizer, context)
    send(ExportStep("Quantizing"))
    return TextVariants(original, chunks, send)


def _context(job: ExportJob, config: Any) -> int:
    context = hub.token_count(job.source, config, job.tokens, DEFAULT_CONTEXT)
    if context < 8:
        raise InputError("The context must be at least 8 tokens. Raise --tokens.")
    if context > (window := getattr(config, "sliding_window", None) or context):
        raise InputError(f"{job.source} has a sliding window, which the export lacks. Give --tokens {window} or fewer.")
    return context


def _scheme(job: ExportJob) -> Quantization | None:
    if job.quantize == "int8" or job.dynamic or job.example or job.preprocess:
        raise InputError(
            f"{job.source} is a language model: it takes prompts of any length, and needs no example. "
            "Leave out --dynamic, --example and --preprocess, and use --quantize 8da4w, int8-dynamic or none."
        )
    asked = job.quantize or ("8da4w" if job.delegate else "none")
    if asked != "none" and not job.delegate:
        raise InputError(f"Only XNNPACK runs a language model in {asked}. Leave out --no-delegate or --quantize.")
    scheme = None if asked == "none" else asked
    job.check_options_for(scheme, calibrated=bool(job.calibration), language=True)
    return scheme


def _prefill_and_decode(forward: Any, prompt: Any) -> Any:
    """Returns the logits after the last two tokens. The second can be right only if the cache works."""
    last = prompt.shape[1] - 1
    prefilled = forward(prompt[:, :last].contiguous(), torch.tensor([0])).clone()
    return torch.cat([prefilled, forward(prompt[:, last:].contiguous(), torch.tensor([last]))])
