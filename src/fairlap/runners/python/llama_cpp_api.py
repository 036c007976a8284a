"""A model and a context of llama.cpp, through its C API.

Its structures of parameters change from one month to the next, so bindings that spell them out fit one version alone.
Here they stay the library's own defaults, as bytes, and the few fields that must change are found by their values.
"""

import ctypes
import os
import struct
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int8, c_int32, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from .llama_cpp_build import open_library
from .protocol import Refusal

BATCH_TOKENS = 2048  # The default of n_batch, which is the most that one call may read.
# In a context's defaults, each of these follows a callback and its data, which are null.
_NO_CALLBACK = bytes(16)
_SWITCHES = bytes([0, 1, 1, 1, 1])  # embeddings, offload_kqv, no_perf, op_offload and swa_full.
_CACHE_TYPES = struct.pack("ii", 1, 1)  # type_k and type_v, after cb_eval.


class _Parameters(ctypes.Structure):
    """It is larger than any of the library's own, and C passes the start of a large structure alike."""

    _fields_ = (("words", ctypes.c_uint64 * 128),)


class _Batch(ctypes.Structure):
    _fields_ = (
        ("count", c_int32),
        ("tokens", POINTER(c_int32)),
        *((name, c_void_p) for name in ("embeddings", "positions", "sequence_counts", "sequences")),
        ("wanted", POINTER(c_int8)),
    )


class _Counters(ctypes.Structure):
    _fields_ = (*((name, c_double) for name in ("start", "load", "prompt_eval", "eval")), ("rest", c_int32 * 64))


_SIGNATURES: dict[str, tuple[Any, ...]] = {  # The result, and then the arguments.
    "llama_model_default_params": (_Parameters,),
    "llama_context_default_params": (_Parameters,),
    "llama_model_load_from_file": (c_void_p, c_char_p, _Parameters),
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_init_from_model": (c_void_p, c_void_p, _Parameters),
    "llama_free": (None, c_void_p),
    "llama_n_ctx": (c_uint32, c_void_p),
    "llama_set_n_threads": (None, c_void_p, c_int32, c_int32),
    "llama_attach_threadpool": (None, c_void_p, c_void_p, c_void_p),
    "llama_get_memory": (c_void_p, c_void_p),
    "llama_memory_clear": (None, c_void_p, c_bool),
    "llama_memory_seq_rm": (c_bool, c_void_p, c_int32, c_int32, c_int32),
    "llama_decode": (c_int32, c_void_p, _Batch),
    "llama_synchronize": (None, c_void_p),
    "llama_get_logits_ith": (c_void_p, c_void_p, c_int32),
    "llama_perf_context": (_Counters, c_void_p),
    "llama_vocab_n_tokens": (c_int32, c_void_p),
    "llama_vocab_bos": (c_int32, c_void_p),
    "llama_vocab_get_add_bos": (c_bool, c_void_p),
    "llama_tokenize": (c_int32, c_void_p, c_char_p, c_int32, c_void_p, c_int32, c_bool, c_bool),
    "llama_token_to_piece": (c_int32, c_void_p, c_int32, c_char_p, c_int32, c_int32, c_bool),
    "llama_sampler_chain_init": (c_void_p, c_bool),
    "llama_sampler_chain_add": (None, c_void_p, c_void_p),
    "llama_sampler_init_greedy": (c_void_p,),
    "llama_sampler_init_temp": (c_void_p, c_float),
    "llama_sampler_init_dist": (c_void_p, c_uint32),
    "llama_sampler_sample": (c_int32, c_void_p, c_void_p, c_int32),
    "llama_sampler_free": (None, c_void_p),
    "ggml_backend_reg_by_name": (c_void_p, c_char_p),
    "ggml_backend_reg_get_proc_address": (c_void_p, c_void_p, c_char_p),
    "ggml_threadpool_params_init": (None, c_void_p, c_int32),
}


class Llama:
    """It is set up as llama-bench sets it up: with the library's defaults, and a pool of threads that lasts."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.api = api = open_library(folder)
        for name, (result, *arguments) in _SIGNATURES.items():
            if not hasattr(api, name):
                raise Refusal("UnknownBuild", f"it has no {name}")
            getattr(api, name).restype, getattr(api, name).argtypes = result, arguments
        pool = _Parameters()
        api.ggml_threadpool_params_init(ctypes.byref(pool), threads)
        new_pool = api.ggml_backend_reg_get_proc_address(api.ggml_backend_reg_by_name(b"CPU"), b"ggml_threadpool_new")
        if not new_pool:
            raise Refusal("UnknownBuild", "it has no backend for this CPU")
        self._pool = ctypes.CFUNCTYPE(c_void_p, c_void_p)(new_pool)(ctypes.byref(pool))
        self._threads = threads
        self.context: int | None = None
        self.on_operator: Any = None  # A ggml_backend_sched_eval_callback, for the contexts that are made from now on.

    def load(self, path: str) -> None:
        self._model = self.api.llama_model_load_from_file(os.fsencode(path), self.api.llama_model_default_params())
        if not self._model:
            raise Refusal("NotLoaded", "")
        self._vocabulary = self.api.llama_model_get_vocab(self._model)
        self.vocabulary: int = self.api.llama_vocab_n_tokens(self._vocabulary)

    def reserve(self, tokens: int) -> bool:
        """Makes a context that holds so many tokens, unless there is one, and returns whether it is new."""
        if self.context and self.api.llama_n_ctx(self.context) >= tokens:
            return False
        self.api.llama_free(self.context)
        self.context = self.api.llama_init_from_model(self._model, self._context_parameters(tokens))
        if not self.context:
            raise Refusal("NoContext", str(tokens))
        self.api.llama_set_n_threads(self.context, self._threads, self._threads)
        self.api.llama_attach_threadpool(self.context, self._pool, None)
        return True

    def clear(self) -> None:
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def forget_from(self, position: int) -> None:
        if not self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, position, -1):
            raise Refusal("NoWayBack", "")

    def read(self, tokens: Sequence[int], logits_from: int | None = None) -> None:
        """Adds the tokens to the context. The last one's logits are kept, or those from a place in one batch."""
        for start in range(0, len(tokens), BATCH_TOKENS):
            part = tokens[start : start + BATCH_TOKENS]
            batch = _Batch(len(part), (c_int32 * len(part))(*part))
            if logits_from is not None:
                batch.wanted = (c_int8 * len(part))(*(place >= logits_from for place in range(len(part))))
            if status := self.api.llama_decode(self.context, batch):
                raise Refusal("RunnerFailed", f"llama_decode returned {status}")
        self.api.llama_synchronize(self.context)

    def logits(self, place: int) -> bytes:
        """Returns the float32 scores that followed a token of the last batch."""
        return ctypes.string_at(self.api.llama_get_logits_ith(self.context, place), 4 * self.vocabulary)

    def time_in_model(self) -> int:
        """Returns the ns that the runtime's own counters hold for this context."""
        counters = self.api.llama_perf_context(self.context)
        return round(float(counters.prompt_eval + counters.eval) * 1e6)

    def tokenize(self, text: bytes, special: bool) -> list[int]:
        """Returns the tokens, with no start token added. With `special`, a control token's name stands for it."""
        tokens = (c_int32 * (len(text) + 2))()
        count = self.api.llama_tokenize(self._vocabulary, text, len(text), tokens, len(tokens), False, special)
        if count < 0:  # Normalizing has made the text longer.
            tokens = (c_int32 * -count)()
            count = self.api.llama_tokenize(self._vocabulary, text, len(text), tokens, len(tokens), False, special)
        return list(tokens[:count])

    def start_token(self) -> int | None:
        adds = self.api.llama_vocab_get_add_bos(self._vocabulary)
        return int(self.api.llama_vocab_bos(self._vocabulary)) if adds else None

    def piece(self, token: int) -> bytes:
        text = ctypes.create_string_buffer(1024)
        size = self.api.llama_token_to_piece(self._vocabulary, token, text, len(text), 0, True)
        return text.raw[: max(0, size)]

    def _context_parameters(self, tokens: int) -> _Parameters:
        values = bytearray(self.api.llama_context_default_params())
        switches, callback = (values.find(_NO_CALLBACK + each) for each in (_SWITCHES, _CACHE_TYPES))
        if struct.unpack_from("II", values) != (512, BATCH_TOKENS) or switches % 8 or callback % 8:
            raise Refusal("UnknownBuild", "its parameters of a context are not laid out as fairlap knows them")
        struct.pack_into("I", values, 0, tokens)
        # This turns the counters on, and gives a sliding window no more cache than it needs.
        struct.pack_into("5?", values, switches + len(_NO_CALLBACK), False, True, False, True, False)
        if self.on_operator:
            struct.pack_into("P", values, callback, ctypes.cast(self.on_operator, c_void_p).value)
        return _Parameters.from_buffer_copy(values)
