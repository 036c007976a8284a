"""Scores that need no labels: how far a model agrees with the first, whose outputs wait on disk."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from fairlap.errors import InputError, MeasureError
from fairlap.formats.tensors import Array
from fairlap.quality.scores import Score, mean_of
from fairlap.quality.tasks import Answered, SampleColumns, Scored, Scorer
from fairlap.record.files import write_atomically

BY_TOP, BY_VARIANCE = AGREEMENTS = ("agreement", "variance_kept")
_MOST_VALUES = 1 << 16  # Of one output of one sample. A language model's logits would fill a disk.


class _First(msgspec.Struct):
    """It says what the file of the first model's outputs holds."""

    rows: list[int] = []
    shapes: list[tuple[int, ...]] = []
    tops: list[int] = []  # The place of each sample's highest output, if there is one output and it is a row.
    variances: list[float] = []  # Of each output.


@dataclass(frozen=True)
class Agreement:
    """The first model that it scores fills the folder, and each later one is held against that."""

    folder: Path
    main: str = BY_TOP

    def scorer(self, may_be_first: bool) -> Scorer:
        """Returns the scorer of one case."""
        if (index := self.folder / "index.json").exists():
            return _Comparing(self, msgspec.json.decode(index.read_bytes(), type=_First))
        if not may_be_first:
            raise MeasureError("the first model gave no outputs, so there is nothing for it to agree with.")
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "values").write_bytes(b"")
        return _Keeping(self)

    def scored(self, columns: SampleColumns) -> Scored:
        """Returns the scores from each sample's share of the variance that was lost, and whether its top stayed."""
        found: dict[str, Score | None] = {BY_VARIANCE: mean_of(1 - columns["lost"])}
        if "same" not in columns:
            return Scored(found, columns["lost"], predictions={"variance lost": columns["lost"]})
        by_top = {BY_TOP: mean_of(columns["same"])}
        errors = ~columns["same"] if self.main == BY_TOP else columns["lost"]
        scores = by_top | found if self.main == BY_TOP else found | by_top
        return Scored(scores, errors, predictions={"agrees": columns["same"], "variance lost": columns["lost"]})


@dataclass
class _Keeping:
    agreement: Agreement
    first: _First = field(default_factory=_First)
    # For each output: the first sample's values, and the sums of the others' distances from them and of their squares.
    moments: list[Array] = field(default_factory=list)

    def reduce(self, batch: Answered) -> SampleColumns:
        self.first.shapes = self.first.shapes or _shapes(batch)
        outputs, count = _drawn(batch, self.first.shapes), len(batch.rows)
        with (self.agreement.folder / "values").open("ab") as stream:
            np.concatenate(outputs, axis=1).tofile(stream)
        finite = [np.where(np.isfinite(each), each, 0).astype(np.float64) for each in outputs]
        self.moments = self.moments or [np.stack([each[0], each[0] * 0, each[0] * 0]) for each in finite]
        for moments, values in zip(self.moments, finite, strict=True):
            distances = values - moments[0]
            moments[1:] += distances.sum(axis=0), (distances**2).sum(axis=0)
        self.first.rows += batch.rows.tolist()
        if (tops := _tops(batch)) is None:
            return {"lost": np.zeros(count)}
        self.first.tops += tops.tolist()
        return {"lost": np.zeros(count), "same": np.ones(count, bool)}

    def score(self, columns: SampleColumns) -> Scored:
        count = len(self.first.rows)
        variances = [float((squares / count - (sums / count) ** 2).mean()) for _, sums, squares in self.moments]
        if max(variances) <= 0:
            raise InputError("it gives the same outputs for every sample, so agreeing with it proves nothing.")
        # An output that never varies, such as a detector's anchors, is held against its own size.
        sizes = [float((moments[0] ** 2).mean()) or 1 for moments in self.moments]
        self.first.variances = [own if own > 0 else size for own, size in zip(variances, sizes, strict=True)]
        with write_atomically(self.agreement.folder / "index.json") as stream:
            stream.write(msgspec.json.encode(self.first))
        return self.agreement.scored(columns)


class _Comparing:
    def __init__(self, agreement: Agreement, first: _First) -> None:
        self._agreement, self._first = agreement, first
        self._places = {row: place for place, row in enumerate(first.rows)}
        self._tops = np.array(first.tops)

    def reduce(self, batch: Answered) -> SampleColumns:
        if not all(row in self._places for row in batch.rows.tolist()):
            raise InputError("it takes samples that the first model didn't. Give both the same preprocessing.")
        outputs, places = _drawn(batch, self._first.shapes), [self._places[row] for row in batch.rows.tolist()]
        kept = np.memmap(self._agreement.folder / "values", np.float32, "r").reshape(len(self._places), -1)[places]
        firsts = np.split(kept, np.cumsum([each.shape[1] for each in outputs])[:-1], axis=1)
        with np.errstate(invalid="ignore"):  # An infinity that both give is no error.
            lost = [
                np.where(own == first, 0, (own.astype(np.float64) - first) ** 2).mean(axis=1) / variance
                for own, first, variance in zip(outputs, firsts, self._first.variances, strict=True)
            ]
        columns = {"lost": np.nan_to_num(np.max(lost, axis=0), nan=1).clip(0, 1)}
        tops = _tops(batch)
        return columns if tops is None else columns | {"same": (tops == self._tops[places]) & (tops >= 0)}

    def score(self, columns: SampleColumns) -> Scored:
        return self._agreement.scored(columns)


def _shapes(batch: Answered) -> list[tuple[int, ...]]:
    return [np.squeeze(output[0]).shape for output in batch.outputs if output.size]


def _drawn(batch: Answered, shapes: list[tuple[int, ...]]) -> list[Array]:
    """Returns a row of each output for each sample, which holds the same places every time."""
    if _shapes(batch) != shapes or not shapes:
        own, wanted = (
            " and ".join(str(list(shape)) for shape in each) or "nothing" for each in (_shapes(batch), shapes)
        )
        raise InputError(f"it puts out {own}, and the first model began with {wanted}. Agreement needs one shape.")
    rows = [output.reshape(len(output), -1) for output in batch.outputs if output.size]
    return [each[:, _places(each.shape[1])].astype(np.float32) for each in rows]


def _places(size: int) -> Array | slice:
    return slice(None) if size <= _MOST_VALUES else np.random.RandomState(0).randint(size, size=_MOST_VALUES)


def _tops(batch: Answered) -> Array | None:
    """Returns the place of each sample's highest value, or -1 for NaN. Only a lone row of floats has one."""
    if [len(shape) for shape in _shapes(batch)] != [1] or len(batch.outputs) > 1 or batch.outputs[0].dtype.kind != "f":
        return None
    rows = batch.outputs[0].reshape(len(batch.rows), -1)
    return np.where(np.isnan(rows).any(axis=1), -1, rows.argmax(axis=1))
