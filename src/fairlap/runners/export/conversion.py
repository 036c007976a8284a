"""What each format's converter starts from, and the rules that those besides ExecuTorch's share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch

from fairlap.errors import InputError
from fairlap.exporting.job import UNQUANTIZED, ExportJob, Quantization, Send
from fairlap.record.files import write_atomically
from fairlap.runners.export.kept import KeptFloat
from fairlap.runners.export.subject import Sample, SourceModel


@dataclass(frozen=True)
class Conversion:
    job: ExportJob
    subject: SourceModel
    program: Any  # Traced in float, with the rewrites that every format shares.
    path: Path
    scheme: Quantization | None
    kept: KeptFloat
    calibration: Iterator[Sample]
    send: Send

    def unquantized_path(self) -> Path:
        """Returns where the converter's float file goes. The host runs it if the quantized one is far off."""
        if self.scheme is None:
            return self.path
        (self.path.parent / UNQUANTIZED).mkdir(exist_ok=True)
        return self.path.parent / UNQUANTIZED / self.path.name

    def converted(self, convert: Callable[["Conversion"], bytes]) -> bytes:
        """Returns the converter's float model, which is made once for all the variants with the same rewrites."""
        if not self.job.conversions:
            return convert(self)
        path = Path(self.job.conversions, " ".join([self.job.to, *self.job.rewrites]))
        if path.exists():
            return path.read_bytes()
        content = convert(self)
        with write_atomically(path) as stream:
            stream.write(content)
        return content

    def input_names(self) -> list[str]:
        """Returns the model's own names for its inputs, or else numbered ones."""
        return self.subject.input_names() or [f"input_{place}" for place in range(len(self.subject.example))]

    def flattened(self) -> SourceModel:
        """Returns the program as a module from plain tensors to plain tensors, in the order of the saved files."""
        self._refuse_state()
        module, graph = self.program.module(check_guards=False), torch.fx.Graph()
        inputs = module.graph.find_nodes(op="placeholder")
        constants = {node: node.meta.get("val") for node in inputs if not torch.is_tensor(node.meta.get("val"))}
        outputs = [each for each in graph.graph_copy(module.graph, constants) if each is not None]
        if not all(isinstance(each, torch.fx.Node) and torch.is_tensor(each.meta.get("val")) for each in outputs):
            raise InputError(f"The model returns a plain number, which --to {self.job.to} can't. Return only tensors.")
        graph.output(tuple(outputs))
        example = tuple(tensor.contiguous() for tensor in self.subject.example)
        return replace(self.subject, module=torch.fx.GraphModule(module, graph).eval(), args=example, kwargs={})

    def _refuse_state(self) -> None:
        """The file would start afresh on every call, and the check of one call wouldn't notice."""
        buffers = self.program.graph_signature.inputs_to_buffers
        views = {node: buffers[node.name] for node in self.program.graph.nodes if node.name in buffers}
        for node in self.program.graph.nodes:
            arguments = getattr(getattr(node.target, "_schema", None), "arguments", None)
            first = node.args[0] if node.args and isinstance(node.args[0], torch.fx.Node) else None
            if arguments and first in views and (alias := arguments[0].alias_info):
                if alias.is_write:
                    raise InputError(
                        f"The model keeps state between calls in {views[first]}, which --to {self.job.to} would "
                        "lose. Make the state an input and an output, or export to ExecuTorch."
                    )
                views[node] = views[first]


@dataclass(frozen=True)
class Step:
    """One operator of a converted graph."""

    name: str
    kind: Literal["convolution", "product", "follower"]  # A product is with constant weights.
    reads: Sequence[str]  # The steps that make its inputs, or the model's inputs. Constants are left out.
    rank: int | None  # Of its output.


def steps_to_quantize(steps: Iterable[Step], *, followers: bool) -> list[str]:
    """Returns the names of the steps that fewer bits make faster at a small loss, out of those that aren't kept.

    Those are the layers with weights, and with `followers` what lies between convolutions, such as a sum or a
    pooling. A transformer's residual stream, masks and softmax have ranges that 8 bits can't hold, and stay in float.
    """
    chosen, feature_maps = [], dict[str, int | None]()
    for step in steps:
        follows = step.reads and all(feature_maps.get(each, -1) == step.rank for each in step.reads)
        if step.kind != "follower" or (follows and followers):
            chosen.append(step.name)
            if step.kind != "product":
                feature_maps[step.name] = step.rank
    return chosen


def nothing_to_quantize(job: ExportJob) -> InputError:
    """Returns the error for a model in which the quantizer would change nothing."""
    if job.keep_float:
        return InputError("--keep-float leaves no layer to quantize. Keep fewer, or export it without --quantize.")
    return InputError(f"The model has no layer that {job.quantize} applies to. Try another --quantize, or none.")
