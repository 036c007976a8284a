"""Text generation on ONNX Runtime GenAI."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as genai

from .protocol import Command, Refusal
from .system import prompt_freeing
from .text import TextWorker


class GenAiEngine:
    def __init__(self) -> None:
        self._generator: Any = None
        self._made_for: tuple[int, float] | None = None

    def start(self, threads: int, command: Command) -> None:
        self._threads = threads

    def load(self, command: Command) -> None:
        file = Path(command.text("model"))
        described = json.loads(file.read_bytes())["model"]
        self.vocabulary: int = described["vocab_size"]
        self._logits_name = described["decoder"].get("outputs", {}).get("logits", "logits")
        threads = {"intra_op_num_threads": self._threads, "inter_op_num_threads": 1}
        try:
            config = genai.Config(str(file.parent))
            config.overlay(json.dumps({"model": {"decoder": {"session_options": threads}}}))
            with prompt_freeing():
                self._model = genai.Model(config)
            self._tokenizer = genai.Tokenizer(self._model)
        except RuntimeError as error:
            raise Refusal("Rejected", str(error)) from None
        self._tokenizer.update_options(add_special_tokens="false", skip_special_tokens="false")

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).tolist()) if text else []

    def encode_prompt(self, text: str) -> list[int]:
        return self.encode(text)

    def start_token(self) -> int | None:
        bare = self.encode("a")
        self._tokenizer.update_options(add_special_tokens="true")
        first = self.encode("a")[0]
        self._tokenizer.update_options(add_special_tokens="false")
        return None if first == bare[0] else first

    def begin(self, room: int, temperature: float, earlier: Sequence[int]) -> None:
        if self._made_for == (room, temperature):  # A new generator would fault its cache's pages in again.
            self._generator.rewind_to(0)
        else:
            settings = genai.GeneratorParams(self._model)
            # The model's own settings would add work that the other runtimes don't do. min_length rules out an end.
            settings.set_search_options(
                max_length=room, min_length=room, do_sample=temperature > 0, temperature=temperature or 1.0,
                top_k=self.vocabulary if temperature else 1, top_p=1.0, repetition_penalty=1.0, num_beams=1,
                no_repeat_ngram_size=0, batch_size=1,
            )  # fmt: skip
            self._generator = None
            self._generator, self._made_for = genai.Generator(self._model, settings), (room, temperature)
        if earlier:
            self._read(earlier)

    def prefill(self, tokens: Sequence[int]) -> int:
        self._read(tokens)
        return self.decode(0)

    def decode(self, token: int) -> int:
        """The generator knows its last token, and reads it unless it has just been given a prompt."""
        self._generator.generate_next_token()
        return int(self._generator.get_next_tokens()[0])

    def counters(self) -> dict[str, int]:
        return {}

    def pieces(self, tokens: Sequence[int]) -> list[bytes]:
        stream = self._tokenizer.create_stream()

        def piece(token: int) -> bytes:
            try:
                return bytes(stream.decode(token).encode())
            except UnicodeDecodeError as error:  # The bindings take every piece for whole characters.
                return error.object

        return list(map(piece, tokens))

    def logits(self, tokens: Sequence[int], first: int) -> Iterator[bytes]:
        self.begin(len(tokens) + 1, 0, tokens[: first + 1])
        rows = self._rows()
        yield rows[-1].tobytes()
        rest = tokens[first + 1 :]
        # A model that was built with prune_lm_head gives the last token's scores alone.
        for part in [rest] if len(rows) > 1 and rest else ([token] for token in rest):
            self._read(part)
            yield self._rows().tobytes()

    def _read(self, tokens: Sequence[int]) -> None:
        self._generator.append_tokens(np.array(tokens, np.int32))

    def _rows(self) -> Any:
        return self._generator.get_output(self._logits_name).astype(np.float32, copy=False).reshape(-1, self.vocabulary)


def make_worker() -> TextWorker:
    return TextWorker(GenAiEngine())
