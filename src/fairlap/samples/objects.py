"""Samples that Python gives: arrays, tensors, data frames, data sets, loaders and other iterables."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fairlap.errors import InputError, require_extra
from fairlap.formats.stacks import Stack
from fairlap.formats.tensors import Array
from fairlap.samples.collection import Collection, SampleKind, Wanted, label_among, named_arrays, spread, to_numpy
from fairlap.samples.stacked import open_stacked

_FORMS = "Give a path, an array, (inputs, labels), a dict of arrays, a data frame, or an iterable of (input, label)."
_LABEL = "label"


class _Spool(msgspec.Struct):
    """An iterable can be gone through only once, or in a new order each time, so its samples are kept in a file."""

    kind: SampleKind = "tensors"
    names: list[str] = []  # Of each sample's arrays, without its label.
    starts: list[int] = []
    places: list[int] = []  # In the iterable.
    labels: list[str] = []
    arrays_as_labels: bool = False
    digest: str = ""


@dataclass(frozen=True)
class ReadOnce:
    """An object whose samples keep their places and values over several measurements, although it shuffles or ends."""

    data: object
    folder: Path
    limit: int


def open_object(data: Any, wanted: Wanted, scratch: Path) -> Collection:
    """Returns the samples in a Python object. Those of an iterable are read once for each scratch folder."""
    if isinstance(data, ReadOnce):
        return open_object(data.data, replace(wanted, limit=data.limit), data.folder)
    if hasattr(data, "columns") and hasattr(data, "dtypes"):
        return _of_frame(data, wanted)
    inputs, labels = data, None
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], str) and not _is_pair(data[1]):
        two_inputs = len(wanted.slots) == 2 and not wanted.by_function and hasattr(data[0], "shape")
        inputs, labels = (data, None) if two_inputs else data
    parts = named_arrays(inputs) if isinstance(inputs, Mapping | tuple) or hasattr(inputs, "shape") else {}
    if parts and all(map(_holds_numbers, (part for name, part in parts.items() if name != _label_of(parts, wanted)))):
        try:
            arrays = {name: to_numpy(part) for name, part in parts.items()}
        except ValueError:  # Samples of unlike shapes are gone through one by one.
            pass
        else:
            return _of_arrays(
                arrays | ({} if labels is None else {_LABEL: to_numpy(labels)}), wanted, labels is not None
            )
    if not isinstance(inputs, Iterable) and not hasattr(inputs, "__getitem__"):
        raise InputError(f"data can't be a {type(data).__name__}. {_FORMS}")
    if not wanted.slots:
        raise InputError("Only a model's inputs tell an iterable's samples from its batches.")
    index = scratch / "samples.json"
    if not index.exists():
        index.write_bytes(msgspec.json.encode(_spool(_items(inputs, labels, wanted), wanted, scratch / "samples")))
    return _of_spool(msgspec.json.decode(index.read_bytes(), type=_Spool), scratch / "samples")


def title_of(data: object) -> str:
    """Returns what a record calls the object."""
    return f"a Python {type(data.data if isinstance(data, ReadOnce) else data).__name__}"


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and not np.isscalar(value[0])


def _label_of(parts: Mapping[str, Any], wanted: Wanted) -> str | None:
    return label_among(list(parts), wanted, "data") if len(parts) > 1 else None


def _holds_numbers(part: Any) -> bool:
    if hasattr(part, "dtype"):
        return getattr(part.dtype, "kind", "f") not in "OUS"
    return isinstance(part, list) and bool(part) and (isinstance(part[0], int | float) or _holds_numbers(part[0]))


def _of_frame(frame: Any, wanted: Wanted) -> Collection:
    require_extra("data", "Reading a table", "polars")
    import polars as pl

    from fairlap.samples.tables import of_columns

    table = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame.rename(columns=str))
    found = of_columns(table.get_columns(), wanted, "data", Path())
    found.digest = hashlib.sha256(table.write_ndjson().encode()).hexdigest()
    return found


def _of_arrays(arrays: dict[str, Array], wanted: Wanted, labelled: bool) -> Collection:
    stacks = {name: Stack.of(values) for name, values in arrays.items()}
    found, digest = open_stacked(stacks, wanted, "data", _LABEL if labelled else None), hashlib.sha256()
    for values in map(np.atleast_1d, arrays.values()):
        digest.update(f"{values.dtype}{values.shape}".encode())
        for part in np.array_split(values, 1 + (values.nbytes >> 24)):
            digest.update((part.astype(str) if part.dtype.hasobject else part).tobytes())
    found.digest = digest.hexdigest()
    return found


def _items(inputs: Any, labels: Any, wanted: Wanted) -> Iterator[tuple[int | None, Any]]:
    """Yields each item with its place, where one can be told."""
    if isinstance(inputs, Mapping):
        _check_lengths(inputs.values())
        inputs = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)]
    if labels is not None:
        _check_lengths([inputs, labels])
        return enumerate(zip(inputs, labels, strict=True))
    if hasattr(inputs, "__len__") and hasattr(inputs, "__getitem__") and not hasattr(inputs, "iloc"):
        return ((place, inputs[place]) for place in spread(len(inputs), wanted.limit).tolist())
    # One without a length may never end.
    return ((None, item) for item in (inputs if hasattr(inputs, "__len__") else islice(inputs, wanted.limit)))


def _check_lengths(parts: Iterable[Any]) -> None:
    if len(lengths := {len(part) for part in parts if hasattr(part, "__len__")}) > 1:
        raise InputError(f"The parts of data have unlike lengths: {sorted(lengths)}. Give as many in each.")


def _split(item: Any, wanted: Wanted) -> tuple[dict[str, Any], Any]:
    """Returns an item's inputs by name, and its label or None."""
    label = None
    if isinstance(item, tuple | list) and len(item) > 1 and not isinstance(item[0], int | float):
        several = len(item) == len(wanted.slots) and hasattr(item[0], "shape") and not wanted.by_function
        if not several:
            *inputs, label = item
            item = inputs[0] if len(inputs) == 1 else dict(enumerate(inputs))
    parts = named_arrays(item)
    if label is None and (key := _label_of(parts, wanted)):
        label = parts.pop(key)
    return parts, label


def _as_arrays(parts: dict[str, Any]) -> tuple[SampleKind, dict[str, Array]]:
    for name, part in parts.items():
        if isinstance(part, os.PathLike):
            raise InputError(f"data holds paths, such as {part}. Give their folder, or a table that lists them.")
        if hasattr(part, "getexif"):
            from PIL import ImageOps

            return "pictures", {name: np.asarray(ImageOps.exif_transpose(part).convert("RGB"))}
    arrays = {name: to_numpy(part) for name, part in parts.items()}
    if any(values.dtype.hasobject for values in arrays.values()):
        raise InputError(f"data holds samples that are no arrays, pictures or texts. {_FORMS}")
    texts = {name: values for name, values in arrays.items() if values.dtype.kind == "U"}
    return ("texts", texts) if texts else ("tensors", arrays)


def _unbatched(
    kind: SampleKind, arrays: dict[str, Array], label: Array | None, wanted: Wanted
) -> list[tuple[list[Array], Array | None]]:
    """A loader gives batches, which are known by having as many axes as the model's input with its batch."""
    first, declared = next(iter(arrays.values())), wanted.slots[0].shape or ()
    rank = 1 if kind == "texts" else len(declared) + (declared[:1] != (1,))
    batched = kind != "pictures" and first.ndim >= rank and (label is None or label.shape[:1] == first.shape[:1])
    if not batched or (wanted.by_function and kind == "tensors" and label is None):
        return [(list(arrays.values()), label)]
    _check_lengths(arrays.values())
    return [([each[i] for each in arrays.values()], None if label is None else label[i]) for i in range(len(first))]


def _spool(items: Iterator[tuple[int | None, Any]], wanted: Wanted, path: Path) -> _Spool:
    spool = _Spool()
    with path.open("w+b") as stream:
        for place, item in items:
            parts, label = _split(item, wanted)
            kind, arrays = _as_arrays(parts)
            if spool.starts and (kind, list(arrays)) != (spool.kind, spool.names):
                raise InputError(f"Sample {len(spool.starts)} of data is not of the same kind as the first. {_FORMS}")
            spool.kind, spool.names = kind, list(arrays)
            samples = _unbatched(kind, arrays, None if label is None else to_numpy(label), wanted)
            for values, target in samples:
                spool.places.append(len(spool.starts) if place is None or len(samples) > 1 else place)
                spool.starts.append(stream.tell())
                spool.labels.append("" if target is None else str(np.asarray(target).flat[0]))
                spool.arrays_as_labels |= target is not None and target.size > 1
                for each in (*values, np.asarray(() if target is None else target)):
                    np.save(stream, each, allow_pickle=False)
        stream.seek(0)
        spool.digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if not spool.starts:
        raise InputError("data holds no samples. If it is an iterator that was used up, make it again.")
    return spool


def _of_spool(spool: _Spool, path: Path) -> Collection:
    def arrays(row: int) -> list[Array]:
        with path.open("rb") as stream:
            stream.seek(spool.starts[row])
            return [np.load(stream, allow_pickle=False) for _ in range(len(spool.names) + 1)]

    def item(row: int) -> Any:
        values = arrays(row)[:-1]
        if spool.kind == "pictures":
            from PIL import Image

            return Image.fromarray(values[0])
        return tuple(map(str, values)) if spool.kind == "texts" else dict(zip(spool.names, values, strict=True))

    found = Collection(spool.kind, len(spool.starts), lambda row: f"index {spool.places[row]}", item)
    found.digest = spool.digest
    found.labels = np.array(spool.labels, object) if any(spool.labels) else None
    found.targets = (lambda row: arrays(row)[-1]) if spool.arrays_as_labels else None
    return found
