"""Makes sure that the files which a record names by hash are those that were measured."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairlap.errors import InputError, MeasureError
from fairlap.formats.companions import CompanionKind, find_companion
from fairlap.measure.cases import targets_of
from fairlap.measure.inputs.generators import is_generator
from fairlap.measure.inputs.notation import samples_of
from fairlap.platforms import cache_folder
from fairlap.record.files import Stamp
from fairlap.runtimes import side_files
from fairlap.runtimes.target import Target
from fairlap.samples.functions import file_of_function
from fairlap.samples.recipes import files_of_recipe
from fairlap.samples.sources import files_of_data
from fairlap.spec.options import Spec


class Watch:
    """Begins before the files are first read. It compares stamps, which also show a file that was put back."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._stamps = {path: _stamp(path) for path in paths}

    def add(self, path: Path) -> None:
        self._stamps.setdefault(path, _stamp(path))

    def check(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise MeasureError(f"{path} changed while it was measured. Run the command again once it is written.")


def _stamp(path: Path) -> tuple[Stamp, Stamp] | None:
    """Of the name and of what it leads to, which differ for a link."""
    try:
        name, file = Stamp.of(path.lstat()), Stamp.of(path.stat())
    except OSError:
        return None
    if path.is_relative_to(cache_folder()):  # A lab's tasks link to one copy there, and each link sets this time.
        return name._replace(changed=0), file._replace(changed=0)
    return name, file


def files_read(spec: Spec) -> list[Path]:
    """Returns every file that the Spec's cases read."""
    found = [path for target in targets_of(spec) for path in files_of_side(target)]
    kinds: list[CompanionKind] = ["layers", "inputs", "expected"] if spec.layers else []
    if spec.command == "profile" or spec.operators:
        kinds += ["etrecord", "modules"]
    found += filter(None, (find_companion(model, kind) for model in spec.models for kind in kinds))
    return list(dict.fromkeys(found))


def files_of_side(target: Target) -> list[Path]:
    """Returns the model with all that is loaded with it, and the files that its inputs or its prompt come from."""
    spec = target.spec
    archives = [target.install] if target.install and target.install.suffix == ".aar" else []
    found = [target.model, *target.weights, *spec.libraries, *archives]
    with suppress(InputError):  # Its own case will fail, and say why.
        found += side_files(target.model)
    if spec.command == "llm":
        return found + list(
            filter(None, [spec.prompt_file, *(spec.tokenizers or [find_companion(target.model, "tokenizer")])])
        )
    if spec.data is not None:
        recipes = [path for model in (target.model, *spec.models) for path in files_of_recipe(spec.preprocess, model)]
        return [*found, *files_of_data(spec.data), *recipes, *filter(None, [file_of_function(spec.metric)])]
    found += files_of_recipe(None, target.model) if spec.inputs else []  # It names the inputs.
    found += [path for given in (*spec.inputs, *spec.expect) for path in files_of_spec(given)]
    with_examples = [] if spec.inputs else [target.model, *(spec.models[:1] if spec.compared else [])]
    return found + [path for model in with_examples for path in files_of_examples(model)]


def files_of_examples(model: Path) -> list[Path]:
    return list(filter(None, (find_companion(model, "inputs"), find_companion(model, "expected"))))


def files_of_spec(spec: str) -> list[Path]:
    """Returns the files that an input or an expected output is read from."""
    if Path(spec).is_dir() and not is_generator(spec):
        return [Path(file) for [file] in samples_of([spec])]
    return [path for path in map(Path, (spec, spec.rpartition(":")[0], spec.rpartition("@")[0])) if path.is_file()][:1]
