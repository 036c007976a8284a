"""ONNX Runtime, through an I/O binding: the clock sees no conversion to or from numpy."""

import ctypes
import math
import mmap
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from . import system
from .inference import InferenceWorker, InputFile
from .protocol import Command, Refusal
from .samples import Output, SampleCall
from .timing import Call, time_calls

_CPU, _SUFFIX = "CPUExecutionProvider", "ExecutionProvider"
# onnx.proto's numbers, from 1.
_TYPES = (
    "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16", "float64", "uint32",
    "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
    "float8_e5m2fnuz",
)  # fmt: skip
_OUTPUT_MISFITS = re.compile(r"(invalid dimensions|Invalid rank) for output")
_NUMBERS = re.compile(r"tensor\((?!string)\w+\)")


def _empty_model() -> bytes:
    """y = Identity(x), for one float."""

    def field(number: int, *parts: bytes) -> bytes:
        return bytes([number << 3 | 2, sum(map(len, parts))]) + b"".join(parts)

    one_float = field(2, field(1, b"\x08\x01", field(2)))
    node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Identity"))
    ports = field(11, field(1, b"x"), one_float), field(12, field(1, b"y"), one_float)
    return b"\x08\x08" + field(7, node, field(2, b"empty"), *ports) + field(8, b"\x10\x0d")


@contextmanager
def _refusals() -> Iterator[None]:
    """The runtime has a class for each status. Through a binding it raises RuntimeError."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith("onnxruntime") or isinstance(error, RuntimeError | UnicodeError):
            raise Refusal("Rejected", str(error)) from error
        raise


class OnnxEngine:
    put_off = 0

    def __init__(self) -> None:
        self._session: Any = None
        self._inputs: dict[str, tuple[InputFile, mmap.mmap]] = {}  # The binding only points to their memory.

    def own_threads(self) -> int:
        return system.physical_cores()

    def start(self, threads: int, accelerator: str) -> None:
        ort.disable_telemetry_events()
        offered = {name.removesuffix(_SUFFIX).lower(): name for name in ort.get_available_providers()}
        if accelerator not in offered:
            raise Refusal("AcceleratorMissing", f"{accelerator}. It has: {', '.join(sorted(offered))}")
        self._threads, self._provider = threads, offered[accelerator]
        self.empty_call()()  # The first session registers every operator and kernel.

    def load(self, command: Command) -> None:
        options = _options(self._threads)
        if self._provider != _CPU:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        # From its name alone, the runtime would take a model called a.ort for its other format.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        if not command.number("trace"):
            self._open(command, options)
            return
        # The profile is open from the start, so its name can go at once, and a killed worker leaves nothing.
        with tempfile.TemporaryDirectory(prefix="fairlap-") as folder:
            options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
            self._open(command, options)
            self._profile = next(Path(folder).iterdir()).open("rb")

    def _open(self, command: Command, options: Any) -> None:
        # Left to itself, the runtime maps external data. From these bytes it copies what it needs, and they go.
        names = [] if command.number("map") else command.all("external")
        contents = [(Path(command.text("model")).parent / name).read_bytes() for name in names]
        with _refusals(), system.prompt_freeing():  # The runtime copies each weight, and frees the copies in turn.
            if names:
                options.add_external_initializers_from_files_in_memory(names, contents, list(map(len, contents)))
            providers = list(dict.fromkeys([self._provider, _CPU]))
            self._session = ort.InferenceSession(command.text("model"), options, providers, enable_fallback=False)
        self._binding = self._session.io_binding()
        types = {output.name: output.type for output in self._session.get_outputs()}
        self._numeric = [name for name, kind in types.items() if _NUMBERS.fullmatch(kind)]
        self._bound = self._numeric or list(types)  # The runtime computes them all, but wants at least one.
        self._reusable = self._numeric and not command.number("random")
        self._bind_outputs()

    def placement(self) -> tuple[int, int]:
        parts = [(part.ep_name, len(part.get_nodes())) for part in self._session.get_provider_graph_assignment_info()]
        return sum(nodes for name, nodes in parts if name == self._provider), sum(nodes for _, nodes in parts)

    def set_input(self, index: int, given: InputFile) -> None:
        memory = mmap.mmap(-1, given.size + 128, mmap.MAP_PRIVATE)  # Aligned, with room for kernels that read on.
        given.read_into(memoryview(memory))
        name = self._session.get_inputs()[index].name
        with _refusals():
            _bind(self._binding, name, given.dtype, given.shape, memory)
        self._inputs[name] = given, memory
        self._bind_outputs()

    def _bind_outputs(self) -> None:
        """The next inference allocates them, in the shapes that its inputs give. Later ones reuse them."""
        self._binding.clear_binding_outputs()
        for name in self._bound:
            self._binding.bind_output(name)

    def inference(self) -> Call:
        infer = _checked(self._session, self._binding, self._run_without_reuse)

        def infer_afresh() -> None:
            """A model that draws random numbers, as one for speech does, may give another shape each time."""
            self._bind_outputs()
            infer()

        return infer if self._reusable else infer_afresh

    def _run_without_reuse(self, binding: Any) -> None:
        """The runtime makes an output of any shape, but refuses to reuse one that isn't as the file declares it."""
        self._reusable = False
        self._bind_outputs()
        self._session.run_with_iobinding(binding)

    def sample_call(self) -> SampleCall:
        memories = [self._inputs[each.name][1] for each in self._session.get_inputs() if each.name in self._inputs]
        infer, read = self.inference(), self._output_reader()

        def run(inputs: Sequence[bytes]) -> list[Output | None]:
            for memory, values in zip(memories, inputs, strict=True):
                memory[: len(values)] = values
            try:
                infer()
            except Refusal:  # It may only be that an output no longer fits the last one's buffer.
                self._bind_outputs()
                infer()
            return read()

        return run

    def empty_call(self) -> Call:
        session = ort.InferenceSession(_empty_model(), _options(1), [_CPU])
        binding, self._empty_input = session.io_binding(), mmap.mmap(-1, 4)
        _bind(binding, "x", "float32", [], self._empty_input)
        binding.bind_output("y")
        return _checked(session, binding)

    def outputs(self) -> Iterator[Output | None]:
        return iter(self._output_reader()())

    def _output_reader(self) -> Callable[[], list[Output | None]]:
        bound = {name: place for place, name in enumerate(self._numeric)}
        names = [each.name for each in self._session.get_outputs()]

        def read() -> list[Output | None]:
            values = self._binding.get_outputs_as_ortvaluevector()  # Wrapping each in Python would take longer.
            return [_output(values[bound[name]]) if name in bound else self._other_output(name) for name in names]

        return read

    def _other_output(self, name: str) -> Output:
        """Texts, maps and sequences take an inference of their own, since a binding can't hand them all over."""
        inputs = {key: _as_input(*given) for key, given in self._inputs.items()}
        with _refusals():
            return _array_output(_as_numbers(self._session.run([name], inputs)[0]))

    def trace(self, command: Command, file: Path) -> list[int]:
        samples = time_calls(command, self.inference())
        self._session.end_profiling()
        with file.open("wb") as stream:
            shutil.copyfileobj(self._profile, stream)
        return samples


def _output(value: Any) -> Output:
    """With its dtype, which the file leaves out for a tensor that was made an output by its name alone."""
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    if value.element_type() > len(_TYPES):  # Types of under 8 bits are packed, so each byte is compared as a label.
        return _array_output(np.frombuffer(data, np.uint8).astype(np.int32))
    return {"shape": value.shape(), "dtype": _TYPES[value.element_type() - 1]}, data


def _array_output(values: Any) -> Output:
    return {"shape": list(values.shape), "dtype": values.dtype.name}, values.tobytes()


def _as_input(given: InputFile, memory: mmap.mmap) -> Any:
    """As unsigned numbers of the same width, since numpy lacks some of the types."""
    width = given.size // math.prod(given.shape) if given.size else 1
    bits = np.ndarray(given.shape, f"u{width}", memory)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _TYPES.index(given.dtype) + 1)


def _as_numbers(value: Any) -> Any:
    """A text becomes its checksum, a map its values in the order of their keys, and a sequence one tensor."""
    if isinstance(value, dict):
        return np.array([value[key] for key in sorted(value)], np.float32)
    if value is None or isinstance(value, list):
        parts = [_as_numbers(each) for each in value or ()]
        alike = len({part.shape for part in parts}) <= 1
        return np.array(parts) if alike else np.concatenate([part.ravel() for part in parts])
    if value.dtype == object:
        return np.array([zlib.crc32(text.encode()) for text in value.flat], np.int64).reshape(value.shape)
    return value


def _options(threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    return options


def _bind(binding: Any, name: str, dtype: str, shape: list[int], memory: mmap.mmap) -> None:
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    binding.bind_input(name, "cpu", 0, _TYPES.index(dtype) + 1, shape, address)


def _checked(session: Any, binding: Any, without_reuse: Callable[[Any], None] | None = None) -> Call:
    run = session.run_with_iobinding

    def infer() -> None:
        nonlocal run
        try:
            run(binding)
        except RuntimeError as error:
            if without_reuse in (None, run) or not _OUTPUT_MISFITS.search(str(error)):
                raise Refusal("Rejected", str(error)) from error
            run = without_reuse
            infer()

    return infer


make_worker = partial(InferenceWorker, OnnxEngine())
