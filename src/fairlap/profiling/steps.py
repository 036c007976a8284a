"""The two kinds of step that a language model takes, as jobs to time and trace."""

from dataclasses import replace

from fairlap.errors import InputError
from fairlap.generation.measuring import usual_prompt_tokens
from fairlap.generation.workload import fit_new_tokens
from fairlap.inference.measuring import Job
from fairlap.runtimes.executorch.text import TextModel, describe_text_model


def split_steps(job: Job, prompt_tokens: int | None) -> list[Job]:
    """A job for prefill and one for decoding. Other models, and inputs of the user's own, keep their one job."""
    try:
        models = _with_caches(job)
    except InputError:
        if prompt_tokens:
            raise
        return [job]
    prompt = prompt_tokens or min(usual_prompt_tokens(model, None) for model in models)
    for model in models:
        fit_new_tokens(model, prompt, None)
    ids = f"integers:0,{min(model.vocabulary for model in models)}"
    chunk = min(prompt, *(model.tokens_at_once for model in models))
    positions = chunk if models[0].method.inputs[1].elements > 1 else 1
    steps = {
        "prefill": [f"{ids}@1x{chunk}", f"range:0@{positions}"],
        "decode": [f"{ids}@1x1", f"full:{prompt}@1"],
    }
    if chunk == 1:  # With static shapes, a prompt is read by decode steps too.
        del steps["prefill"]
    seconds = job.seconds and job.seconds / len(steps)
    return [replace(job, step=step, inputs=inputs, seconds=seconds) for step, inputs in steps.items()]


def _with_caches(job: Job) -> list[TextModel]:
    if job.inputs or job.expect or any(target.spec.method not in (None, "forward") for target in job.targets):
        raise InputError("--prompt-tokens makes the inputs of forward. Leave out --input, --expect and --method.")
    models = [describe_text_model(target.model) for target in job.targets]
    for model in models:
        if model.method.name != "forward" or len(model.method.inputs) != 2:
            raise InputError(f"{model.path} has no forward(tokens, position) for --prompt-tokens to fill. Use --input.")
    return models
