"""One step of a language model on llama.cpp, as `forward(tokens, position)`, for `run`, `compare` and `profile`."""

import ctypes
import json
from array import array
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from .inference import InferenceWorker, InputFile, counted_as_put_off
from .llama_cpp_api import Llama
from .protocol import Answer, Command, Refusal
from .samples import Output, SampleCall
from .system import physical_cores
from .timing import Call, time_calls

_CALLBACK = ctypes.CFUNCTYPE(c_bool, c_void_p, c_bool, c_void_p)
_NO_WORK = ("NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE")


class _Tensor(ctypes.Structure):
    """The start of a ggml_tensor."""

    _fields_ = (
        ("type", c_int32), ("buffer", c_void_p), ("sizes", c_int64 * 4), ("strides", c_size_t * 4), ("op", c_int32),
        ("parameters", c_int32 * 16), ("flags", c_int32), ("sources", c_void_p * 10),
    )  # fmt: skip


class _Tracer:
    """The scheduler asks about each node, and calls again once it has run one that was wanted."""

    def __init__(self, api: Any) -> None:
        self._api = api
        for name, argument in (("ggml_op_desc", c_void_p), ("ggml_get_name", c_void_p), ("ggml_type_name", c_int32)):
            getattr(api, name).restype, getattr(api, name).argtypes = c_char_p, [argument]
        api.ggml_nbytes.restype, api.ggml_nbytes.argtypes = c_size_t, [c_void_p]
        self._on_node: Any = None
        self.callback = _CALLBACK(lambda node, asking, _: bool(self._on_node and self._on_node(node, asking)))

    def trace(self, command: Command, infer: Call) -> Answer:
        """Returns the nodes, their times in each run, and the runs' own."""
        nodes: list[Answer] = []
        wanted: list[bool] = []
        stamps: list[int] = []
        answers = iter(wanted)

        def describe(node: int, asking: bool) -> bool:
            op = self._api.ggml_op_desc(node).decode()
            wanted.append(op not in _NO_WORK)
            if wanted[-1]:
                sources = filter(None, _Tensor.from_address(node).sources)
                nodes.append({"op": op, "output": self._describe(node), "inputs": list(map(self._describe, sources))})
            return False

        def stamp(node: int, asking: bool) -> bool:
            if asking and not next(answers):
                return False
            stamps.append(perf_counter_ns())
            return True

        def traced() -> None:
            nonlocal answers
            answers = iter(wanted)
            infer()

        try:
            self._on_node = describe
            infer()
            self._on_node = stamp
            totals = time_calls(command, traced)
        finally:
            self._on_node = None
        times = [end - start for start, end in zip(stamps[::2], stamps[1::2], strict=True)]
        return {"nodes": nodes, "times": times, "totals": totals}

    def _describe(self, address: int) -> Answer:
        tensor = _Tensor.from_address(address)
        return {
            "name": self._api.ggml_get_name(address).decode(errors="replace"),
            "type": self._api.ggml_type_name(tensor.type).decode(),
            "sizes": list(tensor.sizes),
            "bytes": self._api.ggml_nbytes(address),
        }


class LlamaEngine:
    put_off = 0

    def __init__(self) -> None:
        self.build = Path()
        self._inputs: dict[int, list[int]] = {}
        self._filled: int | None = None

    def own_threads(self) -> int:
        return physical_cores()

    def start(self, threads: int, accelerator: str) -> None:
        self._llama = Llama(self.build, threads)

    def load(self, command: Command) -> None:
        self._llama.load(command.text("model"))
        self._context = command.number("longest")
        if command.number("trace"):
            self._tracer = _Tracer(self._llama.api)
            self._llama.on_operator = self._tracer.callback

    def placement(self) -> tuple[int, int]:
        raise Refusal("NotSupported", "llama.cpp has its backends chosen when it is built")

    def set_input(self, index: int, given: InputFile) -> None:
        self._inputs[index] = array("q", given.file.read_bytes()).tolist()

    def inference(self) -> Call:
        llama, tokens, [position] = self._llama, self._inputs[0], self._inputs[1]
        if not 0 <= position <= self._context - len(tokens) or not all(0 <= each < llama.vocabulary for each in tokens):
            limits = f"tokens below {llama.vocabulary:,}, at positions below {self._context:,}"
            raise Refusal("BadInputs", limits)
        with counted_as_put_off(self):
            fresh = llama.reserve(position + len(tokens))
        if fresh or self._filled != position:  # Attention reads what is in the cache, so it can't be left empty.
            llama.clear()
            llama.read([0] * position)
            self._filled = position

        def infer() -> None:
            llama.forget_from(position)
            llama.read(tokens)

        return infer

    def sample_call(self) -> SampleCall:
        def run(inputs: Sequence[bytes]) -> list[Output | None]:
            self._inputs = {index: array("q", values).tolist() for index, values in enumerate(inputs)}
            self.inference()()
            return list(self.outputs())

        return run

    def empty_call(self) -> Call:
        return self._llama.api.llama_max_devices

    def outputs(self) -> Iterator[Output | None]:
        yield {"shape": [1, self._llama.vocabulary]}, self._llama.logits(-1)

    def trace(self, command: Command, file: Path) -> list[int]:
        found = self._tracer.trace(command, self.inference())
        file.write_text(json.dumps(found))
        return list(found["totals"])


class LlamaWorker(InferenceWorker):
    def __init__(self) -> None:
        super().__init__(engine := LlamaEngine())
        self._llama_engine = engine

    def setup(self, command: Command) -> Answer:
        self._llama_engine.build = Path(command.text("build"))
        return super().setup(command)


make_worker = LlamaWorker
