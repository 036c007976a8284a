"""Folders of samples: which files count, what is left over, and whether several folders belong together."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats.tensors import SUFFIXES
from fairlap.measure.inputs.generators import is_generator
from fairlap.measure.inputs.stored import Skipped
from fairlap.samples.collection import printable
from fairlap.samples.folders import natural

RAW_SUFFIXES = (".bin", ".raw", ".dat")
_NAMED = 5  # Of the entries that a folder has left over.


def folders_among(specs: Sequence[str]) -> list[str]:
    """Returns the specs that name a folder, each once."""
    return [spec for spec in dict.fromkeys(specs) if Path(spec).is_dir() and not is_generator(spec)]


def files_in(folder: Path) -> list[Path]:
    """Returns the folder's samples, in order."""
    usable = sorted(filter(_is_sample, folder.iterdir()), key=lambda path: natural(path.name))
    if not usable:
        rest = skipped_in(folder)
        only = f", only {rest}" if rest else ""
        raise InputError(
            f"{folder} holds no samples{only}. Put one .npy, .npz, .safetensors or .bin file a sample in it."
        )
    return usable


def skipped_in(folder: Path) -> Skipped | None:
    """Returns what the folder holds besides samples and hidden files such as .DS_Store, if anything."""
    rest = [path for path in folder.iterdir() if not _is_sample(path) and not _is_litter(path)]
    names = sorted((printable(path.name + "/" if path.is_dir() else path.name) for path in rest), key=natural)
    subfolders = sum(name.endswith("/") for name in names)
    found = Skipped(folder=_name(folder), files=len(names) - subfolders, subfolders=subfolders, first=names[:_NAMED])
    return found if names else None


def unmatched(folders: Sequence[Path]) -> list[tuple[str, str]]:
    """Returns, for each folder whose names don't correspond to the first one's, a pair of files that shows it."""
    found = []
    for folder in folders[1:]:
        sides = [files_in(each) for each in (folders[0], folder)]
        stems = [[path.stem for path in side] for side in sides]
        # Names correspond as they are, by their numbers, or without what all of a folder's names share.
        forms = (stems, [list(map(_numbers, side)) for side in stems], list(map(_cores, stems)))
        odd = [[place for place, (a, b) in enumerate(zip(*form, strict=True)) if a != b] for form in forms]
        if all(odd):
            place = min(odd, key=len)[0]
            first, second = (f"{_name(side[place].parent)}/{printable(side[place].name)}" for side in sides)
            found.append((first, second))
    return found


def _is_sample(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + RAW_SUFFIXES and not path.name.startswith(".") and path.is_file()


def _is_litter(path: Path) -> bool:
    hidden = path.name.startswith(".") and path.suffix.lower() not in SUFFIXES + RAW_SUFFIXES
    return hidden or path.name.startswith("._")


def _numbers(stem: str) -> str:
    return " ".join(str(number) for number in natural(stem)[1::2]) or stem


def _cores(stems: list[str]) -> list[str]:
    words = [re.split(r"[\W_]+", stem) for stem in stems]
    start, end = (_shared([each[::way] for each in words]) for way in (1, -1))
    return [" ".join(each[start : len(each) - end]) for each in words]


def _shared(names: list[list[str]]) -> int:
    """How many words all the names begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _name(folder: Path) -> str:
    return printable(folder.absolute().name)
