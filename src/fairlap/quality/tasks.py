"""What a model's output means, given its labels: a class, numbers or a mask.

A task turns each batch into a few short columns, and scores them once all the batches are in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from fairlap.errors import InputError
from fairlap.formats.tensors import Array
from fairlap.quality import scores
from fairlap.quality.scores import Score
from fairlap.quality.stored import ClassScore
from fairlap.samples.collection import CLASSES_FILE
from fairlap.samples.labels import LabelKind

SampleColumns = dict[str, Array]
# The scores of a regression, each with the least and the most that it can be.
RANGES = {"mean_absolute_error": (0, np.inf), "root_mean_squared_error": (0, np.inf), "pearson_correlation": (-1, 1)}
_OF_RANKS = ("roc_auc",)  # The scores that need every class's output, and so are given only when asked for.
_IGNORED_PIXEL = 255
_GROUPS = 1000  # Masks are counted in this many groups of samples, so that the counts don't grow with their number.
_SCATTER = (5**0.5 - 1) / 2  # Its multiples spread rows evenly over the groups, whatever the step between them.
_ROUNDING = 0.01  # A probability that was approximated or quantized can lie this far outside 0 to 1.
_FEWEST_TO_DOUBT, _LEAST_KAPPA = 30, 0.05
_OWN_FUNCTION = "To score it another way, give --metric file.py:function."


class Answered(NamedTuple):
    """A batch that has been run. Each array has an entry for each sample."""

    rows: Array
    labels: Array
    outputs: Sequence[Array]


@dataclass
class Scored:
    scores: dict[str, Score | None]  # The first is the main one, unless another is asked for.
    errors: Array | None = None  # Whether, or how far, each sample is wrong.
    labels: Array | None = None  # This and the next are for --save-predictions, and no record holds them.
    predictions: SampleColumns = field(default_factory=dict)
    classes: list[ClassScore] = field(default_factory=list)
    unanswered: Array | None = None  # Whether each sample's output held NaN.
    by_chance: str | None = None  # Says so if the answers are hardly better than guesses.


class Scorer(Protocol):
    def reduce(self, batch: Answered) -> SampleColumns:
        """Returns what has to be kept of each sample."""

    def score(self, columns: SampleColumns) -> Scored:
        """Returns the scores, from all that was kept, in the order of the source."""


@dataclass
class Classification:
    output: int
    names: Sequence[str]
    ranks_all: bool = False  # Whether to keep every class's output, for their ROC AUC.
    swapped: bool = False  # Its two classes are those of the first model in reverse, and F1 is of the same one.
    width: int = 0

    def reduce(self, batch: Answered) -> SampleColumns:
        outputs = batch.outputs[self.output].reshape(len(batch.rows), -1)
        self.width = outputs.shape[1]
        gives_class = self.width == 1 and outputs.dtype.kind in "biu"
        labels = _class_indices(batch.labels, None if gives_class else max(2, self.width))
        if gives_class:
            return {"label": labels, "answer": outputs[:, 0].astype(np.int32)}
        outputs = outputs.astype(np.result_type(np.float32, outputs.dtype), copy=False)
        if self.width == 1:
            return {"label": labels, "evidence": outputs.copy()}
        broken = np.isnan(outputs).any(axis=1)
        columns = {"label": labels, "answer": np.where(broken, -1, outputs.argmax(axis=1)).astype(np.int32)}
        if self.width == 2:
            columns["evidence"] = outputs[:, 1:].astype(np.float64) - outputs[:, :1]
        elif self.ranks_all:
            columns["evidence"] = outputs.copy()
        if self.width > 5:
            own = np.take_along_axis(outputs, labels[:, None], axis=1)
            ahead = (outputs > own) | ((outputs == own) & (np.arange(self.width) < labels[:, None]))
            columns["top5"] = (ahead.sum(axis=1) < 5) & ~broken
        return columns

    def score(self, columns: SampleColumns) -> Scored:
        labels, evidence = columns["label"], columns.get("evidence")
        answers = columns["answer"] if "answer" in columns else _by_threshold(columns["evidence"][:, 0])
        if evidence is not None and self.width > 2:
            evidence = _as_probabilities(evidence)
        # Only the classes that occur are numbered, since a model that gives the class itself can give any number.
        occurring = np.union1d(np.arange(min(3, max(2, self.width))), np.union1d(labels, answers[answers >= 0]))
        labelled = occurring.searchsorted(labels)
        answered = np.where(answers < 0, len(occurring), occurring.searchsorted(answers))
        right = labels == answers
        found = {
            "accuracy": scores.mean_of(right),
            "top5_accuracy": scores.mean_of(columns["top5"]) if "top5" in columns else None,
            "f1": scores.f1(labelled, answered, len(occurring), 0 if self.swapped else 1),
            "roc_auc": None if evidence is None else scores.roc_auc(labels, evidence),
        }
        counts, hits = np.bincount(labelled), np.bincount(labelled, right)
        classes = [
            ClassScore(name=class_name(self.names, index), samples=int(count), value=float(hit / count))
            for index, count, hit in zip(occurring, counts, hits, strict=False)
            if count
        ]
        predictions = {"prediction": answers, "right": right}
        return Scored(found, ~right, labels, predictions, classes, answers < 0, _by_chance(labels, answers))


@dataclass
class Regression:
    output: int
    asked_for: bool = False

    def reduce(self, batch: Answered) -> SampleColumns:
        labels, outputs = (
            each.reshape(len(batch.rows), -1).astype(np.float64) for each in (batch.labels, batch.outputs[self.output])
        )
        if not np.isfinite(labels).all():
            raise InputError("some labels are NaN or infinite. Leave those samples out.")
        misses = outputs - labels
        columns = {"error": np.abs(misses).mean(axis=1), "square": (misses**2).mean(axis=1)}
        return columns | ({"label": labels[:, 0], "output": outputs[:, 0]} if labels.shape[1] == 1 else {})

    def score(self, columns: SampleColumns) -> Scored:
        errors, labels = columns["error"], columns.get("label")
        if labels is not None and not self.asked_for and (pair := np.unique(labels).tolist()) in ([-1, 1], [1, 2]):
            raise InputError(
                f"every label is {pair[0]:g} or {pair[1]:g}. If those are two classes, list them in the model's order, "
                f"one a line, in a {CLASSES_FILE} beside the samples. If they are values to predict, give --metric mae."
            )
        if not np.isfinite(columns["square"]).all():
            return Scored({}, unanswered=~np.isfinite(columns["square"]))
        found = {
            "mean_absolute_error": scores.mean_of(errors),
            "root_mean_squared_error": scores.root_mean(columns["square"]),
            "pearson_correlation": None if labels is None else scores.correlation(labels, columns["output"]),
        }
        predictions = {} if labels is None else {"prediction": columns["output"]}
        return Scored(found, errors, labels, predictions | {"error": errors})


@dataclass
class Segmentation:
    output: int
    names: Sequence[str]
    # For each group and class: the pixels that both mask and answer give it, those that either does, and the masks.
    counts: Array = field(default_factory=lambda: np.zeros((3, _GROUPS, 0), np.int64))

    def reduce(self, batch: Answered) -> SampleColumns:
        errors, broken = [], []
        for row, label, output in zip(batch.rows, batch.labels, batch.outputs[self.output], strict=True):
            answer, classes = _answer_for_mask(np.squeeze(output), np.squeeze(label).shape)
            mask = label.ravel()
            counted = (mask != _IGNORED_PIXEL) | ((classes or 0) > _IGNORED_PIXEL)
            mask, answer = _class_indices(mask[counted], classes), answer.ravel()[counted]
            size = max(self.counts.shape[2], int(mask.max(initial=0)) + 1, int(answer.max(initial=0)) + 1)
            if size > self.counts.shape[2]:
                self.counts = np.pad(self.counts, ((0, 0), (0, 0), (0, size - self.counts.shape[2])))
            shared, labelled, answered = (
                np.bincount(each, minlength=size) for each in (mask[mask == answer], mask, answer[answer >= 0])
            )
            self.counts[:, int(row * _SCATTER % 1 * _GROUPS)] += shared, labelled + answered - shared, labelled > 0
            errors.append(1 - shared.sum() / len(mask) if len(mask) else 0)
            broken.append((answer < 0).any())
        return {"error": np.array(errors, np.float32), "broken": np.array(broken)}

    def score(self, columns: SampleColumns) -> Scored:
        shared, either, _ = self.counts[:, self.counts[2].any(axis=1)]
        if len(shared) < 2 or not self.counts[2, :, 1:].any():
            raise InputError(
                f"nearly every pixel is labelled 0, or {_IGNORED_PIXEL}, which is left out. Number the classes from 0."
            )
        classes = [
            ClassScore(name=class_name(self.names, index), samples=int(masks), value=float(both / any_))
            for index, (both, any_, masks) in enumerate(self.counts.sum(axis=1).T)
            if masks
        ]
        errors = columns["error"]
        found: dict[str, Score | None] = {"mean_iou": scores.mean_iou(shared, either)}
        return Scored(found, errors, None, {"wrong pixels": errors}, classes, columns["broken"])


def choose_task(kind: LabelKind, batch: Answered, names: Sequence[str], wanted: str | None) -> tuple[Scorer, list[int]]:
    """Returns the task that the first batch shows, and the places of all the outputs that fit. It takes the first."""
    label = np.squeeze(batch.labels[0])
    samples = [np.squeeze(output[0]) for output in batch.outputs]
    if kind == "classes":
        # A vector of the classes' outputs says more than a lone value beside it, such as a loss.
        fitting = [place for rank in (1, 0) for place, output in enumerate(samples) if output.ndim == rank]
    else:
        fitting = [place for place, output in enumerate(samples) if output.shape == label.shape]
    is_mask = label.ndim >= 2 and label.dtype.kind in "biu"
    if is_mask:
        fitting = [place for place, output in enumerate(samples) if _class_axis(output.shape, label.shape) is not None]
        fitting = fitting or [place for place, output in enumerate(samples) if output.shape == label.shape]
    if not fitting:
        shapes = " and ".join(str(list(output.shape[1:])) for output in batch.outputs) or "nothing"
        raise InputError(f"it puts out {shapes}, which doesn't fit labels of {list(label.shape)}. {_OWN_FUNCTION}")
    place = fitting[0]
    if is_mask:
        return Segmentation(place, names), fitting
    lone = samples[place].ndim == 0
    as_numbers = wanted in RANGES
    if (kind == "classes" or (lone and samples[place].dtype.kind in "biu")) and not (lone and as_numbers):
        return Classification(place, names, ranks_all=wanted in _OF_RANKS), fitting
    if not lone and not as_numbers and np.isin(batch.labels, (0, 1)).all():
        raise InputError(
            f"each label is {label.size:,} zeros and ones. For one class a sample, give its index. {_OWN_FUNCTION}"
        )
    return Regression(place, as_numbers), fitting


def class_name(names: Sequence[str], index: int) -> str:
    """Returns the name of a class, or its index where it has none."""
    return names[index] if 0 <= index < len(names) else str(index)


def _class_indices(labels: Array, classes: int | None) -> Array:
    wrong = (labels < 0) | (labels >= (classes or 2**16)) | (labels % 1 != 0)
    if wrong.any():
        known = f"the model's classes are 0 to {classes - 1}" if classes else "the model puts out a class's index"
        raise InputError(f"there is a label {labels[wrong].flat[0]:g}, and {known}. Check the labels.")
    return labels.astype(np.int32).reshape(-1)


def _by_chance(labels: Array, answers: Array) -> str | None:
    """Returns a sentence if Cohen's kappa is near 0 or under it, as it is where labels or preprocessing don't fit."""
    classes, counts = np.unique(labels, return_counts=True)
    if len(labels) < _FEWEST_TO_DOUBT or len(classes) < 2:
        return None
    answered = np.bincount(classes.searchsorted(answers[np.isin(answers, classes)]), minlength=len(classes))
    right, chance = float((answers == labels).mean()), float(counts @ answered) / len(labels) ** 2
    if right - chance > _LEAST_KAPPA * (1 - chance):
        return None
    sentence = f"{right:.1%} of its answers are right, and {chance:.1%} would be if they were shuffled."
    for step, word in ((1, "above"), (-1, "below")):
        if len(classes) > 2 and (share := (answers == labels + step).mean()) > 0.5:
            sentence += f" {share:.1%} are one {word} the label, so the two may count from different numbers."
    return sentence


def _are_logits(outputs: Array) -> bool:
    return bool(((outputs < -_ROUNDING) | (outputs > 1 + _ROUNDING)).any())


def _by_threshold(outputs: Array) -> Array:
    """Returns the class that each lone output stands for, as a probability or as a logit, and -1 for NaN."""
    threshold = 0 if _are_logits(outputs) else 0.5
    return np.where(np.isnan(outputs), -1, outputs > threshold).astype(np.int32)


def _as_probabilities(outputs: Array) -> Array:
    """Logits of two samples can't be ranked against each other, since each sample has an offset of its own."""
    from scipy.special import log_softmax

    return np.asarray(log_softmax(outputs.astype(np.float64), axis=1)) if _are_logits(outputs) else outputs


def _class_axis(output: tuple[int, ...], mask: tuple[int, ...]) -> int | None:
    return 0 if output[1:] == mask else -1 if output[:-1] == mask else None


def _answer_for_mask(output: Array, shape: tuple[int, ...]) -> tuple[Array, int | None]:
    """Returns the class of each pixel, which is -1 for NaN, and the number of classes where the output shows it."""
    if (axis := _class_axis(output.shape, shape)) is not None:
        return np.where(np.isnan(output).any(axis=axis), -1, output.argmax(axis=axis)), output.shape[axis]
    if output.shape != shape:
        raise InputError(f"it puts out {list(output.shape)} for a mask of {list(shape)}. {_OWN_FUNCTION}")
    return (output.astype(np.int64), None) if output.dtype.kind in "biu" else (_by_threshold(output), 2)
