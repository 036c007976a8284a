"""What the host asks of the exporting process, and the JSON lines that come back."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fairlap.errors import InputError
from fairlap.exporting.language import TextQuality
from fairlap.outputs.stored import Output
from fairlap.spec.options import refuse_unused

Format = Literal["executorch", "onnx", "litert"]
SUFFIXES: dict[Format, str] = {"executorch": ".pte", "onnx": ".onnx", "litert": ".tflite"}
Quantization = Literal["fp16", "int8", "int8-dynamic", "8da4w"]
LARGEST = "largest"  # A folder in the job's: inputs and expected outputs with every dynamic axis at its bound.
UNQUANTIZED = "float"  # Another: what the converter made, where a quantizer of its own then worked on that file.
DECODER = "decoder"  # A third: the files of an encoder-decoder's decoder, where both parts are exported.
Part = Literal["encoder", "decoder"]


class DynamicAxis(Struct, frozen=True):
    input: int | None  # None for every input that has the axis.
    axis: int
    max: int


class ExportJob(Struct, kw_only=True):
    kind: Literal["function", "archive", "hub"]
    source: str  # A Python file, a .pt2, or a Hugging Face name or folder.
    function: str = ""
    task: Literal["export", "survey", "study"] = "export"  # The others are for `tune`, and make no model.
    part: Part | None = None  # Of an encoder-decoder. None takes both.
    folder: str = ""  # The files go into this empty folder.
    stem: str
    name: str | None = None
    to: Format = "executorch"
    quantize: Quantization | Literal["none"] | None = None  # None leaves it to the kind of model.
    keep_float: list[str] = []
    keep_int8: list[str] = []
    int8_share: float | None = None
    rewrites: list[str] = []
    layers: bool = False  # Whether the table of layers is wanted even where nothing is wrong.
    layers_under_db: float | None = None  # It is also made if an output keeps less than this.
    etrecord: bool = False
    delegate: bool = True
    dynamic: list[DynamicAxis] = []
    tokens: int | None = None
    example: str | None = None
    calibration: list[str] = []
    label: str | None = None
    limit: int | None = None
    preprocess: str | None = None
    study_threads: int = 1
    # A folder in which the jobs for one model keep its float conversions. With one, the process may stay for the next.
    conversions: str | None = None

    def for_part(self, part: Part) -> "ExportJob":
        """Returns the job for one part of an encoder-decoder."""
        return replace(self, part=part, stem=f"{self.stem}-{part}", name=self.name and f"{self.name}-{part}")

    def check_options_for(self, quantize: Quantization | None, *, calibrated: bool, language: bool = False) -> None:
        """Refuses the options that would do nothing with this quantization, in a language model or in another."""
        if not quantize:
            unused = [name for name in ("keep_float", "layers") if getattr(self, name)]
            refuse_unused("Without --quantize the whole model is float", unused)
        if quantize != "8da4w":
            unused = [name for name in ("keep_int8", "int8_share") if getattr(self, name) not in (None, [])]
            refuse_unused("Only a language model in 8da4w mixes 4 and 8 bits", unused)
        if calibrated and quantize != "int8" and not (language and quantize):
            raise InputError(
                "Only static int8 is calibrated, or a quantized language model. "
                "Change --quantize, or leave out --data and --calibration."
            )

    def name_for(self, quantize: Quantization | None) -> str:
        """Returns the name of the files. Each variant has its own, so that they can share a folder."""
        share = None if self.int8_share is None else f"share{100 * self.int8_share:g}"
        mixed = "mixed" if quantize and (self.keep_float or self.keep_int8) else None
        parts = [self.stem, quantize, share, mixed, *self.rewrites]
        parts += [None if self.delegate else "portable", "resizable" if self.dynamic else None]
        return self.name or "-".join(filter(None, parts))

    def file_for(self, quantize: Quantization | None) -> str:
        """Returns the name of the model's file."""
        return self.name_for(quantize) + SUFFIXES[self.to]


class ExportStep(Struct, tag=True):
    doing: str


class ExportNotice(Struct, tag=True):
    text: str


class ExportRefused(Struct, tag=True):
    message: str


class ExportFailed(Struct, tag=True):
    error: str  # Raised by the model's code or by a library.


class ExportDone(Struct, tag=True, kw_only=True):
    name: str
    quantize: Quantization | None
    calibration_samples: int | None = None
    # Each output's signal-to-noise ratio in PyTorch's simulation of the quantized model, for the example and LARGEST.
    simulated: list[list[float | None]] = []
    # What the runtime gave for a language model. Its custom operators load only beside torch.
    logits: Output | None = None
    # An encoder's decoder, and the tokens that the two give for the example in PyTorch, from the start token on.
    decoder: "ExportDone | None" = None
    tokens: list[int] = []
    quality: TextQuality | None = None
    int8_modules: list[str] = []  # Those of an 8da4w model that have 8 bits.


class ExportEnded(Struct, tag=True):
    """A copy of the process did the job, and the process itself waits for another."""

    code: int  # The copy's exit code, or minus the signal that killed it.


ExportEvent = ExportStep | ExportNotice | ExportRefused | ExportFailed | ExportDone | ExportEnded
Send = Callable[[ExportStep | ExportNotice], None]
