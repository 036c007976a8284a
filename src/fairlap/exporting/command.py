"""The function behind `fairlap export`."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import msgspec

from fairlap.errors import FairlapError, InputError, require_extra
from fairlap.exporting.analysis import any_hurt, export_warnings, find_fault
from fairlap.exporting.calibration import write_objects
from fairlap.exporting.checking import run_once
from fairlap.exporting.decoding import join_parts
from fairlap.exporting.document import ExportResult
from fairlap.exporting.exporter import Exporter, run_exporter
from fairlap.exporting.job import (
    DECODER,
    LARGEST,
    SUFFIXES,
    UNQUANTIZED,
    DynamicAxis,
    ExportDone,
    ExportJob,
    Format,
    Part,
    Quantization,
)
from fairlap.exporting.language import unlike_simulation
from fairlap.exporting.litert_environment import litert_python
from fairlap.exporting.modules import is_module, save_module
from fairlap.exporting.publishing import check_names, publish_together
from fairlap.exporting.rewrites import check_rewrites
from fairlap.formats.companions import find_companion
from fairlap.formats.sniff import read_start
from fairlap.layers.analysis import report_layers
from fairlap.layers.tables import read_layers
from fairlap.outputs.judging import report_outputs, usual_tolerance
from fairlap.record.files import check_writable
from fairlap.record.observations import Case, Criteria, Runtime
from fairlap.record.saving import new_record
from fairlap.reports import OutputReport
from fairlap.runtimes import choose_method, runtime_for
from fairlap.spec.keywords import Data, Progress, silent
from fairlap.spec.options import read, refuse_unused
from fairlap.spec.values import SHARE, StrPath, Tolerance, as_list

if TYPE_CHECKING:
    from torch.nn import Module

_SOURCES = "Give file.py:function, a .pt2 from torch.export.save, or a Hugging Face name or folder."
_NO_KERNEL = "Replace that operation in the model, or leave it to the app."
_RUNTIMES = {"executorch": "ExecuTorch", "onnx": "ONNX Runtime", "litert": "LiteRT"}
_CHECKPOINTS = (".pt", ".pth", ".bin", ".ckpt", ".safetensors")


def export(
    source: "StrPath | Module",
    folder: StrPath,
    *,
    to: Format = "executorch",
    quantize: Quantization | Literal["none"] | None = None,
    keep_float: str | Sequence[str] = (),
    keep_int8: str | Sequence[str] = (),
    int8_share: str | float | None = None,
    rewrites: str | Sequence[str] = (),
    data: Data | None = None,
    label: str | None = None,
    limit: int | None = None,
    preprocess: StrPath | None = None,
    calibration: StrPath | Sequence[StrPath] = (),
    delegate: bool = True,
    dynamic: str | Sequence[str | DynamicAxis] = (),
    example: Any = None,
    tokens: int | None = None,
    name: str | None = None,
    layers: bool = False,
    etrecord: bool = False,
    tolerance: Tolerance = "auto",
    progress: Progress = silent,
    notify: Callable[[str], None] = lambda text: None,
    exporter: Exporter | None = None,
) -> ExportResult:
    """Returns the report of exporting a PyTorch model. Its files appear only once the runtime's outputs are right.

    `example` is a path, or for a torch.nn.Module its inputs: a tensor, a tuple of them, or a dict of keywords.
    `exporter` is for `tune`, whose variants share their processes.
    """
    if is_module(source):
        given = {key: value for key, value in locals().items() if key not in ("source", "example")}
        with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
            progress("Tracing", None)
            saved = save_module(source, example, Path(scratch), list(map(_axis, as_list(dynamic))))
            try:
                return export(saved, **given)
            except FairlapError as error:  # The file will be gone.
                raise type(error)(str(error).replace(str(saved), f"The {saved.stem}")) from error
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The source can't be a {type(source).__name__}. {_SOURCES} A torch.nn.Module also works.")
    if not isinstance(example, str | os.PathLike | None):
        raise InputError("example is a path, unless the source is a torch.nn.Module. Save the tensors as an .npz.")
    paths = _paths_in(data)
    if callable(preprocess):
        raise InputError("The export runs in a process of its own. Give preprocess as file.py:function.")
    if to not in get_args(Format):
        raise InputError(f"--to {to!r} is not one of {', '.join(SUFFIXES)}.")
    job = msgspec.structs.replace(
        job_for(str(source)), name=name and name.removesuffix(SUFFIXES[to]), quantize=quantize, delegate=delegate,
        to=to, keep_float=_distinct(keep_float), rewrites=sorted(_distinct(rewrites)), layers=layers, etrecord=etrecord,
        dynamic=list(map(_axis, as_list(dynamic))), tokens=tokens, example=None if example is None else str(example),
        calibration=[*paths, *map(str, as_list(calibration))], label=read("label", label), limit=read("limit", limit),
        preprocess=read("preprocess", preprocess), keep_int8=_distinct(keep_int8),
        int8_share=None if int8_share is None else SHARE("--int8-share", int8_share),
    )  # fmt: skip
    _check_options(job, calibrated=data is not None or bool(job.calibration))
    criteria = Criteria(tolerance=read("tolerance", tolerance))
    require_exporter(job)
    usual_db = usual_tolerance("half" if quantize == "fp16" else "quantized")
    limit_db = usual_db if criteria.tolerance == "auto" else criteria.tolerance
    job.layers_under_db = None if isinstance(limit_db, str) else limit_db
    folder = Path(folder)
    # Otherwise the name depends on the kind of model, and is checked once that is known.
    if job.name or job.quantize or job.kind != "hub":
        check_names(folder / job.file_for(None if job.quantize == "none" else job.quantize))
    with staging_in(folder) as staging:
        job.folder = str(staging.absolute())
        if data is not None and not paths:
            (staging / "data").mkdir()
            job.calibration.append(str(write_objects(data, staging / "data", job.limit)))
        done = (exporter or run_exporter)(job, progress, notify)
        progress("Checking against PyTorch", None)
        staged = [staging / (done.name + SUFFIXES[to])]
        results = [
            _checked(source, job.for_part("encoder") if done.decoder else job, staged[0], done, criteria, folder)
        ]
        if done.decoder:
            staged.append(staging / DECODER / (done.decoder.name + SUFFIXES[to]))
            results.append(_checked(source, job.for_part("decoder"), staged[1], done.decoder, criteria, folder))
            join_parts(source, results, staged, done.tokens, strict=criteria.tolerance == "auto")
        for result, files in zip(results, publish_together(staged, folder), strict=True):
            result.files = {str(path): path.stat().st_size for path in files}
    return results[0]


def _checked(
    source: StrPath, job: ExportJob, staged: Path, done: ExportDone, criteria: Criteria, folder: Path
) -> ExportResult:
    """Returns the report of a staged model, which lists no files yet, or refuses a model whose outputs are wrong."""
    cases = _observe(source, staged, done)
    # The noise in a quantized language model's logits says little, so its scores on text judge it.
    by_text = done.quality and criteria.tolerance == "auto"
    trials = [report_outputs(cases, case, Criteria(tolerance="off") if by_text else criteria) for case in cases]
    if fault := _fault(source, staged, trials, done, criteria):
        other = "--no-delegate" if job.to == "executorch" else "another --to"
        other = "--keep-float" if job.quantize == "fp16" else other
        raise InputError(
            f"{source} exports, but {_RUNTIMES[job.to]}'s outputs aren't PyTorch's. {fault} Nothing was written. "
            f"Look for randomness in the model, or try {other}. --tolerance off keeps the files."
        )
    model, method = folder / staged.name, cases[0].method
    assert method
    return ExportResult(
        model=str(model),
        files={},
        to=job.to,
        quantize=done.quantize,
        keep_float=job.keep_float,
        int8_modules=done.int8_modules,
        quality=done.quality,
        rewrites=job.rewrites,
        calibration_samples=done.calibration_samples,
        inputs=list(map(str, method.inputs)),
        outputs=trials[0],
        largest_outputs=trials[1] if len(trials) > 1 else [],
        layers=report_layers(read_layers(staged)) if find_companion(staged, "layers") else None,
        warnings=export_warnings(trials, done, method if job.delegate else None, model.suffix),
        next=_next_commands(job, done, model),
    )


def _distinct(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(str, as_list(names))))


def _paths_in(data: object) -> list[str]:
    """A list of strings is one of texts, so several paths are given as Path objects."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    listed = isinstance(data, list | tuple) and data and isinstance(data[0], os.PathLike)
    return list(map(str, as_list(data))) if listed else []


def require_exporter(job: ExportJob) -> None:
    """Raises an InputError that says what to install, if the job needs anything that is missing."""
    needed = ["torch", "executorch", "torchao", *(["transformers", "PIL"] if job.kind == "hub" else [])]
    require_extra("export", "Exporting", *needed)
    if job.to == "onnx":
        require_extra("export,onnx", "--to onnx", "onnx", "onnxscript", "onnxruntime")
    elif job.to == "litert":
        require_extra("export,litert", "--to litert", "ai_edge_litert")
        litert_python()


def job_for(source: str) -> ExportJob:
    """Returns the job that exports a source with no options, or refuses the source."""
    file, _, function = source.rpartition(":")
    path = Path(source)
    if file.endswith(".py") and function.isidentifier():
        read_start(Path(file))
        return ExportJob(kind="function", source=file, function=function, stem=function)
    for part in get_args(Part):
        if (
            function == part
            and file
            and not path.exists()
            and (whole := job_for(file)).kind == "hub"
            and not whole.part
        ):
            return whole.for_part(part)
    if path.is_dir():
        if not (path / "config.json").is_file():
            raise InputError(f"{source} is a folder with no config.json, so not a Hugging Face model. {_SOURCES}")
        return ExportJob(kind="hub", source=source, stem=path.resolve().name)
    if path.suffix.lower() == ".pt2":
        read_start(path)
        return ExportJob(kind="archive", source=source, stem=path.stem)
    if path.suffix == ".py":
        raise InputError(f"Name the function that returns the model and its inputs, as in {source}:build.")
    if path.is_file() and path.suffix.lower() in _CHECKPOINTS:
        raise InputError(f"{source} is a checkpoint, which lacks the model's code. {_SOURCES}")
    hub_name = source.removeprefix("https://huggingface.co/").removesuffix("/")
    if path.exists() or path.suffix.lower() in _CHECKPOINTS or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", hub_name):
        raise InputError(f"{source} {'is not a PyTorch model' if path.exists() else 'does not exist'}. {_SOURCES}")
    return ExportJob(kind="hub", source=hub_name, stem=hub_name.rpartition("/")[2])


def _axis(given: str | DynamicAxis) -> DynamicAxis:
    if isinstance(given, DynamicAxis):
        return given
    match = re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,9})=(\d{1,10})", str(given).replace(" ", ""))
    if not match or not 2 <= int(match[3]) < 2**31:
        raise InputError(f"--dynamic {given!r} is not an axis and its largest size of 2 or more, such as 1=256.")
    return DynamicAxis(int(match[1]) if match[1] else None, int(match[2]), int(match[3]))


def _check_options(job: ExportJob, calibrated: bool) -> None:
    if job.quantize not in (None, "none", *get_args(Quantization)):
        raise InputError(f"--quantize {job.quantize!r} is not one of none, {', '.join(get_args(Quantization))}.")
    _check_format(job)
    check_rewrites(job)
    # A language model takes more options, and only the exporting process can tell whether this is one.
    if job.kind != "hub" or job.to != "executorch" or job.quantize not in (None, "8da4w", "int8-dynamic"):
        job.check_options_for(None if job.quantize == "none" else job.quantize, calibrated=calibrated)
    if job.int8_share is not None and job.int8_share > 1:
        raise InputError("--int8-share is over 100%. Lower it.")
    if job.name is not None and not re.fullmatch(r"\w[^/\0]{0,199}", job.name):
        raise InputError(f"--name {job.name!r} is not a plain file name. Give the folder with -o.")
    if not calibrated:
        refuse_unused("Without --data nothing is calibrated", [key for key in ("label", "limit") if getattr(job, key)])
    if job.tokens and job.kind != "hub":
        raise InputError("--tokens is for Hugging Face text models. For other shapes, give --example.")
    for path in map(Path, [*job.calibration, *filter(None, [job.example])]):
        if not path.is_dir():
            read_start(path)


def _check_format(job: ExportJob) -> None:
    own = {
        "--quantize 8da4w": job.quantize == "8da4w",
        "--no-delegate": not job.delegate,
        "--etrecord": job.etrecord,
        "--layers": job.layers,
    }
    if job.to != "executorch" and (given := [option for option, value in own.items() if value]):
        raise InputError(f"{given[0]} is only for ExecuTorch. Leave it out, or leave out --to {job.to}.")
    if job.to == "litert" and job.dynamic:
        raise InputError("--to litert takes only fixed shapes. Leave out --dynamic, and set them with --example.")


@contextlib.contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder inside `folder`, so that publishing is a rename. A failure removes new folders again."""
    check_writable(folder / "model")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fairlap-", dir=folder) as staging:
            yield Path(staging)
    except BaseException:
        for path in made:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise


def _fault(
    source: StrPath, model: Path, trials: list[list[OutputReport]], done: ExportDone, criteria: Criteria
) -> str | None:
    """Returns why the outputs are wrong, if they are. The unquantized file is run only if the answer needs it."""
    if done.quality and criteria.tolerance != "off":
        return unlike_simulation(done.quality)
    unquantized = model.parent / UNQUANTIZED / model.name
    if not (unquantized.exists() and any_hurt(trials)):
        return find_fault(trials, done)
    cases = _observe(source, model, done, instead=unquantized)
    if fault := find_fault([report_outputs(cases, case, criteria) for case in cases], done):
        return f"{fault} That is before it is quantized."
    return find_fault(trials, done, float_is_right=True)


def _observe(source: StrPath, model: Path, done: ExportDone, instead: Path | None = None) -> list[Case]:
    """Returns the runtime's outputs for the example and, where shapes are dynamic, for the largest input."""
    if done.logits:
        method = choose_method(model, runtime_for(model).describe(model), None)
        return [Case(label=model.name, runtime=Runtime(name="executorch"), method=method, outputs=[done.logits])]
    places = [place for place in (model, model.parent / LARGEST / model.name) if place.parent.exists()]
    try:
        return [run_once(instead or model, place, new_record("export", model.parent / "record")) for place in places]
    except FairlapError as error:
        # Its advice would name options that only the measuring commands have.
        cause = re.sub(r"(?<=\.) [^.]*--(library|runtime)\b.*", f" {_NO_KERNEL}", str(error))
        cause = cause.replace(f"{model.parent}/", "")
        raise type(error)(f"{source} exports, but the result doesn't run, so nothing was written: {cause}") from error


def _next_commands(job: ExportJob, done: ExportDone, model: Path) -> list[str]:
    base = model.with_name(job.file_for(None))
    commands: list[list[object]] = [["profile", model], ["run", model]]
    if done.logits:
        commands = [["llm", model], ["profile", model]]
    elif done.quantize and base != model and base.is_file():
        commands.insert(0, ["compare", base, model, *(["--layers"] if job.layers else [])])
    return [shlex.join(["fairlap", *map(str, words)]) for words in commands]
