"""A Hugging Face language model in float32 on PyTorch, as the reference for others. It is never timed."""

from collections.abc import Iterator, Sequence

import torch
import transformers

from .protocol import Answer, Command, Refusal, chosen_threads
from .system import physical_cores
from .text import answer_logits, answer_tokenize


class Reference:
    """Its weights come from safetensors, and its code from transformers alone."""

    def __init__(self, source: str) -> None:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if getattr(config, "quantization_config", None):
            raise Refusal("NotReference", "it is already quantized")
        if not any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in config.architectures or ["ForCausalLM"]):
            raise Refusal("NotReference", f"it is a {config.architectures[0]}, which doesn't predict the next token")
        # Whatever trust_remote_code says, a config can name kernels to fetch and run, and a pickle for its weights.
        config._attn_implementation = config._experts_implementation = config.transformers_weights = None
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        self._model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            source, config=config, dtype=torch.float32, use_safetensors=True, trust_remote_code=False,
            output_loading_info=True,
        )  # fmt: skip
        if missing := sorted(loading["missing_keys"]):  # They would be random.
            raise Refusal("NotReference", f"it lacks {len(missing)} of its weights, such as {missing[0]}")
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):  # Without files, transformers makes one up.
            raise Refusal("NotReference", "it has no tokenizer")
        self.vocabulary: int = self._model.get_output_embeddings().weight.shape[0]
        self._context: int | None = getattr(config, "max_position_embeddings", None)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def start_token(self) -> int | None:
        first: int = self._tokenizer.encode("a")[0]
        return None if first == self.encode("a")[0] else first

    def logits(self, tokens: Sequence[int], first: int) -> Iterator[bytes]:
        if self._context and len(tokens) > self._context:
            raise Refusal("NotReference", f"its context of {self._context} tokens is shorter than a chunk")
        with torch.inference_mode():
            kept = len(tokens) - first
            scores = self._model(torch.tensor([tokens]), use_cache=False, logits_to_keep=kept).logits
        yield scores[0, -kept:].contiguous().numpy().tobytes()


class ReferenceWorker:
    abilities = ["logits"]  # noqa: RUF012
    verbs: tuple[str, ...] = ("setup", "load", "tokenize", "logits")

    def setup(self, command: Command) -> Answer:
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(threads := chosen_threads(command, physical_cores()))
        return {"threads": threads}

    def load(self, command: Command) -> Answer:
        try:
            self._reference = Reference(command.text("source"))
        except (OSError, ValueError, RuntimeError) as error:
            needs_code = "trust_remote_code" in str(error)
            cause = "it needs code from the hub, which fairlap never runs" if needs_code else str(error).split("\n")[0]
            raise Refusal("NotReference", cause) from None
        return {"time": 0}

    def tokenize(self, command: Command) -> Answer:
        return answer_tokenize(self._reference, command)

    def logits(self, command: Command) -> Answer:
        return answer_logits(self._reference, command)


make_worker = ReferenceWorker
