"""Whether a loaded Hugging Face model is all that its checkpoint holds, and nothing else."""

import json
import re
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from fairlap.errors import InputError
from fairlap.exporting.job import ExportNotice, Send

OWN_FUNCTION = "Build it in a function of your own, and export file.py:function."
# BERT and its kin carry these from pretraining into checkpoints for tasks that never call them.
_FROM_PRETRAINING = re.compile(r"(^|\.)(pooler|seq_relationship)\.")
_WITHOUT_WEIGHTS = {"Pooling", "Normalize"}


def load_processor(source: str, auto_class: Any, takes: str) -> Any:
    """Returns what prepares the pictures or sounds that the model `takes`, or refuses a model that lacks it."""
    try:
        return auto_class.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source} doesn't say how to prepare its {takes}. Put its preprocessor_config.json beside config.json."
        ) from error


def check_weights(source: str, model: Any, loading: dict[str, Any], send: Send) -> None:
    """Refuses a model that transformers filled up with random weights, or that leaves some of the checkpoint's out."""
    kind = type(model).__name__
    absent = {*loading["missing_keys"], *(name for name, *_ in loading["mismatched_keys"])}
    # Wav2Vec2 and its kin put this vector in place of masked frames, and only training masks any.
    if missing := sorted(name for name in absent if not name.endswith("masked_spec_embed")):
        raise InputError(
            f"{source} lacks {len(missing)} of its model's weights, such as {missing[0]}, or holds them in other "
            f"shapes. A {kind} would get random ones. {OWN_FUNCTION}"
        )
    # A batch norm's count of training steps is no weight.
    unused = sorted(name for name in loading["unexpected_keys"] if not name.endswith(".num_batches_tracked"))
    has_head = model.base_model is not model
    if dropped := [name for name in unused if not (has_head and _FROM_PRETRAINING.search(name))]:
        raise InputError(
            f"{source} holds weights that a {kind} has no place for, such as {dropped[0]} ({len(dropped)} in all), "
            'so only a part of it would be exported. Name its class under "architectures" in config.json, '
            "or build it in a function of your own and export file.py:function."
        )
    if unused:
        send(ExportNotice(f"Its config names a {kind}, which doesn't call what pretraining left, such as {unused[0]}."))


def check_side_files(source: str, send: Send) -> None:
    """Refuses a model with layers that other libraries keep beside the checkpoint, where transformers doesn't look."""
    if _find(source, "adapter_config.json"):
        raise InputError(
            f"{source} has an adapter, which the export would leave out. "
            "Merge it with PEFT's merge_and_unload(), and save the result in a folder of its own."
        )
    if not (path := _find(source, "modules.json")):
        return
    steps = [module["type"].rpartition(".")[2] for module in json.loads(Path(path).read_bytes())]
    steps = [step for step in steps if step != "Transformer"]
    if layers := [step for step in steps if step not in _WITHOUT_WEIGHTS]:
        raise InputError(
            f"{source} has a {layers[0]} module from sentence-transformers, which the export would leave out. "
            + OWN_FUNCTION
        )
    if steps:
        send(ExportNotice(f"The export gives a vector for each token. Its app must then apply: {', '.join(steps)}."))


def _find(source: str, name: str) -> str | None:
    try:
        path: str | None = cached_file(source, name)
    except OSError:
        return None
    return path
