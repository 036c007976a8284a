"""The two kinds of step that a language model takes, as Specs to time and trace."""

from dataclasses import replace

from fairlap.errors import InputError
from fairlap.generation.measuring import usual_prompt_tokens
from fairlap.generation.workload import fit_new_tokens
from fairlap.runtimes import TextModel, describe_text_model
from fairlap.spec.options import Spec


def split_steps(spec: Spec) -> dict[str, Spec]:
    """Returns a step for prefill and one for decoding. Other models, and inputs of the user's own, stay one step."""
    if spec.command != "profile" or spec.etdump:
        return {"": spec}
    if len(spec.prompt_tokens) > 1:
        raise InputError("A profile is of one prompt. Give --prompt-tokens one number.")
    try:
        model = _model_with_cache(spec)
    except InputError:
        if spec.prompt_tokens:
            raise
        return {"": spec}
    [prompt] = spec.prompt_tokens or [usual_prompt_tokens(model, None)]
    fit_new_tokens(model, prompt, None)
    ids, chunk = f"integers:0,{model.vocabulary}", min(prompt, model.tokens_at_once)
    positions = chunk if model.method.inputs[1].elements > 1 else 1
    steps = {
        "prefill": (f"{ids}@1x{chunk}", f"range:0@{positions}"),
        "decode": (f"{ids}@1x1", f"full:{prompt}@1"),
    }
    if chunk == 1:  # With static shapes, a prompt is read by decode steps too.
        del steps["prefill"]
    seconds = spec.time and spec.time / len(steps)
    return {step: replace(spec, inputs=inputs, time=seconds) for step, inputs in steps.items()}


def _model_with_cache(spec: Spec) -> TextModel:
    if spec.inputs or spec.expect or spec.method not in (None, "forward"):
        raise InputError("--prompt-tokens makes the inputs of forward. Leave out --input, --expect and --method.")
    model = describe_text_model(spec.models[0])
    if model.method.name != "forward" or len(model.method.inputs) != 2:
        raise InputError(f"{model.path} has no forward(tokens, position) for --prompt-tokens to fill. Use --input.")
    return model
