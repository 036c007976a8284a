"""What a runtime's package tells the host about itself. The host knows a runtime by nothing else."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairlap.formats.tensors import Array
from fairlap.platforms import PlatformKind
from fairlap.protocol import Runner
from fairlap.record.model import Method, Model
from fairlap.record.observations import Runtime
from fairlap.record.trace import MemoryPlan, Operator, TracedRuns
from fairlap.runtimes.nodes import Node
from fairlap.runtimes.target import Target


@dataclass(frozen=True)
class TextModel:
    """The limits of a language model, as its file declares them."""

    path: Path
    method: Method
    vocabulary: int
    context: int  # The most tokens that it holds, old and new.
    longest_prompt: int
    tokens_at_once: int
    cached: bool = True  # Without a cache, each step reads the whole text again.
    fixed_context: bool = True  # Otherwise its runner makes a cache of the size that it is told.


@dataclass(frozen=True)
class NamedTensor:
    name: str
    values: Array
    channel_axis: int | None = None  # It is given where the output channels are not on the first axis.


@dataclass(frozen=True)
class UnreadWeights:
    """Stands for weights that a reader has to leave out."""

    reason: str


# The type of a file, such as "pte", and the tensors in it.
FileWeights = tuple[str, Iterator[NamedTensor | UnreadWeights]]


@dataclass(frozen=True)
class TextSupport:
    """How a runtime generates text."""

    describe: Callable[[Path], TextModel]
    runners: Mapping[PlatformKind, Callable[[Target, TextModel, Path], Runner]]  # The last is the tokenizer's file.
    # It takes the model, and the user's choice if there is one. Without it, a model holds its own tokenizer.
    find_tokenizer: Callable[[Path, Path | None], Path] | None = None


@dataclass(frozen=True)
class FolderSupport:
    """How to know a model that is a folder."""

    marker: str  # The name of a file that each such folder has.
    main_file: Callable[[Path], Path]  # It returns the file whose hash stands for the model.


@dataclass(frozen=True)
class RuntimeSupport:
    """One row of the table of runtimes. A runtime leaves out the abilities that it lacks."""

    suffix: str
    recognises: Callable[[bytes], bool]  # It takes the first bytes of a file.
    describe: Callable[[Path], Model]  # It reads the file alone, so the runtime need not be installed.
    # Each of these refuses what is known not to load, and builds the runner if it must.
    runners: Mapping[PlatformKind, Callable[[Target, Method], Runner]]

    # These are the fields of the Spec that not every runtime takes, each with the error for another's `{model}`.
    own_options: Mapping[str, str] = field(default_factory=dict)
    folder: FolderSupport | None = None
    text: TextSupport | None = None
    side_files: Callable[[Path], list[Path]] | None = None
    memory_plans: Callable[[Path], dict[str, MemoryPlan]] | None = None
    read_external_trace: Callable[[Target, Method, Path], tuple[Runtime, TracedRuns]] | None = None
    # It takes a method's name, and its traced operators in the order of running.
    read_nodes: Callable[[Target, str, Sequence[Operator]], list[Node]] | None = None
    share_out_weights: Callable[[Sequence[Path], Sequence[Path]], list[tuple[Path, ...]]] | None = None
    # It is offered any file, since weights have formats of their own, and returns None for one that is not its own.
    read_weights: Callable[[Path, Sequence[Path]], FileWeights | None] | None = None
