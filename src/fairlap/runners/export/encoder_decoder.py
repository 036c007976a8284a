"""An encoder-decoder as two ordinary models. Neither keeps any state, so every format and command takes them.

The encoder also gives each decoder layer's keys and values for cross-attention. The decoder takes one token with those
and its own cache, and gives the logits and the token's rows for that cache.
"""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from transformers import cache_utils
from transformers.modeling_outputs import BaseModelOutput

from fairlap.errors import InputError
from fairlap.runners.export.subject import Feeder, Sample, SourceModel
from fairlap.runners.export.whole import OWN_FUNCTION
from fairlap.samples.preprocessing import Preprocessing

STEPS = 8  # How many tokens are decoded for the example, for the check, and from each calibration sample.
# The name of a layer's cross-attention, and those of its projections: in BART and Whisper, and in T5.
_PROJECTIONS = {"encoder_attn": ("k_proj", "v_proj"), "EncDecAttention": ("k", "v")}
_FROM_ENCODER = "The decoder takes the encoder's outputs, not samples. Give --data to the encoder, or leave it out."


class Encoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, encoder: Any, projections: list[Any], head_size: int) -> None:
        super().__init__()
        self.encoder, self.cross, self.head_size = encoder, torch.nn.ModuleList(projections), head_size

    def forward(self, **inputs: Any) -> tuple[Any, ...]:
        hidden = self.encoder(**inputs).last_hidden_state
        heads = (project(hidden).unflatten(-1, (-1, self.head_size)) for project in self.cross)
        return hidden, *(each.transpose(1, 2).contiguous() for each in heads)


class _CacheLayer(cache_utils.StaticLayer):  # type: ignore[misc]
    """A layer's cache of a fixed length, whose position is an input and whose tensors are never written to."""

    def __init__(self, keys: Any, values: Any, position: Any) -> None:
        cache_utils.CacheLayerMixin.__init__(self)
        self.keys, self.values, self.position = keys, values, position
        self.max_cache_len, self.is_initialized = keys.shape[2], True

    def get_seq_length(self) -> Any:
        return self.position

    def update(self, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        self.rows = keys.contiguous(), values.contiguous()
        return self.keys.index_copy(2, self.position, keys), self.values.index_copy(2, self.position, values)


class DecoderStep(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.cache_keyword = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"

    def forward(self, token: Any, position: Any, attention_mask: Any = None, **caches: Any) -> tuple[Any, ...]:
        tensors = list(caches.values())
        pairs = list(zip(tensors[::2], tensors[1::2], strict=True))
        own = [_CacheLayer(*pair, position) for pair in pairs[: len(pairs) // 2]]
        cross = [_CacheLayer(*pair, pair[0].shape[2]) for pair in pairs[len(pairs) // 2 :]]
        cache = cache_utils.EncoderDecoderCache(cache_utils.Cache(own), cache_utils.Cache(cross))
        logits = self.model(
            # With their keys and values at hand, only the number of the encoder's outputs is read.
            encoder_outputs=BaseModelOutput(last_hidden_state=torch.zeros(1, cross[0].max_cache_len, 1)),
            attention_mask=attention_mask,
            decoder_input_ids=token,
            decoder_attention_mask=(torch.arange(own[0].max_cache_len) <= position)[None],
            use_cache=True,
            **{self.cache_keyword: cache},
        ).logits
        return logits[:, 0], *(row for layer in own for row in layer.rows)


@torch.no_grad()  # type: ignore[untyped-decorator]
def split(source: str, whole: SourceModel, length: int) -> SourceModel:
    """Returns the decoder, whose feeder is the encoder. Its cache holds `length` tokens."""
    model = whole.module
    unknown = InputError(f"{source} is a {type(model).__name__}, whose cache fairlap can't rebuild. {OWN_FUNCTION}")
    attentions = [(layer, _PROJECTIONS.get(name.rpartition(".")[2])) for name, layer in model.named_modules()]
    projections = [getattr(layer, name) for layer, names in attentions for name in names or ()]
    start = model.generation_config.decoder_start_token_id
    if not projections or start is None:
        raise unknown
    wanted = _greedy(model, whole.kwargs, start, min(STEPS, length))
    head_size = getattr(model.config, "d_kv", None) or model.config.d_model // model.config.decoder_attention_heads
    preprocessing = whole.preprocessing
    preprocessing.class_names = None
    encoder = SourceModel(Encoder(model.get_encoder(), projections, head_size).eval(), (), whole.kwargs)
    encoder.preprocessing, step = preprocessing, DecoderStep(model).eval()
    # Otherwise the decoder's file could hold the encoder's weights.
    model.set_submodule(
        next(name for name, m in model.named_modules() if m is model.get_encoder()), torch.nn.Identity()
    )

    def steps(sample: Sample) -> Iterator[tuple[dict[str, Any], Any]]:
        return _decode(step, encoder, sample, start, length)

    taken = list(steps(encoder.example))
    if (torch.cat([logits for _, logits in taken]) - wanted).norm() > 1e-3 * wanted.norm():
        raise unknown
    # The last step comes first, so that an example has a cache with something in it.
    feeder = Feeder(encoder, lambda sample: [list(inputs.values()) for inputs, _ in steps(sample)][::-1])
    return SourceModel(step, (), taken[-1][0], preprocessing=Preprocessing(refused=_FROM_ENCODER), feeder=feeder)


def _greedy(model: Any, inputs: dict[str, Any], start: int, count: int) -> Any:
    """Returns the logits of a greedy decode by transformers' own model, which computes every step afresh."""
    encoded, tokens = model.get_encoder()(**inputs), [start]
    for _ in range(count):
        logits = model(
            encoder_outputs=encoded, attention_mask=inputs.get("attention_mask"),
            decoder_input_ids=torch.tensor([tokens]), use_cache=False,
        ).logits[0]  # fmt: skip
        tokens.append(int(logits[-1].argmax()))
    return logits


def _decode(
    step: DecoderStep, encoder: SourceModel, sample: Sample, start: int, length: int
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yields the inputs and logits of each step of a greedy decode."""
    _, *cross = encoder.call(encoder.module, sample)
    names = [f"{kind}_{layer}" for layer in range(len(cross) // 2) for kind in ("keys", "values")]
    mask = {name: value for name, value in encoder.arguments(sample)[1].items() if name == "attention_mask"}
    own = [torch.zeros(1, each.shape[1], length, each.shape[3]) for each in cross]
    token = torch.tensor([[start]])
    for position in torch.arange(min(STEPS, length))[:, None]:
        inputs = {"token": token, "position": position.clone(), **mask, **dict(zip(names, own, strict=True))}
        inputs |= {f"cross_{name}": value for name, value in zip(names, cross, strict=True)}
        logits, *rows = step(**inputs)
        yield inputs, logits
        token = logits.argmax(-1, keepdim=True)
        own = [cache.index_copy(2, position, row) for cache, row in zip(own, rows, strict=True)]
