"""The ways of computing a model's outputs that `--rewrite` offers. The exporting process carries them out."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from fairlap.errors import InputError

if TYPE_CHECKING:  # The command line lists the names in its help, and must start quickly.
    from fairlap.exporting.job import ExportJob


class Rewrite(NamedTuple):
    formats: tuple[str, ...]
    needs: str  # What a model must have for anything to change.
    hub_only: bool = False


_EVERY = ("executorch", "onnx", "litert")
_ATTENTION = "attention that transformers or timm can write out in two ways"
REWRITES = {
    "slice-early": Rewrite(_EVERY, "linear layers that compute every token when only one is used"),
    "eager": Rewrite(_EVERY, _ATTENTION, hub_only=True),
    "sdpa": Rewrite(_EVERY, _ATTENTION, hub_only=True),
    "fuse": Rewrite(("onnx",), "attention that ONNX Runtime has a fused operator for"),
}
DEFAULT_ATTENTION = {"executorch": "sdpa", "onnx": "eager", "litert": "eager"}


def attention_for(job: "ExportJob") -> Literal["sdpa", "eager"]:
    """Returns the attention that a Hugging Face model is to be loaded with."""
    eager = "eager" in job.rewrites or (DEFAULT_ATTENTION[job.to] == "eager" and "sdpa" not in job.rewrites)
    return "eager" if eager else "sdpa"


def offered(to: str, kind: str) -> list[str]:
    """Returns the rewrites that may change a model of this kind of source in this format."""
    fitting = (name for name, each in REWRITES.items() if to in each.formats and (kind == "hub" or not each.hub_only))
    return [name for name in fitting if name != DEFAULT_ATTENTION[to]]


def check_rewrites(job: "ExportJob") -> None:
    """Refuses the rewrites that can be seen to change nothing before the model is loaded."""
    for name in job.rewrites:
        if name not in REWRITES or job.to not in REWRITES[name].formats:
            names = ", ".join(offered(job.to, job.kind))
            raise InputError(f"--rewrite {name!r} is not one of those for this source and {job.to}: {names}.")
        if name == DEFAULT_ATTENTION[job.to]:
            raise InputError(f"--rewrite {name} changes nothing, since it is the default for {job.to}. Leave it out.")
        if REWRITES[name].hub_only and job.kind != "hub":
            raise InputError(f"--rewrite {name} is for a Hugging Face name or folder. Leave it out.")


def changes_nothing(name: str) -> InputError:
    """Returns the error for a rewrite that the model gives nothing to work on."""
    return InputError(f"--rewrite {name} changes nothing: the model has no {REWRITES[name].needs}. Leave it out.")
