"""ExecuTorch, whose models are .pte files.

formats/ reads its files without ExecuTorch, and model.py describes a program in fairlap's terms. native.py, android.py
and ios.py choose the runner for each kind of device, and text.py does so for language models. trace.py turns an ETDump
into operators, with alignment.py to match XNNPACK's kernels to nodes and origins.py to find their modules.
"""

from fairlap.runtimes.executorch import android, ios, native, text
from fairlap.runtimes.executorch.formats import pte, weights
from fairlap.runtimes.executorch.formats.text_stats import TextStats, text_metrics
from fairlap.runtimes.executorch.memory import memory_plans
from fairlap.runtimes.executorch.model import describe, share_out_weights
from fairlap.runtimes.executorch.nodes import read_nodes
from fairlap.runtimes.executorch.trace import read_external_trace
from fairlap.runtimes.support import RuntimeSupport, TextSupport
from fairlap.runtimes.text_metrics import metrics_of_durations

# All but SUPPORT are for importing the logs of ExecuTorch's own tools.
__all__ = ["SUPPORT", "TextStats", "metrics_of_durations", "text_metrics"]

SUPPORT = RuntimeSupport(
    suffix=".pte",
    recognises=pte.is_program,
    describe=describe,
    runners={
        "computer": native.prepare,
        "android": android.prepare,
        "android-app": android.prepare,
        "ios": ios.prepare,
    },
    own_options={
        "etrecord": "{model} isn't an ExecuTorch model, so it has no ETRecord. Leave out --etrecord.",
        "libraries": "--library is for .pte models. Leave it out.",
    },
    text=TextSupport(
        describe=text.describe_text_model,
        find_tokenizer=text.find_tokenizer,
        runners={
            "computer": text.prepare_text,
            "android": android.prepare_text,
            "android-app": android.prepare_text,
            "ios": ios.prepare_text,
        },
    ),
    memory_plans=memory_plans,
    read_external_trace=read_external_trace,
    read_nodes=read_nodes,
    share_out_weights=share_out_weights,
    read_weights=weights.read_weights,
)
