"""Calibration samples that Python gave, as files that the exporting process can read."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from fairlap.errors import InputError
from fairlap.formats.tensors import write_tensors
from fairlap.samples.collection import named_arrays, to_numpy


def write_objects(data: Any, folder: Path, limit: int | None) -> Path:
    """Returns the path of the samples, which it writes into the folder. An item's label is left out."""
    stacked = hasattr(data, "shape") or isinstance(data, Mapping) or (isinstance(data, tuple) and _has_arrays(data))
    if not stacked and not isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
        raise InputError(f"data can't be a {type(data).__name__}. Give a path, arrays, or an iterable of samples.")
    texts = []
    # An iterable without a length may never end.
    for place, item in enumerate([data] if stacked else islice(data, None if hasattr(data, "__len__") else limit)):
        first = item[0] if isinstance(item, tuple | list) and item else item
        if isinstance(first, str):
            texts.append(json.dumps({"text": first}))
        elif hasattr(first, "getexif"):
            first.convert("RGB").save(folder / f"{place}.png", exif=first.getexif())
        else:
            parts = dict(enumerate(item)) if _has_arrays(item) else first if isinstance(first, Mapping) else item
            arrays = {name: to_numpy(part) for name, part in named_arrays(parts).items()}
            if not (arrays := {name: each for name, each in arrays.items() if each.dtype.kind not in "OUS"}):
                raise InputError("data holds samples that are no arrays, pictures or texts. Give one of those.")
            write_tensors(folder / f"{place}.npz", arrays)
    if texts:
        (folder / "texts.jsonl").write_text("\n".join(texts))
    return folder / "0.npz" if stacked else folder


def _has_arrays(item: Any) -> bool:
    return isinstance(item, tuple | list) and bool(item) and bool(getattr(item[0], "ndim", 0))
