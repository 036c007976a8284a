"""Text generation on llama.cpp."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter_ns

from .llama_cpp_api import Llama
from .protocol import Command
from .text import TextWorker

_RANDOM_SEED = 0xFFFFFFFF


class LlamaTextEngine:
    def __init__(self) -> None:
        self._sampler: int | None = None

    def start(self, threads: int, command: Command) -> None:
        self._llama = Llama(Path(command.text("build")), threads)

    def load(self, command: Command) -> None:
        self._llama.load(command.text("model"))
        self.vocabulary = self._llama.vocabulary

    def encode(self, text: str) -> list[int]:
        return self._llama.tokenize(text.encode(), special=False)

    def encode_prompt(self, text: str) -> list[int]:
        return self._llama.tokenize(text.encode(), special=True)

    def start_token(self) -> int | None:
        return self._llama.start_token()

    def begin(self, room: int, temperature: float, earlier: Sequence[int]) -> None:
        api = self._llama.api
        self._llama.reserve(room)
        self._llama.clear()
        self._llama.read(earlier)
        api.llama_sampler_free(self._sampler)
        self._sampler = api.llama_sampler_chain_init(True)
        if temperature:
            api.llama_sampler_chain_add(self._sampler, api.llama_sampler_init_temp(temperature))
        choice = api.llama_sampler_init_dist(_RANDOM_SEED) if temperature else api.llama_sampler_init_greedy()
        api.llama_sampler_chain_add(self._sampler, choice)
        self._before_prefill, self._sampling = self._llama.time_in_model(), 0

    def prefill(self, tokens: Sequence[int]) -> int:
        self._llama.read(tokens)
        token = self._sample()
        # The runtime would count a prompt of one token as decoding, so its two counters are read as one, twice.
        self._after_prefill, self._first_sampling = self._llama.time_in_model(), self._sampling
        return token

    def decode(self, token: int) -> int:
        self._llama.read((token,))
        return self._sample()

    def counters(self) -> dict[str, int]:
        return {
            "prompt_eval_ns": self._after_prefill - self._before_prefill,
            "eval_ns": self._llama.time_in_model() - self._after_prefill,
            "first_sampling_ns": self._first_sampling,
            "sampling_ns": self._sampling,
        }

    def pieces(self, tokens: Sequence[int]) -> list[bytes]:
        return list(map(self._llama.piece, tokens))

    def logits(self, tokens: Sequence[int], first: int) -> Iterator[bytes]:
        self._llama.reserve(len(tokens))
        self._llama.clear()
        self._llama.read(tokens, logits_from=first)
        return map(self._llama.logits, range(first, len(tokens)))

    def _sample(self) -> int:
        start = perf_counter_ns()
        token: int = self._llama.api.llama_sampler_sample(self._sampler, self._llama.context, -1)
        self._sampling += perf_counter_ns() - start
        return token


def make_worker() -> TextWorker:
    return TextWorker(LlamaTextEngine())
