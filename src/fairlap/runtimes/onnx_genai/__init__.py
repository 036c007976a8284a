"""ONNX Runtime GenAI, whose models are folders: genai_config.json, an .onnx file with its weights, and a tokenizer."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fairlap.errors import FairlapError, InputError
from fairlap.formats.sniff import read_start, wrong_format
from fairlap.platforms import Bundle
from fairlap.protocol import Refused, Runner, log_ending
from fairlap.record.files import describe_file
from fairlap.record.model import Language, Model
from fairlap.record.observations import Runtime
from fairlap.runtimes import onnx, workers
from fairlap.runtimes.support import FolderSupport, RuntimeSupport, TextModel, TextSupport
from fairlap.runtimes.target import Target, with_load_mode
from fairlap.runtimes.text_metrics import read_worker_statistics

NAME, CONFIG = "ONNX Runtime GenAI", "genai_config.json"
MAX_CONFIG_BYTES = 1 << 20
_ADVICE = "Build the model again, with `python -m onnxruntime_genai.models.builder`."
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")  # It reads the others only if they are there.
_OTHER_FILES = ("tokenizer.model", "special_tokens_map.json", "chat_template.jinja")


class _SessionOptions(Struct):
    provider_options: list[dict[str, object]] = []


class _Decoder(Struct):
    filename: str = ""
    num_hidden_layers: int = 0
    session_options: _SessionOptions = msgspec.field(default_factory=_SessionOptions)


class _Described(Struct):
    type: str
    context_length: Annotated[int, Meta(ge=2)]
    vocab_size: Annotated[int, Meta(ge=1)]
    decoder: _Decoder
    vision: object = None
    encoder: object = None
    embedding: object = None


class _Config(Struct):
    model: _Described


def graph_file(folder: Path) -> Path:
    """Returns the .onnx file that the folder's configuration names."""
    name = _read_config(folder).decoder.filename
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InputError(f"{folder / CONFIG} names a model outside its folder ({name}). Put that file beside it.")
    if not onnx.SUPPORT.recognises(read_start(folder / name)):
        raise wrong_format(folder / name, "an ONNX model", _ADVICE)
    return folder / name


def describe(folder: Path) -> Model:
    """Returns the graph's method, with what the configuration says of the language model."""
    config = _read_config(folder)
    language = Language(
        architecture=config.type,
        layers=config.decoder.num_hidden_layers,
        context=config.context_length,
        vocabulary=config.vocab_size,
    )
    return Model(runtime=NAME, methods=onnx.describe(graph_file(folder)).methods, language=language)


def describe_text_model(folder: Path) -> TextModel:
    """Returns the model's limits."""
    config, [method] = _read_config(folder), describe(folder).methods
    context = config.context_length
    return TextModel(folder, method, config.vocab_size, context, context - 1, context - 1, fixed_context=False)


def side_files(folder: Path) -> list[Path]:
    """Returns all the files in the folder that the runtime reads."""
    graph = graph_file(folder)
    others = [path for name in (*_TOKENIZER_FILES, *_OTHER_FILES) if (path := folder / name).is_file()]
    return [folder / CONFIG, graph, *onnx.weight_files(graph), *others]


def prepare_text(target: Target, model: TextModel, tokenizer: Path) -> Runner:
    """Returns the text worker, set up for the model."""
    folder = target.model
    if target.accelerator not in (None, "cpu"):
        raise InputError(f"{NAME} takes its provider from {folder / CONFIG}. Leave out --accelerator.")
    for name in _TOKENIZER_FILES:
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}, which {NAME} needs. Copy the model's own into it.")
    version = workers.installed_version(
        target.install, target.platform, "onnxruntime_genai", "onnxruntime-genai", "genai"
    )
    providers = [name for each in _read_config(folder).decoder.session_options.provider_options for name in each]
    runner = Runner(
        runtime=Runtime(name=NAME, version=version, runner="python"),
        program=workers.worker_program(target, "onnx_genai_text"),
        explain=explain,
        load={"model": Bundle(folder / CONFIG, tuple(side_files(folder)[1:]))},
        environment=onnx.ENVIRONMENT,
        files=[
            *(describe_file("weights", path) for path in onnx.weight_files(graph_file(folder))),
            describe_file("config", folder / CONFIG),
            describe_file("tokenizer", folder / _TOKENIZER_FILES[0]),
        ],
        settings={"accelerator": ",".join(providers)} if providers else {},
        read_statistics=read_worker_statistics,
    )
    return with_load_mode(runner, target, "map", f"fairlap leaves loading to {NAME}")


def explain(refusal: Refused, log: str) -> FairlapError:
    """Returns the error for a refusal."""
    if refusal.error != "Rejected":
        return workers.explain(NAME, refusal, log)
    advice = "Give the version that it was built for with --runtime, or build it again."
    return InputError(f"{NAME} rejected the model. {advice}{log_ending(refusal.message)}")


def _read_config(folder: Path) -> _Described:
    path = folder / CONFIG
    read_start(path)
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_CONFIG_BYTES >> 20} MiB. {_ADVICE}")
    try:
        model = msgspec.json.decode(path.read_bytes(), type=_Config).model
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or no configuration for {NAME}: {error}. {_ADVICE}") from None
    if model.vision or model.encoder or model.embedding or not model.decoder.filename:
        raise InputError(f"{folder} holds a model of several graphs ({model.type:.40}). Give one of text alone.")
    return model


SUPPORT = RuntimeSupport(
    suffix=f"a folder with {CONFIG}",
    recognises=lambda start: False,
    describe=describe,
    runners={},
    folder=FolderSupport(CONFIG, graph_file),
    text=TextSupport(describe=describe_text_model, runners={"computer": prepare_text}),
    side_files=side_files,
)
