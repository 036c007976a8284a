"""Finds a model's preprocessing: what `--preprocess` names, or else what was saved beside it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fairlap.errors import InputError
from fairlap.formats.companions import companion, find_companion
from fairlap.record.files import without_home
from fairlap.samples.collection import printable
from fairlap.samples.functions import file_of_function, load_function
from fairlap.samples.hub import describe_hub_model
from fairlap.samples.preprocessing import Preprocessing, read_preprocessing, saved_beside

_FORMS = "Give a Hugging Face name or folder, a .json as `export` saves it, or file.py:function."


@dataclass(frozen=True)
class Recipe:
    steps: Preprocessing
    origin: str | None = None  # For the record.
    function: Callable[..., Any] | None = None  # It takes the place of the steps.
    lender: Path | None = None  # Another model of the command, beside which the steps were saved.


def find_recipe(preprocess: object, model: Path, others: Sequence[Path] = ()) -> Recipe:
    """Returns the model's preprocessing. One that has none saved takes that of the first of the `others` that has."""
    owner = next((each for each in (model, *others) if find_companion(each, "preprocessing")), model)
    saved = saved_beside(owner)
    lender = None if owner == model else owner
    saved = replace(saved, inputs=[]) if lender else saved  # Converters don't keep the order of inputs.
    if preprocess is not None:
        return given_recipe(preprocess, saved)
    origin = printable(companion(owner, "preprocessing").name) if saved.has_steps else None
    return Recipe(saved, origin, lender=lender)


def given_recipe(preprocess: object, saved: Preprocessing) -> Recipe:
    """Returns what `--preprocess` names, with the saved names of inputs and classes where it has none."""
    if callable(preprocess):
        return Recipe(saved, getattr(preprocess, "__name__", type(preprocess).__name__), preprocess)
    if not isinstance(preprocess, str):
        raise InputError(f"preprocess can't be a {type(preprocess).__name__}. {_FORMS}")
    if file_of_function(preprocess) or preprocess.endswith(".py"):
        return Recipe(saved, printable(Path(preprocess).name), load_function(preprocess, "--preprocess"))
    path, name = Path(preprocess), preprocess.removeprefix("https://huggingface.co/").removesuffix("/")
    if path.name in ("config.json", "preprocessor_config.json", "tokenizer.json") and path.is_file():
        steps = describe_hub_model(str(path.parent))
    elif path.suffix.lower() == ".json":
        steps = read_preprocessing(path)
    elif path.is_dir() or (not path.exists() and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)):
        steps = describe_hub_model(name)
    else:
        raise InputError(
            f"--preprocess {preprocess} {'is of no known kind' if path.exists() else 'does not exist'}. {_FORMS}"
        )
    steps = replace(steps, inputs=steps.inputs or saved.inputs, class_names=saved.class_names or steps.class_names)
    return Recipe(steps, without_home(name))


def files_of_recipe(preprocess: object, model: Path) -> list[Path]:
    """Returns the files on this machine that a model's preprocessing may be read from."""
    found = [companion(model, "preprocessing")]
    if isinstance(preprocess, str):
        path = Path(preprocess)
        found += [path, file_of_function(preprocess) or path, *path.glob("*.json"), path / "vocab.txt"]
    return [path for path in found if path.is_file()]
