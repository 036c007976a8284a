"""LiteRT's Interpreter, for the models that its compiled model refuses. It runs on the CPU, with XNNPACK."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from .inference import InferenceWorker, InputFile, counted_as_put_off
from .litert_empty import empty_model
from .protocol import Command, Refusal
from .samples import Output, SampleCall
from .timing import Call


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise Refusal("Rejected", " ".join(str(error).split())) from error


class InterpreterEngine:
    """It goes by the native wrapper, because the public class runs a signature only together with its copies."""

    put_off = 0

    def __init__(self) -> None:
        self._values: dict[int, Any] = {}

    def own_threads(self) -> int:
        return 1

    def start(self, threads: int, accelerator: str) -> None:
        self._threads = threads
        Interpreter(model_content=empty_model()).allocate_tensors()  # The first one starts XNNPACK.

    def load(self, command: Command) -> None:
        self._command, self._graph = command, command.number("graph")
        self._inputs, self._outputs = command.numbers("inputs"), command.numbers("outputs")
        path = command.text("model")
        source = {"model_path": path} if command.number("map") else {"model_content": Path(path).read_bytes()}
        with _refusals():
            self._interpreter = Interpreter(**source, num_threads=self._threads)
            self._native, self._ready = self._interpreter._interpreter, False
            if not command.number("free_axes"):
                self._native.AllocateTensors(self._graph)

    def placement(self) -> tuple[int, int]:
        return 0, 0

    def set_input(self, index: int, given: InputFile) -> None:
        self._values[self._inputs[index]] = np.fromfile(given.file, given.dtype).reshape(given.shape)
        self._ready = False

    def inference(self) -> Call:
        if len(self._values) != len(self._inputs):
            raise Refusal("InvalidState", "every input must be set first")
        if not self._ready:
            with _refusals():
                if self._command.number("free_axes"):
                    self._allocate()
                for tensor, values in self._values.items():  # The memory plan never reuses an input's bytes.
                    self._native.SetTensor(tensor, values, self._graph)
            self._ready = True
        return _checked(self._native.Invoke, self._graph)

    def _allocate(self) -> None:
        with counted_as_put_off(self):
            for tensor, values in self._values.items():
                self._native.ResizeInputTensor(tensor, np.array(values.shape, np.int32), False, self._graph)
            self._native.AllocateTensors(self._graph)

    def sample_call(self) -> SampleCall:
        infer, fresh = self.inference(), self._command.number("fresh_state")
        tensors = self._inputs

        def run(inputs: Sequence[bytes]) -> list[Output | None]:
            for tensor, data in zip(tensors, inputs, strict=True):
                last = self._values[tensor]
                self._values[tensor] = np.ndarray(last.shape, last.dtype, data)
                self._native.SetTensor(tensor, self._values[tensor], self._graph)
            if not fresh:  # Otherwise `outputs` runs it.
                infer()
            return list(self.outputs())

        return run

    def empty_call(self) -> Call:
        return _checked(self._native.NumTensors, self._graph)

    def outputs(self) -> Iterator[Output | None]:
        if self._command.number("fresh_state"):
            self.load(self._command)
            self.inference()()
        for tensor in self._outputs:
            with _refusals():  # The wrapper refuses to give a tensor that has no elements.
                shape = self._native.TensorSize(tensor, self._graph)
                values = self._native.GetTensor(tensor, self._graph) if shape.all() else np.empty(shape)
            yield ({"shape": values.shape}, values.tobytes()) if values.dtype.kind not in "OSU" else None

    def trace(self, command: Command, file: Path) -> list[int]:
        raise Refusal("NoTracer", "the Interpreter has no profiler")


def _checked(function: Any, graph: int) -> Call:
    def infer() -> None:
        try:
            function(graph)
        except (RuntimeError, ValueError) as error:
            raise Refusal("Rejected", " ".join(str(error).split())) from error

    return infer


make_worker = partial(InferenceWorker, InterpreterEngine())
