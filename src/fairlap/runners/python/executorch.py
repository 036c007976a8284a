"""ExecuTorch's Python bindings, for models whose operators load only beside torch. Others get the native runner."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from .cold import COLD_START
from .executorch_bindings import load_libraries, own_threads, runtime, start_runtime
from .inference import InferenceWorker, InputFile
from .protocol import Answer, Command, Refusal
from .samples import Output, SampleCall
from .timing import Call, time_calls


class ExecuTorchEngine:
    put_off = 0

    def __init__(self) -> None:
        self._program: Any = None
        self._method: Any = None
        self._inputs: list[Any] = []  # The method may only point to them.

    def own_threads(self) -> int:
        return own_threads()

    def start(self, threads: int, accelerator: str) -> None:
        start_runtime(threads)

    def load(self, command: Command) -> None:
        checks = runtime.Verification.InternalConsistency if command.number("verify") else runtime.Verification.Minimal
        path, mapped = command.text("model"), command.number("map")
        self._source = path if mapped else Path(path).read_bytes()  # The program only points to the bytes.
        try:
            self._program = (runtime._load_program if mapped else runtime._load_program_from_buffer)(
                self._source,
                enable_etdump=bool(command.number("trace")),
                program_verification=checks,
                data_path=next(iter(command.all("weights")), None),
            )
            self._method = self._program.load_method(command.text("method"))
        except RuntimeError as error:
            raise Refusal("RunnerFailed", str(error)) from None
        self._inputs = [None] * self._method.method_meta().num_inputs()

    def placement(self) -> tuple[int, int]:
        raise Refusal("NotSupported", "a .pte has its backends chosen when it is exported")

    def set_input(self, index: int, given: InputFile) -> None:
        memory = torch.empty(given.size, dtype=torch.uint8)
        given.read_into(memoryview(memory.numpy()))
        self._inputs[index] = memory.view(getattr(torch, given.dtype)).reshape(given.shape)

    def inference(self) -> Call:
        set_inputs, execute = self.empty_call(), self._method.execute

        def infer() -> None:
            try:
                set_inputs()  # The memory plan reuses the inputs' bytes for other tensors.
                execute()
            except RuntimeError as error:
                raise Refusal("RunnerFailed", str(error)) from None

        return infer

    def sample_call(self) -> SampleCall:
        memories = [memoryview(_bytes_of(tensor)) for tensor in self._inputs if tensor is not None]
        infer = self.inference()

        def run(inputs: Sequence[bytes]) -> list[Output | None]:
            for memory, values in zip(memories, inputs, strict=True):
                memory[:] = values
            infer()
            return list(self.outputs())

        return run

    def empty_call(self) -> Call:
        return partial(self._method.set_inputs, self._inputs)

    def outputs(self) -> Iterator[Output | None]:
        for output in self._method.get_outputs():
            yield {"shape": list(output.shape)}, _bytes_of(output).tobytes()

    def trace(self, command: Command, file: Path) -> list[int]:
        samples = time_calls(command, self.inference())
        self._program.write_etdump_result_to_file(str(file))
        return samples


def _bytes_of(tensor: torch.Tensor) -> Any:
    return tensor.reshape(-1).view(torch.uint8).numpy()


class ExecuTorchWorker(InferenceWorker):
    def __init__(self) -> None:
        super().__init__(ExecuTorchEngine())

    def setup(self, command: Command) -> Answer:
        with COLD_START.starting():
            load_libraries(command.all("library"))
        return super().setup(command)


make_worker = ExecuTorchWorker
