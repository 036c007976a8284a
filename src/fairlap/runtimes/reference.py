"""A Hugging Face language model on PyTorch, which stands as the float reference for others and is never timed."""

import re
from pathlib import Path

from fairlap.errors import FairlapError, InputError
from fairlap.protocol import Refused, Runner
from fairlap.record.observations import Runtime
from fairlap.runtimes import workers
from fairlap.runtimes.target import Target

NAME = "PyTorch"


def looks_like_reference(path: Path) -> bool:
    """Returns whether this is a checkpoint's folder, or has the form OWNER/NAME and is nothing on this machine."""
    if path.exists():
        return (path / "config.json").is_file()
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(path), re.ASCII)) and not path.parent.exists()


def prepare_reference(source: Path) -> Runner:
    """Returns the worker that gives the model's logits, on this machine and in fairlap's own environment."""
    here = Target(source)
    workers.installed_version(None, here.platform, "transformers", "transformers", "export")

    def explain(refusal: Refused, log: str) -> FairlapError:
        if refusal.error != "NotReference":
            return workers.explain(NAME, refusal, log)
        advice = "Give a float language model in safetensors, by its folder or by its name on Hugging Face."
        return InputError(f"{source} turned out to be no reference: {refusal.message.rstrip('. ')}. {advice}")

    version = workers.installed_version(None, here.platform, "torch", "torch", "export")
    return Runner(
        runtime=Runtime(name=NAME, version=version, runner="python"),
        program=workers.worker_program(here, "transformers_logits"),
        explain=explain,
        load={"source": str(source.absolute() if source.exists() else source)},
    )
