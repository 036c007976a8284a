"""Scores each case once the timed rounds are over, so that the work doesn't heat the device before them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from msgspec.structs import replace

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of
from fairlap.errors import InputError, MeasureError
from fairlap.formats.tensors import Array
from fairlap.measure.launches import Subject, failures_kept
from fairlap.measure.session import Session
from fairlap.measure.watch import files_of_side
from fairlap.quality.agreement import AGREEMENTS, Agreement
from fairlap.quality.custom import OwnFunction
from fairlap.quality.definitions import ENTRIES
from fairlap.quality.intervals import score_bounds
from fairlap.quality.predictions import PREDICTIONS, Predicted, write_predictions
from fairlap.quality.running import run_samples
from fairlap.quality.stored import Quality
from fairlap.quality.tasks import RANGES, Answered, Classification, SampleColumns, Scored, Scorer, choose_task
from fairlap.record.files import without_home
from fairlap.record.observations import Case, Note, Summary
from fairlap.runtimes import choose_method, runtime_for
from fairlap.runtimes.target import Target
from fairlap.samples.functions import load_function
from fairlap.samples.labels import MisfitLabels, are_reordered
from fairlap.samples.reader import SampleStream, open_samples
from fairlap.samples.stored import SampleNote
from fairlap.spec.options import Spec

# The user's own scores have no other words, and can't be asked for by name.
_BUILT_IN = {
    word: entry.name
    for entry in ENTRIES
    if entry.score and not entry.name.startswith("custom_")
    for word in (entry.name, *entry.shown_as)
}
_NAMED_SAMPLES = 5


@contextmanager
def measure_quality(session: Session) -> Iterator[None]:
    """Checks the samples and the options before the rounds, and afterwards scores each case that ran."""
    spec = session.spec
    metric = read_metric(spec.metric)
    if isinstance(metric, str) and metric in AGREEMENTS:
        metric = Agreement(session.scratch / "first-outputs", metric)
    if spec.save_predictions:
        read = [path for target in session.targets for path in files_of_side(target)]
        PREDICTIONS.check(spec.save_predictions, [*read, spec.save])
    streams: list[SampleStream] = []
    with _noted_unless_asked(spec, session.subjects[0].case):
        opened = [_open(session, target, isinstance(metric, Agreement)) for target in session.targets]
        for stream in opened[1:]:
            stream.check_numbering(opened[0])
        streams = opened
    labelled = bool(streams) and (isinstance(metric, Agreement) or all(stream.label_kind for stream in streams))
    if not labelled and _asks_for_scores(spec):
        raise InputError(
            "A score needs labels, and --data has none that fairlap can find. Name them with --label. Without labels, "
            "`--metric agreement` says how far each model agrees with the first."
        )
    yield

    scoring = _Scoring(session, metric, streams[0].class_names if streams else None)
    each = len(session.subjects) // len(session.targets)
    for place, subject in enumerate(session.subjects):
        if labelled and not subject.case.failure:
            with failures_kept(subject.case), _noted_unless_asked(spec, subject.case):
                scoring.score(subject, streams[place // each])
    if (path := spec.save_predictions) and scoring.predicted:
        session.files[path] = partial(write_predictions, path, scoring.predicted, streams[0].name)


def read_metric(given: object) -> str | OwnFunction | Agreement | None:
    """Returns the name of a built-in score, or the scorer that `--metric` stands for."""
    if given is None or isinstance(given, Agreement):
        return given
    if isinstance(given, str) and ".py" not in given:
        word = given.lower().replace("-", "_")
        if word not in _BUILT_IN:
            known = ", ".join(dict.fromkeys(_BUILT_IN.values()))
            raise InputError(f"--metric {given} is not a built-in score. Give file.py:function, or one of {known}.")
        return _BUILT_IN[word]
    function = load_function(given, "--metric") if isinstance(given, str) else given
    if not callable(function):
        raise InputError(f"metric is {given!r:.60}. Give the name of a score, or a function.")
    return OwnFunction(function, getattr(function, "lower_is_better", None))


def _open(session: Session, target: Target, any_labels: bool) -> SampleStream:
    method = choose_method(target.model, runtime_for(target.model).describe(target.model), target.spec.method)
    return open_samples(session.spec, target.model, method, session.scratch, any_labels=any_labels)


def _asks_for_scores(spec: Spec) -> bool:
    """Otherwise it is a comparison on real inputs, which gives scores where it can."""
    return spec.command == "eval" or bool({"label", "metric", "max_drop", "save_predictions"} & set(spec.given()))


@contextmanager
def _noted_unless_asked(spec: Spec, case: Case) -> Iterator[None]:
    """An encoder can be timed on labelled reviews, although the labels mean nothing to it."""
    try:
        yield
    except InputError as error:
        if _asks_for_scores(spec):
            raise
        cause = error.unquoted if isinstance(error, MisfitLabels) else error
        case.notes.append(Note(code="not-scored", message=without_home(f"There is no score: {cause}")))


@dataclass
class _Scoring:
    session: Session
    metric: str | OwnFunction | Agreement | None
    first_names: list[str] | None  # The classes of the first model.
    predicted: list[Predicted] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # Cases with the same samples share one array of names.

    def score(self, subject: Subject, stream: SampleStream) -> None:
        case = subject.case
        scorers, parts, done = list[Scorer](), list[list[SampleColumns]](), list[Array]()
        count, folder = 0, Path(mkdtemp(dir=self.session.scratch))
        with closing(run_samples(subject, self.session.device, stream, folder)) as batches:
            for batch in batches:
                scorers = scorers or self._scorers(case, stream, batch)
                parts.append([scorer.reduce(batch) for scorer in scorers])
                done.append(batch.rows)
                count += len(batch.rows)
                self.session.progress(f"Scoring {case.label}: {count:,} of {stream.count:,}", count / stream.count)
        if count < 2:
            raise InputError(f"there is no score with an interval for {count_of(count, 'sample')}. Give more.")
        rows = np.concatenate(done)
        order = rows.argsort()
        found = [
            scorer.score(_joined(own, order)) for scorer, own in zip(scorers, zip(*parts, strict=True), strict=True)
        ]
        self._keep(case, stream, rows[order], _merged(found))

    def _scorers(self, case: Case, stream: SampleStream, batch: Answered) -> list[Scorer]:
        """Beside the user's function, a classifier still gets its accuracy and its flips."""
        if isinstance(self.metric, Agreement):
            return [self.metric.scorer(may_be_first=not case.baseline)]
        assert stream.label_kind
        own: list[Scorer] = [self.metric] if isinstance(self.metric, OwnFunction) else []
        plain = len(batch.outputs) == 1 and np.squeeze(batch.outputs[0][0]).ndim == 1
        if own and not (stream.label_kind == "classes" and plain):
            return own
        wanted = self.metric if isinstance(self.metric, str) else None
        task, fitting = choose_task(stream.label_kind, batch, stream.class_names or (), wanted)
        if isinstance(task, Classification):
            task.swapped = are_reordered(self.first_names, stream.class_names) and len(task.names) == 2
        if len(fitting) > 1:
            message = f"{len(fitting)} of its outputs fit the labels, and output {fitting[0]} is scored."
            case.notes.append(Note(code="score-assumed", message=message))
        return [*own, task]

    def _keep(self, case: Case, stream: SampleStream, rows: Array, scored: Scored) -> None:
        record, samples = self.session.record, stream.describe()
        scores = {name: score for name, score in scored.scores.items() if score}
        if scored.unanswered is not None and len(broken := rows[scored.unanswered]):
            first = [stream.name(int(row)) for row in broken[:_NAMED_SAMPLES]]
            note = SampleNote(code="unanswered-samples", text="Some outputs hold NaN", count=len(broken), first=first)
            if not scores:
                raise MeasureError(f"it has no score. {note} {CATALOG[note.code].advice}")
            case.notes.append(Note(code=note.code, message=f"{note} They count as wrong."))
        if scored.by_chance:
            case.notes.append(Note(code="score-by-chance", message=scored.by_chance))
        main = self.metric if isinstance(self.metric, str) else next(iter(scores))
        if main not in scores:
            raise InputError(f"it has no {main} with these labels. For --metric, choose from {', '.join(scores)}.")
        function = self.metric if isinstance(self.metric, OwnFunction) else None
        if function and function.in_doubt:
            message = (
                f"{function.name} is about the same on shuffled labels, and {CATALOG[main].better} is taken as better."
            )
            case.notes.append(Note(code="score-assumed", message=message))
        for name, score in scores.items():
            low, high = _within_range(name, score_bounds(score.value, score.values, len(rows)))
            case.summaries[name] = Summary(value=score.value, low=low, high=high, count=len(rows))
        labelled = f"{samples.sha256}{stream.collection.label_name}".encode(errors="replace")
        sha256 = hashlib.sha256(labelled + rows.astype("<i8").tobytes()).hexdigest()
        if sha256 not in self.names:
            self.names[sha256] = record.add_array("names", _names(stream, rows))
        case.quality = Quality(
            score=main,
            source=samples.source,
            sha256=sha256,
            samples=len(rows),
            names=self.names[sha256],
            values={name: record.add_array(name, _compact(score.values)) for name, score in scores.items()},
            errors=None if scored.errors is None else record.add_array("errors", _compact(scored.errors)),
            function=function.name if function else None,
            classes=scored.classes,
        )
        case.inputs = case.inputs and replace(case.inputs, data=samples)
        if self.session.spec.save_predictions and sha256 == next(iter(self.names)):
            self.predicted.append(Predicted(case.label, rows, scored, stream.class_names or ()))


def _joined(parts: Sequence[SampleColumns], order: Array) -> SampleColumns:
    if any(len({part[name].shape[1:] for part in parts}) > 1 for name in parts[0]):
        raise InputError("its outputs differ in shape from sample to sample. Give all the samples one shape.")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _merged(found: list[Scored]) -> Scored:
    """The last has the most to say of each sample."""
    last = found[-1]
    last.scores = {name: score for each in found for name, score in each.scores.items()}
    last.predictions = {name: column for each in found[::-1] for name, column in each.predictions.items()}
    return last


def _within_range(name: str, bounds: tuple[float, float]) -> tuple[float, float]:
    least, most = (0, 1) if CATALOG[name].unit == "share" else RANGES.get(name, (-np.inf, np.inf))
    return max(least, bounds[0]), min(most, bounds[1])


def _compact(values: Array) -> Array:
    return values if values.dtype == bool else values.astype(np.float32)


def _names(stream: SampleStream, rows: Array) -> Array:
    names = bytearray()
    for row in map(int, rows):
        names += stream.name(row).replace("\0", " ").encode(errors="replace") + b"\0"
    return np.frombuffer(names, np.uint8)
