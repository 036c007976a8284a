"""LiteRT's compiled model, through its C API: the Python one has no operator times, and costs more a call."""

import ctypes
import json
import mmap
import os
import sys
from collections.abc import Iterator, Sequence
from ctypes import c_int, c_int32, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

from . import litert_api as api
from .inference import InferenceWorker, InputFile, counted_as_put_off
from .litert_api import call, get
from .litert_empty import empty_model
from .protocol import Command, Refusal
from .samples import Output, SampleCall, shape_changed
from .timing import Call, time_calls

_CPU = api.ACCELERATORS["cpu"]
_OPERATOR_EVENTS = 2 | 4 | 8  # A node, and the two kinds of operator inside a delegate.
_MAX_EVENTS = 512 * 1024  # The profiler drops any more, and says so only in its log.


class LiteRtEngine:
    put_off = 0

    def __init__(self) -> None:
        self._given: dict[int, InputFile] = {}
        self._inputs: dict[int, c_void_p] = {}
        self._outputs: list[c_void_p] | None = None  # Made once the inputs' shapes are known.
        self._own_outputs: list[c_void_p] = []  # Each once, and none that is an input's.

    def own_threads(self) -> int:
        return 1

    def start(self, threads: int, accelerator: str) -> None:
        if accelerator not in api.ACCELERATORS:
            raise Refusal("AcceleratorMissing", f"{accelerator}. It has: {', '.join(api.ACCELERATORS)}")
        self._threads, self._accelerator_name, self._accelerator = threads, accelerator, api.ACCELERATORS[accelerator]
        self._environment = api.create_environment(self._accelerator | _CPU)
        # The first model to be compiled registers every operator, and starts XNNPACK.
        self._empty = empty_model()
        model = get("CreateModelFromBuffer", self._environment, self._empty, len(self._empty))
        compiled = get("CreateCompiledModel", self._environment, model, api.create_options(_CPU, 1, False))
        api.LIBRARY.LiteRtDestroyCompiledModel(compiled)

    def load(self, command: Command) -> None:
        self._command, self._index = command, command.number("signature")
        self._input_places, self._output_places = command.numbers("inputs"), command.numbers("outputs")
        self._model = self._open(Path(command.text("model")), bool(command.number("map")))
        self._signature = get("GetModelSignature", self._model, self._index)
        self._compile()

    def _open(self, path: Path, mapped: bool) -> Any:
        if mapped:
            return get("CreateModelFromFile", self._environment, os.fsencode(path))
        size = path.stat().st_size
        self._bytes = mmap.mmap(-1, size + 128, mmap.MAP_PRIVATE)  # Aligned, with room for kernels that read on.
        with path.open("rb") as stream:
            stream.readinto(self._bytes)
        return get("CreateModelFromBuffer", self._environment, (ctypes.c_char * size).from_buffer(self._bytes), size)

    def _compile(self) -> None:
        options = api.create_options(self._accelerator | _CPU, self._threads, bool(self._command.number("trace")))
        try:
            self._compiled = get("CreateCompiledModel", self._environment, self._model, options)
        except Refusal:
            if self._accelerator == _CPU:
                raise
            raise Refusal("AcceleratorUnused", self._accelerator_name) from None
        # The runtime ignores options that it doesn't know by name, and their names have changed before.
        if sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) < self._threads:
            raise Refusal("Rejected", f"the runtime did not start {self._threads} threads")
        # With free axes, the shapes in the file may be ones that the model can't take.
        if not self._command.number("free_axes"):
            self._output_layouts()

    def placement(self) -> tuple[int, int]:
        metrics, taken = get("CompiledModelGetDelegationMetrics", self._compiled), 0
        for index in range(get("GetNumDelegationMetricsAccelerators", metrics, kind=c_size_t).value):
            entry = get("GetDelegationMetricsAccelerator", metrics, index)
            if get("GetAcceleratorDelegationMetricsHardwareType", entry, kind=c_int).value & self._accelerator:
                taken += get("GetAcceleratorDelegationMetricsDelegatedNodeCount", entry, kind=c_int).value
        return taken, get("GetDelegationMetricsTotalNodeCount", metrics, kind=c_int).value

    def set_input(self, index: int, given: InputFile) -> None:
        where = self._compiled, self._index, self._input_places[index]
        layout = partial(get, "GetCompiledModelInputTensorLayout", *where, kind=api.TensorLayout)
        if layout().shape != given.shape:
            sizes = (c_int32 * len(given.shape))(*given.shape)
            with counted_as_put_off(self):
                call("CompiledModelResizeInputTensor", *where, sizes, len(sizes))
        buffer = self._create_buffer("Input", where[2], layout())
        with api.locked(buffer, api.WRITE) as memory:
            given.read_into(memory)
        for stale in [self._inputs.get(where[2]), *self._own_outputs]:
            if stale:
                api.LIBRARY.LiteRtDestroyTensorBuffer(stale)
        self._given[index], self._inputs[where[2]], self._outputs = given, buffer, None
        self._own_outputs = []

    def _create_buffer(self, side: str, place: int, layout: api.TensorLayout) -> c_void_p:
        tensor = get(f"GetSignature{side}TensorByIndex", self._signature, place)
        kind = get("GetRankedTensorType", tensor, kind=api.TensorType)
        kind.layout = layout
        needs = get(f"GetCompiledModel{side}BufferRequirements", self._compiled, self._index, place)
        buffer: c_void_p = get(
            "CreateManagedTensorBufferFromRequirements", self._environment, ctypes.byref(kind), needs
        )
        return buffer

    def _output_buffers(self) -> list[c_void_p]:
        """The runtime keeps only the last buffer that it is given for a tensor, so a tensor's ports share one."""
        tensors = self._command.numbers("output_tensors")
        buffers = {tensor: self._inputs[place] for place, tensor in enumerate(self._command.numbers("input_tensors"))}
        for place, tensor in enumerate(tensors):
            if tensor not in buffers:
                buffers[tensor] = self._create_buffer("Output", place, self._planned[place])
                self._own_outputs.append(buffers[tensor])
        return [buffers[tensor] for tensor in tensors]

    def _output_layouts(self) -> list[api.TensorLayout]:
        """Allocates the tensors, if their shapes have changed."""
        layouts = (api.TensorLayout * len(self._output_places))()
        call("GetCompiledModelOutputTensorLayouts", self._compiled, self._index, len(layouts), layouts, False)
        return list(layouts)

    def inference(self) -> Call:
        if len(self._inputs) != len(self._input_places):
            raise Refusal("InvalidState", "every input must be set first")
        if self._outputs is None:
            if self._command.number("free_axes"):
                with counted_as_put_off(self):
                    self._output_layouts()
            self._planned = self._output_layouts()
            self._outputs = self._output_buffers()
        self._check_shapes()
        inputs, outputs = [self._inputs[place] for place in sorted(self._inputs)], self._outputs
        infer = _checked(api.LIBRARY.LiteRtRunCompiledModel, self._compiled, self._index, inputs, outputs)

        def infer_and_wait() -> None:
            infer()
            for buffer in outputs:
                with api.locked(buffer, api.READ):
                    pass

        return infer if self._accelerator == _CPU else infer_and_wait

    def sample_call(self) -> SampleCall:
        if self._accelerator == _CPU and not self._command.number("fresh_state"):
            return self._direct_sample_call()

        def run(inputs: Sequence[bytes]) -> list[Output | None]:
            self._reset_state()
            infer = self.inference()
            for place, values in zip(self._input_places, inputs, strict=True):
                with api.locked(self._inputs[place], api.WRITE) as memory:
                    memory[: len(values)] = values
            infer()
            self._check_sample_shapes()
            return list(self._read_outputs())

        return run

    def _direct_sample_call(self) -> SampleCall:
        """The CPU's buffers never move, so one lock finds each for good. Locking takes longer than a small model."""
        infer = self.inference()
        assert self._outputs is not None
        memories = [_memory(self._inputs[place]) for place in self._input_places]
        outputs = [({"shape": self._planned[at].shape}, _memory(self._outputs[at])) for at in self._output_places]
        layouts = (api.TensorLayout * len(outputs))()
        where = self._compiled, c_size_t(self._index), c_size_t(len(layouts))
        find_layouts = partial(api.LIBRARY.LiteRtGetCompiledModelOutputTensorLayouts, *where, layouts, False)
        find_layouts()
        planned = bytes(layouts)

        def run(inputs: Sequence[bytes]) -> list[Output | None]:
            for memory, values in zip(memories, inputs, strict=True):
                memory[: len(values)] = values
            infer()
            if find_layouts() or bytes(layouts) != planned:
                self._check_sample_shapes()
            return [(described, memory.tobytes()) for described, memory in outputs]

        return run

    def _check_sample_shapes(self) -> None:
        layouts = self._output_layouts()
        for index, place in enumerate(self._output_places):
            if layouts[place].shape != self._planned[place].shape:
                raise shape_changed(index)

    def empty_call(self) -> Call:
        return _checked(ctypes.CDLL(None).labs, c_void_p(), 0, [], [])

    def outputs(self) -> Iterator[Output | None]:
        if self._reset_state():
            self.inference()()
        self._check_shapes()
        return self._read_outputs()

    def _reset_state(self) -> bool:
        """Returns whether the model has variables. Only compiling it again puts them back."""
        if stateful := bool(self._command.number("fresh_state")):
            api.LIBRARY.LiteRtDestroyCompiledModel(self._compiled)
            self._compile()
            for index, given in list(self._given.items()):
                self.set_input(index, given)
        return stateful

    def _read_outputs(self) -> Iterator[Output | None]:
        assert self._outputs is not None
        for place in self._output_places:
            with api.locked(self._outputs[place], api.READ) as memory:
                data = bytes(memory)
            yield {"shape": self._planned[place].shape}, data

    def _check_shapes(self) -> None:
        if [layout.shape for layout in self._output_layouts()] != [layout.shape for layout in self._planned]:
            raise Refusal("Rejected", "an output's shape depends on the values")

    def trace(self, command: Command, file: Path) -> list[int]:
        """Returns each run's ns, and writes them as JSON with the inputs' shapes and each run's events.

        An event is [tag, type, µs, node, graph].
        """
        profiler = get("CompiledModelGetProfiler", self._compiled)
        runs: list[list[tuple[str, int, int, int, int]]] = []
        call("StartProfiler", profiler)  # Drops the warm-up's events.

        def collect() -> None:
            events = (api.ProfilerEvent * get("GetNumProfilerEvents", profiler, kind=c_int).value)()
            if len(events) >= _MAX_EVENTS:
                raise Refusal("TooManyEvents", "the profiler is full")
            if len(events):
                call("GetProfilerEvents", profiler, len(events), events)
            wanted = (event for event in events if event.type & _OPERATOR_EVENTS)
            runs.append([(e.tag.decode(errors="replace"), e.type, e.duration, e.node, e.graph) for e in wanted])
            call("StartProfiler", profiler)  # It also empties it.

        samples = time_calls(command, self.inference(), collect)
        collect()
        shapes = [self._given[self._input_places.index(place)].shape for place in sorted(self._inputs)]
        file.write_text(json.dumps({"shapes": shapes, "totals": samples, "runs": runs[1:]}))
        return samples


def _memory(buffer: c_void_p) -> memoryview:
    with api.locked(buffer, api.READ) as memory:
        return memory


def _checked(function: Any, model: c_void_p, index: int, inputs: list[c_void_p], outputs: list[c_void_p]) -> Call:
    """Converts the arguments beforehand, off the clock."""
    run = partial(function, model, c_size_t(index), *_counted(inputs), *_counted(outputs))

    def infer() -> None:
        if status := run():
            raise api.failure("RunCompiledModel", status)

    return infer


def _counted(buffers: list[c_void_p]) -> tuple[c_size_t, Any]:
    return c_size_t(len(buffers)), (c_void_p * len(buffers))(*buffers)


make_worker = partial(InferenceWorker, LiteRtEngine())
