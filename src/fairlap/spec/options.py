"""The Spec: every option of a measurement, declared once."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from fairlap.errors import InputError
from fairlap.spec import values
from fairlap.spec.budgets import BUDGET
from fairlap.spec.keywords import KEYWORDS, Command
from fairlap.spec.signatures import Function, spelled_out
from fairlap.spec.values import NAME, PATH, SECONDS, SHARE, SWITCH, Paths, Reader, Tolerance, as_list, as_paths

DEVICES = "local, ssh:HOST, adb[:SERIAL], adb-app[:SERIAL] or ios[:UDID]"
_MAX_TOKENS = 1_000_000
_REPLACED_BY_DATA = ("inputs", "expect", "prompt_tokens")
_NEEDING_DATA = ("label", "preprocess", "limit", "metric", "max_drop", "max_kl", "save_predictions")


@dataclass(frozen=True)
class Option:
    reader: Reader
    help: str
    singular: str | None = None  # Its name on the command line, where it can be repeated.
    files: Literal["read", "written"] | None = None  # Whether its values can be paths.
    setting: str | None = None  # Where it makes two runs unlike, each case holds its value under this name.


def _option(default: Any, reader: Reader, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(reader, help, **more)})


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What to measure, how, and what to hold it to. `Spec.of` makes one from what a user gave."""

    command: Command = "run"
    models: tuple[Path, ...] = ()
    # Only `tune` sets these two. It splits the samples, and needs no interval while it searches.
    rows: tuple[int, ...] = ()  # The places in `data` of the samples to use.
    most_rounds: int | None = None
    reference: Path | None = None  # A Hugging Face model that was given first. It is scored, and never timed.

    gate: float | None = _option(
        None, SHARE, "The largest worsening allowed. Exits 1 if it is exceeded, 4 if undecided."
    )
    max_drop: float | None = _option(
        None,
        SHARE,
        "The largest loss of score allowed: in points for a share, such as accuracy, and otherwise relative.",
    )
    max_kl: float | None = _option(
        None, values.DIVERGENCE, "The largest mean KL divergence of a language model from the first."
    )
    budgets: tuple[tuple[str, float], ...] = _option(
        (),
        BUDGET,
        "A limit on each model but a baseline, such as latency=30ms or late_share=1%. Exits 1 if it is exceeded, 4 if "
        'undecided. Repeatable. In Python, give a dict such as {"latency": "30 ms"}.',
        singular="budget",
    )
    margin: float = _option(0.01, SHARE, "Differences within it count as the same. Default: 1%.")
    tolerance: Tolerance = _option(
        "auto", values.TOLERANCE, "The least signal-to-noise ratio for outputs. Default: by precision."
    )
    layers: bool = _option(False, SWITCH, "For an fp32 and int8 pair from `export`: the noise after each module.")
    operators: bool = _option(False, SWITCH, "Trace both sides too, and say which modules account for the change.")

    etrecord: Path | None = _option(
        None, PATH, "Names the modules. Default: NAME.modules.json or NAME.etrecord beside NAME.pte.", files="read"
    )
    etdump: Path | None = _option(None, PATH, "Read this trace, made elsewhere, and run nothing.", files="read")
    trace: Path | None = _option(None, PATH, "Write a typical run as Chrome trace JSON, for Perfetto.", files="written")
    csv: Path | None = _option(None, PATH, "Write every operator as a row of CSV.", files="written")
    graph: Path | None = _option(None, PATH, "Write the graph and its overlays, for Model Explorer.", files="written")

    tokenizers: tuple[Path, ...] = _option(
        (),
        PATH,
        "One for all the .pte models, or one for each. Default: NAME.tokenizer.json beside NAME.pte.",
        singular="tokenizer",
        files="read",
    )
    prompt: str | None = _option(None, values.TEXT, "Goes to the model as it is, with no chat template.")
    prompt_file: Path | None = _option(None, PATH, "A UTF-8 file that holds the prompt.", files="read")
    prompt_tokens: tuple[int, ...] = _option(
        (), values.counts(_MAX_TOKENS), "The length of a language model's built-in prompt. Default: 128."
    )
    depth: tuple[int, ...] = _option(
        (), values.counts(_MAX_TOKENS, 0), "Tokens that fill the context before the prompt, off the clock. Default: 0."
    )
    new_tokens: int | None = _option(None, values.whole(1, _MAX_TOKENS), "Tokens to make. Default: 64.")
    temperature: float = _option(0, values.TEMPERATURE, "From 0 to 1. Default: 0, greedy.", setting="temperature")

    data: object = _option(
        None,
        values.SOURCE,
        "Real samples: a folder of pictures or sounds, a table, a text or stacked tensors. "
        "For a language model, a text.",
        files="read",
    )
    label: str | None = _option(None, NAME, "The column or array that holds the labels. Default: the evident one.")
    preprocess: object = _option(
        None,
        replace(values.SOURCE, metavar="SPEC"),
        "A Hugging Face name or folder, or file.py:function. Default: what `export` saved beside the model.",
        files="read",
    )
    limit: int | None = _option(
        None,
        values.whole(1, 10**9),
        "Use this many samples, or 512-token chunks of a text. Default: all for a score, and 64 to check outputs.",
    )
    metric: object = _option(
        None,
        replace(values.SOURCE, metavar="NAME"),
        "The main score: accuracy, top5, f1, roc_auc, mae, rmse, pearson, mean_iou, or file.py:function. "
        "Default: accuracy for a classifier. Without labels there are agreement and variance_kept. A language model "
        "has perplexity, kl_divergence and top_token_agreement.",
        files="read",
    )
    save_predictions: Path | None = _option(None, PATH, "Write each sample's predictions as CSV.", files="written")

    method: str | None = _option(None, NAME, "Default: forward, or the only method that takes inputs.")
    inputs: tuple[str, ...] = _option(
        (),
        values.TENSOR,
        "One for each input, in order: a .npy, .npz, .safetensors or .bin file, a folder of samples, or "
        "zeros, ones, full:V, values:A,B,..., range:START, uniform:LOW,HIGH, normal:MEAN,STD or integers:LOW,HIGH. "
        "Add @1x3x64x64 for a shape.",
        singular="input",
        files="read",
    )
    expect: tuple[str, ...] = _option(
        (), values.TENSOR, "One for each output, in order: the right values.", singular="expect", files="read"
    )
    keep_state: bool = _option(
        False, SWITCH, "Let mutable buffers carry over from one inference to the next.", setting="keep_state"
    )

    weights: tuple[Path, ...] = _option(
        (), PATH, "Separate weights (.ptd). Repeatable.", singular="weights", files="read"
    )
    threads: tuple[int, ...] = _option((), values.counts(1024), "A list is a sweep. Default: the runtime's choice.")
    runtimes: tuple[Path, ...] = _option(
        (),
        replace(PATH, metavar="PATH"),
        "Another Python environment or ExecuTorch install, on the device. For Android, a version or an .aar. "
        "One for all, or one a side.",
        singular="runtime",
        files="read",
    )
    accelerators: tuple[str, ...] = _option(
        (),
        values.ACCELERATOR,
        "cpu, gpu or npu for LiteRT, or an ONNX Runtime provider such as coreml. One for all, or one a side.",
        singular="accelerator",
    )
    libraries: tuple[Path, ...] = _option(
        (), PATH, "A shared library of kernels or a backend. Repeatable.", singular="library", files="read"
    )
    load_mode: Literal["read", "map"] | None = _option(
        None,
        values.choice("read", "map"),
        "Read the model's file into memory, or map it. Default: as the runtime does.",
    )
    time: float | None = _option(
        None, SECONDS, "For all cases together. Default: about 5 s a case, more for a slow one."
    )
    sustain: bool = _option(
        False, SWITCH, "Let the device heat up, and show each round. Default --time: 300.", setting="sustained"
    )
    rate: tuple[float, ...] = _option(
        (), values.RATES, "Start an inference this many times a second, as a camera would. A list is a sweep."
    )
    cold: bool = _option(False, SWITCH, "Load from storage, not from the file cache.", setting="cold")
    energy: bool = _option(False, SWITCH, "Read the device's power sensors.", setting="energy")
    timeout: float | None = _option(
        None,
        SECONDS,
        "The longest wait for a silent runner, or for a device in use. Default: 60 or more for a runner, and no "
        "limit for a device.",
    )
    seed: int | None = _option(None, values.whole(0, 2**32), "For generated inputs and the turns. Default: 0.")
    device: str = _option("local", replace(NAME, metavar="D"), f"{DEVICES}. Default: local.")

    save_outputs: Path | None = _option(None, PATH, "Write the outputs as .npy, .npz or .safetensors.", files="written")
    save: Path | None = _option(None, PATH, "Where the record goes. Default: under .fairlap/.", files="written")

    @classmethod
    def of(cls, command: Command, models: Iterable[Paths], options: Mapping[str, object]) -> Self:
        """Returns the Spec of a command, with each value checked and in its one form. None leaves a default."""
        if unknown := [name for name in options if name not in OPTIONS]:
            raise TypeError(f"{command}() got an unexpected keyword argument {unknown[0]!r}")
        spec = cls(command=command, models=tuple(as_paths(models, "The path of a model"))).with_options(options)
        refuse_unused(f"This is `{command}`", (name for name in spec.given() if name not in KEYWORDS[command]))
        if twice := [name for name, count in Counter(name for name, _ in spec.budgets).items() if count > 1]:
            raise InputError(f"{twice[0]} has several budgets. Give one --budget for each metric.")
        return spec

    def with_options(self, options: Mapping[str, object]) -> Self:
        """Returns a copy with these options, read as `of` reads them."""
        return replace(self, **{name: read(name, value) for name, value in options.items()})

    def given(self) -> list[str]:
        """Returns the names of the options that don't have their default values."""
        return [name for name in OPTIONS if _differs(getattr(self, name), getattr(Spec, name))]

    def check_data(self) -> None:
        """Raises InputError for an option that needs `data` and lacks it, or that `data` takes the place of."""
        if self.data is not None:
            replaced = _REPLACED_BY_DATA if self.command != "llm" else ()  # It times a prompt, and scores the data.
            refuse_unused("--data gives the inputs", (name for name in self.given() if name in replaced))
        elif self.command == "eval":
            raise InputError("`eval` scores a model on labelled samples or a text. Give them with --data.")
        elif needing := [flag(name) for name in self.given() if name in _NEEDING_DATA]:
            raise InputError(f"There are no samples for {', '.join(needing)}. Give them with --data.")

    @property
    def compared(self) -> bool:
        """Whether the first model is the baseline of the others."""
        return self.command in ("compare", "llm", "eval")


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Spec) if each.metadata}


def _differs(value: object, default: object) -> bool:
    """An array, which Python can give as data, has no answer to `!= None`."""
    return value is not None if default is None else value != default


def read(name: str, value: object) -> Any:
    """Returns an option's value as the Spec holds it, which for None is its default. Raises InputError."""
    option = OPTIONS[name]
    if value is None:
        return getattr(Spec, name)
    if not option.singular:
        return option.reader(name, value)
    return tuple(option.reader(name, each) for each in as_list(value.items() if isinstance(value, Mapping) else value))


def flag(name: str) -> str:
    """Returns an option's name on the command line."""
    return "--" + ((name in OPTIONS and OPTIONS[name].singular) or name).replace("_", "-")


def refuse_unused(reason: str, names: Iterable[str]) -> None:
    """Raises InputError if any options are named, since one that would do nothing is a mistake."""
    if flags := ", ".join(map(flag, names)):
        raise InputError(f"{reason}, so there is no use for {flags}. Leave that out.")


def with_keywords(command: Command) -> Callable[[Function], Function]:
    """Returns a decorator that gives a command's function its options, each with its help."""

    def decorate(function: Function) -> Function:
        listing = "".join(f"\n{name}: {OPTIONS[name].help}" for name in KEYWORDS[command])
        function.__doc__ = f"{inspect.getdoc(function)}\n{listing}"
        return spelled_out(KEYWORDS[command], lambda name: getattr(Spec, name))(function)

    return decorate
