"""A GGUF file in fairlap's terms."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fairlap.errors import InputError, require_extra
from fairlap.formats.dtypes import dtype_of
from fairlap.formats.flatbuffer import mapped
from fairlap.formats.sniff import read_start
from fairlap.record.model import Language, Method, Model, Precision, Slot, WeightType
from fairlap.runtimes.llama_cpp.gguf import ADVICE, Gguf, is_gguf, read_gguf
from fairlap.runtimes.support import FileWeights, NamedTensor, TextModel, UnreadWeights

NAME = "llama.cpp"
_STEP_TOKENS = 512  # The default of n_ubatch, which is the most that one graph reads.
_PLAIN_TYPES = {
    "F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
}  # fmt: skip


def describe(path: Path) -> Model:
    """Returns what the file declares. It holds no graph, since llama.cpp builds one from the architecture's name."""
    file = _read_whole_model(path)
    types: dict[str, WeightType] = {}
    for tensor in file.tensors:
        found = types.setdefault(tensor.type, WeightType(name=tensor.type))
        found.tensors += 1
        found.parameters += math.prod(tensor.shape)
        found.size += tensor.size
    language = Language(
        architecture=file.architecture,
        layers=file.count("{}.block_count"),
        context=file.count("{}.context_length"),
        vocabulary=file.lengths.get("tokenizer.ggml.tokens", 0),
        weights=sorted(types.values(), key=lambda each: -each.parameters),
    )
    tokens = (1, min(language.context, _STEP_TOKENS))
    method = Method(
        name="forward",
        inputs=[
            Slot(name="tokens", dtype="int64", shape=tokens, bounded=True, index_limit=language.vocabulary),
            Slot(name="position", dtype="int64", shape=(1,), usual="zeros"),
        ],
        outputs=[Slot(name="logits", dtype="float32", shape=(1, language.vocabulary))],
        precision=_precision(language.weights),
        constant_memory=sum(each.size for each in language.weights),
    )
    return Model(runtime=NAME, methods=[method], language=language)


def describe_text_model(path: Path) -> TextModel:
    """Returns the model's limits, and refuses a GGUF that doesn't write text."""
    model, file = describe(path), read_gguf(path)
    assert model.language
    context, vocabulary = model.language.context, model.language.vocabulary
    cause = None
    if (kind := file.values.get("general.type", "model")) != "model":
        cause = f"its type is {kind!r:.40}"
    elif not vocabulary or not context:
        cause = f"it has no {'length of context' if vocabulary else 'tokenizer'}"
    elif file.values.get(f"{file.architecture}.attention.causal") is False or file.count("{}.pooling_type"):
        cause = "it makes embeddings"
    if cause:
        raise InputError(f"{path} is not a model that writes text: {cause}. Give a language model's GGUF.")
    return TextModel(path, model.methods[0], vocabulary, context, context - 1, _STEP_TOKENS, fixed_context=False)


def read_weights(path: Path, weight_files: Sequence[Path]) -> FileWeights | None:
    """Returns the tensors of a GGUF, with quantized ones as the values that they stand for, or else None."""
    return ("gguf", _tensors(path, read_gguf(path))) if is_gguf(read_start(path)) else None


def _read_whole_model(path: Path) -> Gguf:
    file = read_gguf(path)
    if (parts := file.count("split.count")) > 1:
        first = re.sub(r"-\d{5}-of-", "-00001-of-", path.name)
        raise InputError(
            f"{path} is part {file.count('split.no') + 1} of a GGUF that is split into {parts}. "
            f"Join them first: llama-gguf-split --merge {first} whole.gguf"
        )
    return file


def _precision(weights: Sequence[WeightType]) -> Precision:
    main = weights[0].name if weights else "F32"
    return "full" if main in ("F32", "F64") else "half" if main in ("F16", "BF16") else "quantized"


def _tensors(path: Path, file: Gguf) -> Iterator[NamedTensor | UnreadWeights]:
    with mapped(path, ADVICE) as data:
        for tensor in file.tensors:
            stored = np.frombuffer(data, np.uint8, tensor.size, file.data_start + tensor.offset)
            if tensor.type in _PLAIN_TYPES:
                yield NamedTensor(tensor.name, stored.view(dtype_of(_PLAIN_TYPES[tensor.type])).reshape(tensor.shape))
                continue
            require_extra("data", "Reading a GGUF's quantized weights", "gguf")
            import gguf  # Slow to load.

            try:
                with np.errstate(all="ignore"):  # A damaged scale gives NaN, which the profile counts.
                    values = gguf.dequantize(stored, gguf.GGMLQuantizationType(tensor.code)).reshape(tensor.shape)
            except (NotImplementedError, ValueError):
                yield UnreadWeights(f"the package gguf can't read {tensor.type}")
            else:
                yield NamedTensor(tensor.name, values)
