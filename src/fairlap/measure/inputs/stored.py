"""What a record says of a case's inputs. Their values are never stored."""

from msgspec import Struct

from fairlap.samples.stored import SampleSet


class Input(Struct, kw_only=True, omit_defaults=True):
    source: str  # A file's name or a generator.
    dtype: str
    shape: tuple[int, ...]
    made_up_work: bool = False  # Its values were made up, and they decide how much work the model does.
    assumed_axes: tuple[int, ...] = ()  # Those whose sizes neither the model nor the user gave.


class Skipped(Struct, kw_only=True, omit_defaults=True):
    """What a folder of samples holds besides."""

    folder: str
    files: int
    subfolders: int
    first: list[str]  # A few of their names.

    def __str__(self) -> str:
        counts = {"subfolder": self.subfolders, "other file": self.files}
        counted = " and ".join(
            f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items() if count
        )
        rest = self.files + self.subfolders - len(self.first)
        return f"{counted} ({', '.join(self.first)}{f' and {rest:,} more' if rest else ''})"


class Inputs(Struct, kw_only=True, omit_defaults=True):
    """Where the inputs came from. Their values are never stored."""

    timed: list[Input]
    generated: bool
    sha256: str  # Of the values of every sample.
    samples: int = 1  # How many sets of inputs the outputs were checked on.
    transposed: bool = False  # Between NCHW and NHWC, to fit this case.
    uneven: bool = False  # The samples differ in shape, or in values that decide the work.
    skipped: list[Skipped] = []  # In the folders of inputs and of expected outputs.
    unmatched: list[tuple[str, str]] = []  # For two folders whose names don't correspond, files that were paired.
    data: SampleSet | None = None  # What `--data` gave.
