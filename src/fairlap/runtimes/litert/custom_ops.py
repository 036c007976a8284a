"""What it means that a model has operators which are not built into LiteRT."""

import re

from fairlap.errors import InputError

# A compiler for an accelerator replaces what it takes of a graph by one such operator.
COMPILED_FOR = {
    "DISPATCH_OP": "an NPU",
    "edgetpu-custom-op": "an Edge TPU",
    "ethos-u": "an Arm Ethos-U",
    "NeutronGraph": "an NXP Neutron",
    "vsi-npu": "a VeriSilicon NPU",
}
_UNRESOLVED = re.compile(r"unresolved custom op: (\S+?)\.?(?!\S)")


def explain_custom_ops(log: str) -> InputError | None:
    """Returns the error for the custom operators that the runtime's log says it lacks, if there are any."""
    names = list(dict.fromkeys(_UNRESOLVED.findall(log)))
    if "DISPATCH_OP" in names:
        return InputError("the model is compiled for an NPU. Run it on that chip, with --accelerator npu.")
    if compiled := next((name for name in names if name in COMPILED_FOR), None):
        return InputError(
            f"the model is compiled for an accelerator, {COMPILED_FOR[compiled]}, whose delegate alone can run its "
            f"operator {compiled}. Measure the model that it was compiled from, or give `fairlap import` the log of "
            "benchmark_model with that delegate."
        )
    if "Select TensorFlow op" in log or any(name.startswith("Flex") for name in names):
        return InputError(
            "the model uses operators of TensorFlow itself (Flex), which LiteRT doesn't include. Convert it without "
            "SELECT_TF_OPS."
        )
    if names:
        return InputError(
            f"this runtime has no kernel for {', '.join(names)}. Convert the model with built-in operators only."
        )
    return None
