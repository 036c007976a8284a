"""An ExecuTorch language model's scores, which its text runner keeps to itself. So this calls the method."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from .executorch_bindings import runtime
from .executorch_tokenizer import load_tokenizer, start_token
from .protocol import Command, Refusal


class ExecuTorchScorer:
    def __init__(self, command: Command) -> None:
        self._tokenizer_file = Path(command.text("tokenizer"))
        self._tokenizer = load_tokenizer(self._tokenizer_file)
        self._name, self._at_once = command.text("method"), command.number("at_once")
        weights = next(iter(command.all("weights")), None)
        self._program = runtime._load_program(command.text("model"), data_path=weights)
        declared = self._program.method_meta(self._name)
        *rows, self.vocabulary = declared.output_tensor_meta(0).sizes()
        self._gives_all = rows[-1] > 1  # It was exported with generate_full_logits.
        self._cached = declared.num_inputs() > 1
        self._takes_all_positions = self._cached and declared.input_tensor_meta(1).sizes()[0] > 1

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text))

    def start_token(self) -> int | None:
        return start_token(self._tokenizer_file, self._tokenizer)

    def logits(self, tokens: Sequence[int], first: int) -> Iterator[bytes]:
        method, start = self._program.load_method(self._name), 0  # Nothing else empties every kind of cache.
        while start < len(tokens):
            reach = start + self._at_once if self._cached else len(tokens)
            end = min(reach, len(tokens) if self._gives_all else max(first, start) + 1)
            rows = self._run(method, tokens, start if self._cached else 0, end)
            if (wanted := end - max(first, start)) > 0:
                yield rows[-wanted:].float().contiguous().numpy().tobytes()
            start = end

    def _run(self, method: Any, tokens: Sequence[int], start: int, end: int) -> Any:
        inputs = [torch.tensor([tokens[start:end]])]
        if self._cached:
            inputs.append(torch.arange(start, end if self._takes_all_positions else start + 1))
        try:
            method.set_inputs(inputs)
            method.execute()
        except RuntimeError as error:
            raise Refusal("RunnerFailed", str(error)) from None
        return method.get_outputs()[0].reshape(-1, self.vocabulary)
