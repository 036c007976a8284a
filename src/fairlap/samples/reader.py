"""Opens `--data` for one model, as a stream of batches."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.tensors import Array
from fairlap.record.files import describe_file, without_home
from fairlap.record.model import Method, Slot
from fairlap.record.observations import File
from fairlap.runtimes import choose_method, runtime_for
from fairlap.samples.batch import Batch, tensor_inputs
from fairlap.samples.collection import UnusableSample, Wanted, printable, spread
from fairlap.samples.encoding import choose_encoding
from fairlap.samples.fitting import fit, rows_a_sample
from fairlap.samples.functions import file_of_function
from fairlap.samples.labels import (
    LabelKind,
    MappedLabels,
    check_same_meaning,
    class_count,
    labels_as_given,
    map_labels,
    read_class_list,
)
from fairlap.samples.notes import ALTERED, ASSUMED, LEFT_OUT, SampleNotes
from fairlap.samples.objects import title_of
from fairlap.samples.pictures import prepare_mask
from fairlap.samples.preprocessing import with_input_names
from fairlap.samples.recipes import Recipe, find_recipe
from fairlap.samples.sources import class_list_of, open_collection
from fairlap.samples.stored import SampleSet
from fairlap.samples.texts import fixed_length
from fairlap.spec.options import Spec

_BATCH_BYTES = 16 << 20
_BATCH_SAMPLES = 8192
_Prepared = tuple[int, list[Array], Array | None]  # A row, its inputs and its label.


class SampleStream:
    """The samples as one method takes them. They can be gone through more than once."""

    def __init__(
        self,
        data: object,
        recipe: Recipe,
        model: object,
        method: Method,
        scratch: Path,
        *,
        label: str | None = None,
        limit: int | None = None,
        scored: bool = True,
        any_labels: bool = False,
        tokens: int | None = None,
        rows: Sequence[int] = (),
    ) -> None:
        """Unless the samples are to be `scored`, labels are neither read nor missed.

        With `any_labels`, those that fit no class are passed on as they are. Texts are padded to `tokens`.
        Where `rows` are given, no others are chosen.
        """
        self._path = Path(data) if isinstance(data, str | Path) else None
        self._source = str(self._path or "data")
        self._title = printable(self._path.absolute().name) if self._path else title_of(data)
        self._recipe, self._scored = recipe, scored
        self._slots = tensor_inputs(with_input_names(method, recipe.steps.inputs))
        slots = list(self._slots.values())
        if not slots:
            raise InputError(f"{model} takes no tensors, so it has no use for samples. Leave out --data.")
        self.collection = found = open_collection(data, Wanted(slots, label, limit, bool(recipe.function)), scratch)
        self._encode = choose_encoding(found, recipe, slots, model, tokens)
        self._labels = self._map_labels(method, any_labels) if scored and found.labels is not None else None
        self._reading = SampleNotes()
        usable = np.isin(np.arange(found.count), rows) if rows else np.ones(found.count, bool)
        if found.incomplete is not None:
            self._leave_out(usable, found.incomplete, "Rows with an empty cell were left out")
        if self._labels:
            self._leave_out(usable, ~self._labels.present, "Samples without a label were left out")
        self._rows = np.flatnonzero(usable)
        if not len(self._rows):
            raise self._nothing_left()
        if scored:
            self._rows = self._rows[spread(self.count, limit)]
        elif limit:  # The sample that is timed stays the same.
            self.keep(limit)

    @property
    def count(self) -> int:
        """How many samples were chosen. Those that turn out to be unreadable are among them."""
        return len(self._rows)

    @property
    def rows(self) -> Array:
        """The chosen samples' places in the source."""
        return self._rows

    @property
    def label_kind(self) -> LabelKind | None:
        return self._labels.kind if self._labels else None

    @property
    def class_names(self) -> list[str] | None:
        return self._labels.class_names if self._labels else self._recipe.steps.class_names

    @cached_property
    def files(self) -> list[File]:
        """One entry for all the chosen samples, since a folder may hold millions."""
        found, size, digest = self.collection, 0, hashlib.sha256(self.collection.digest.encode())
        if found.main_file:
            main = describe_file("input", found.main_file)
            if not found.files:
                return [main]
            digest.update(main.sha256.encode())
        for row in self._rows.tolist() if found.files else []:
            digest.update(found.name(row).encode())
            for path in found.files(row) if found.files else []:
                with suppress(OSError), path.open("rb") as stream:  # Reading it as a sample will tell of the fault.
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
                    size += stream.tell()
        return [File(role="input", path=without_home(self._source), size=size, sha256=digest.hexdigest())]

    def name(self, row: int) -> str:
        """Returns what a record calls the sample."""
        return self.collection.name(int(row))

    def check_numbering(self, first: "SampleStream") -> None:
        """Refuses labels that would stand for other classes here than in the first model's stream."""
        if self._labels and first._labels:
            check_same_meaning(first._labels, self._labels, self._source)

    def keep(self, most: int) -> None:
        """Narrows the chosen samples to the first, and others from all over."""
        self._rows = np.concatenate([self._rows[:1], self._rows[1:][spread(self.count - 1, most - 1)]])

    def describe(self) -> SampleSet:
        """Returns what a record says of the samples, with the notes of the latest pass through them."""
        digest = hashlib.sha256(self.files[0].sha256.encode() + self._rows.astype("<i8").tobytes())
        used = self._recipe.function or self.collection.kind != "tensors"
        return SampleSet(
            source=self._title,
            sha256=digest.hexdigest(),
            available=self.collection.count,
            preprocessing=self._recipe.origin if used else None,
            notes=self.collection.notes.all() + self._reading.all(),
        )

    def __iter__(self) -> Iterator[Batch]:
        self._reading, some = SampleNotes(), False
        found = self.collection
        stacked = found.stacks and not self._recipe.function and (found.target_stack or not found.targets)
        for batch in self._stacked() if stacked else self._one_by_one():
            some = True
            yield batch
        if not some:
            raise self._nothing_left()

    def _nothing_left(self) -> InputError:
        causes = " ".join(map(str, self.collection.notes.all() + self._reading.all()))
        return InputError(f"{self._source} holds no sample that can be used. {causes} Mend them, or give others.")

    def _map_labels(self, method: Method, any_labels: bool) -> MappedLabels:
        given = read_class_list(class_list_of(self._path)) if self._path else None
        own = self._recipe.steps.class_names
        if own and self._recipe.lender and not self._recipe.steps.has_steps:
            self.collection.notes.say(ASSUMED, f"Its classes were taken to be those of {self._recipe.lender.name}")
        counts = [class_count(slot) for slot in method.outputs if slot.kind == "tensor"]
        named = len(own or given or [])
        try:
            scores = named if named in counts else next(iter(counts), None)
            return map_labels(self.collection, scores, own, given, self._source)
        except InputError:
            if not any_labels:
                raise
            return labels_as_given(self.collection)

    def _leave_out(self, usable: Array, unfit: Array, text: str) -> None:
        rows = np.flatnonzero(usable & unfit)
        self.collection.notes.add(LEFT_OUT, text, (self.name(int(row)) for row in rows), len(rows))
        usable[rows] = False

    def _fit(self, arrays: Sequence[Array], source: str) -> list[Array]:
        pairs = zip(arrays, self._slots.items(), strict=True)
        return [fit(values, slot, index, source, self.collection.untyped) for values, (index, slot) in pairs]

    def _stacked(self) -> Iterator[Batch]:
        found = self.collection
        stacks = list((found.stacks or {}).values())
        targets = found.target_stack if self._labels else None
        size = sum(math.prod(each.shape[1:]) * each.dtype.itemsize for each in filter(None, [*stacks, targets]))
        step = min(max(_BATCH_BYTES // max(size, 1), 1), _BATCH_SAMPLES)
        for start in range(0, self.count, step):
            rows = self._rows[start : start + step]
            labels = targets.take(rows) if targets else self._labels.values[rows] if self._labels else None
            yield Batch(rows, self._fit([stack.take(rows) for stack in stacks], self._source), labels)

    def _one_by_one(self) -> Iterator[Batch]:
        """Samples of one shape are gathered, since each change of shape costs the runner a round trip."""
        groups: dict[object, list[_Prepared]] = {}
        size = count = 0
        for row in map(int, self._rows):
            try:
                _, inputs, label = prepared = self._prepare(row)
            except UnusableSample as fault:
                self._reading.add(LEFT_OUT, f"{fault} were left out", [self.name(row)])
                continue
            arrays = inputs if label is None else [*inputs, label]
            groups.setdefault(tuple(each.shape[1:] for each in arrays), []).append(prepared)
            size, count = size + sum(each.nbytes for each in arrays), count + 1
            if size >= _BATCH_BYTES or count >= _BATCH_SAMPLES:
                yield from map(_joined, groups.values())
                groups, size, count = {}, 0, 0
        yield from map(_joined, groups.values())

    def _prepare(self, row: int) -> _Prepared:
        found, name = self.collection, self.name(row)
        item, label = found.item(row), None
        if self._labels and found.targets:
            steps = None if self._recipe.function or found.kind != "pictures" else self._recipe.steps.picture
            label = found.targets(row)
            label = (prepare_mask(label, steps) if steps and label.ndim == 2 else label)[None]
        elif self._labels:
            label = self._labels.values[row : row + 1]
        arrays = self._encode(item, name, lambda text: self._reading.add(ALTERED, text, [name]))
        if found.kind == "tensors" and found.files and not self._scored and not self._recipe.function:
            arrays = list(map(_as_stack, arrays, self._slots.values()))
            if len(set(map(len, arrays))) > 1:
                raise InputError(f"{name} has more samples for one input than for another. Give as many for each.")
        else:
            arrays = [values[None] for values in arrays]
        return row, self._fit(arrays, f"{self._source}, in {name},"), label


def _as_stack(values: Array, slot: Slot) -> Array:
    """Where no label says otherwise, a file in a folder may hold several samples."""
    rows = rows_a_sample(values.shape, slot)
    return values.reshape(-1, rows, *values.shape[1:]) if rows else values


def _joined(group: list[_Prepared]) -> Batch:
    rows = np.repeat([row for row, _, _ in group], [len(inputs[0]) for _, inputs, _ in group])
    labels = [label for _, _, label in group if label is not None]
    inputs = [np.concatenate(parts) for parts in zip(*(inputs for _, inputs, _ in group), strict=True)]
    return Batch(rows, inputs, np.concatenate(labels) if labels else None)


def open_samples(
    spec: Spec, model: Path, method: Method, scratch: Path, *, scored: bool = True, any_labels: bool = False
) -> SampleStream:
    """Returns the Spec's data for one of its models. Samples that aren't `scored` are to be timed."""
    others = [other for other in spec.models if other != model]
    recipe = find_recipe(spec.preprocess, model, others)
    rivals = _inputs_of(others, spec) if spec.compared else []
    # Models that are timed against each other should do the same work, and give outputs of one shape.
    tokens = None if scored else max(filter(None, map(fixed_length, rivals)), default=None)
    stream = SampleStream(
        spec.data, recipe, model, method, scratch, label=spec.label, limit=spec.limit, scored=scored, tokens=tokens,
        any_labels=any_labels or callable(spec.metric) or bool(file_of_function(spec.metric)), rows=spec.rows,
    )  # fmt: skip
    if not recipe.function and stream.collection.kind == "tensors":
        if spec.preprocess is not None and recipe.steps.has_steps:
            raise InputError(
                f"The samples are tensors, so --preprocess {recipe.origin} would do nothing. Leave it out."
            )
        _check_scales(stream, list(tensor_inputs(method).values()), rivals, model)
    return stream


def _inputs_of(models: Sequence[Path], spec: Spec) -> list[list[Slot]]:
    found = []
    for model in models:
        with suppress(InputError):  # Its own case will fail, and say why.
            found.append(tensor_inputs(choose_method(model, runtime_for(model).describe(model), spec.method)))
    return [list(slots.values()) for slots in found if slots]


def _check_scales(stream: SampleStream, slots: list[Slot], rivals: list[list[Slot]], model: Path) -> None:
    """Integers that were quantized for one model stand for other values in a model with another scale."""
    scales = {frozenset((s.scale, s.zero_point) for s in each if s.scale) for each in (slots, *rivals)} - {frozenset()}
    if len(scales) > 1:
        with suppress(UnusableSample):
            stored = {values.dtype.name for values in stream.collection.item(0).values()}
            if stored & {slot.dtype for slot in slots if slot.scale}:
                raise InputError(
                    f"The samples are already quantized, and {model} quantizes its input otherwise than another of "
                    "the models. Save them as floats, which each model then quantizes in its own way."
                )
