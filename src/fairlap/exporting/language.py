"""What quantization costs a language model, and when it is too much."""

from typing import Literal

from msgspec import Struct

from fairlap.catalog.units import beside, number

DEFAULT_INT8_SHARE = 0.12
HURT_KL = 0.2
# The runtime and the simulation round activations alike but not the same, and a deep model amplifies that.
_ROUNDING_SLACK = 4
_FLOAT_NOISE_KL = 1e-5


class TextQuality(Struct, kw_only=True):
    """A quantized language model in the real runtime, on text that calibration didn't see."""

    text: Literal["sampled", "data"]
    tokens: int  # Those that were scored.
    perplexity: float
    float_perplexity: float
    kl_divergence: float
    top_token_agreement: float
    simulated_kl_divergence: float
    # The KL divergence of each from the same quantized weights with float activations. Both should be rounding alone.
    runtime_rounding: float
    simulated_rounding: float


def unlike_simulation(quality: TextQuality) -> str | None:
    """Returns how the runtime differs from PyTorch's simulation, if rounding can't account for it."""
    if quality.runtime_rounding <= _ROUNDING_SLACK * quality.simulated_rounding + _FLOAT_NOISE_KL:
        return None
    return (
        f"Its KL divergence from the quantized weights in PyTorch is {number(quality.runtime_rounding, 2)}, "
        f"where rounding the activations accounts for {number(quality.simulated_rounding, 2)}."
    )


def too_much_lost(quality: TextQuality) -> str | None:
    """Returns what the model lost, if that is more than a sound one does."""
    if quality.kl_divergence <= HURT_KL:
        return None
    return (
        f"Its KL divergence from the float model is {beside(quality.kl_divergence, HURT_KL, 2)}, which is over "
        f"{HURT_KL}. Its perplexity went from {number(quality.float_perplexity)} to {number(quality.perplexity)}."
    )
