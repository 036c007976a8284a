"""Measures models: from their files to a record."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fairlap.devices import Device
from fairlap.errors import InputError
from fairlap.formats.tensors import OUTPUTS, write_tensors
from fairlap.inference.outputs import Results, check_baseline, check_expected, observe_outputs
from fairlap.inference.workload import REMOTE_STRETCH, Inference
from fairlap.layers.tables import layers_against
from fairlap.measure.cases import Side, default_timeout, make_cases
from fairlap.measure.inputs.feed import Feed, Source, choose_source, write_feed
from fairlap.measure.inputs.notation import resolve
from fairlap.measure.launches import Subject
from fairlap.measure.rounds import measure
from fairlap.measure.turns import take_turn
from fairlap.measure.watch import Watch, files_of_examples, files_of_spec, files_of_target
from fairlap.profiling.measuring import TRACED_SHARE, trace_subjects
from fairlap.protocol import Refusal
from fairlap.record.destinations import not_written
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.record.observations import File, Note
from fairlap.record.store import Record
from fairlap.runtimes import check_options, choose_method, runner_for, runtime_for
from fairlap.runtimes.graphs import check_inputs
from fairlap.runtimes.target import Target
from fairlap.spec.keywords import Progress


@dataclass(frozen=True)
class Lender:
    """A method that was measured earlier, with the generators of its inputs."""

    method: Method
    inputs: Sequence[str]


@dataclass(frozen=True)
class Job:
    targets: Sequence[Target]
    compared: bool = False  # The first target is the others' baseline, and lends them its inputs.
    inputs: Sequence[str] = ()
    expect: Sequence[str] = ()
    threads: Sequence[int] = ()
    seconds: float | None = None
    sustain: bool = False
    timeout: float | None = None
    seed: int = 0
    save_outputs: Path | None = None
    step: str = ""  # Of a language model, where the inputs are those of "prefill" or "decode".
    traced: bool = False  # A traced pass follows the timed one.
    layers: bool = False  # Each later target's per-module table against the first goes in the record.
    lender: Lender | None = None  # Each target takes its inputs, in the target's own layout, where they fit.

    def files(self, target: Target) -> list[Path]:
        """Returns the files that the target's cases read."""
        given = [path for spec in (*self.inputs, *self.expect) for path in files_of_spec(spec)]
        lenders = [] if self.inputs else [target, *(self.targets[:1] if self.compared else [])]
        return files_of_target(target) + given + [path for each in lenders for path in files_of_examples(each.model)]


@dataclass(frozen=True)
class _Fed:
    method: Method
    source: Source
    feed: Feed
    files: list[File]
    note: Note | None = None


@contextmanager
def measured(job: Job, device: Device, record: Record, progress: Progress) -> Iterator[list[Subject]]:
    """Fills the record. Until the block ends, the device is held and the subjects can be launched again."""
    check_options(job.targets)
    watches = [Watch(job.files(target)) for target in job.targets]
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        feds: list[_Fed] = []
        methods = [_method(target) for target in job.targets]
        for target, method in zip(job.targets, methods, strict=True):
            lender = feds[0] if job.compared and feds else None
            borrowers = methods[1:] if job.compared and not feds else []
            feds.append(_feed(job, target, method, lender, borrowers, Path(scratch)))
        base, *others = (target.model for target in job.targets)
        tables = {model: layers_against(base, model) for model in others if job.layers}
        with take_turn(device, progress, job.timeout):
            sides = [
                Side(target, fed.method, runner_for(replace(target, platform=device.platform), fed.method))
                for target, fed in zip(job.targets, feds, strict=True)
            ]
            for side in sides:
                if job.traced and not side.runner.read_trace:  # Said now, and not after all the timed rounds.
                    raise side.runner.explain(Refusal("NoTracer"), "")
            stretch = REMOTE_STRETCH if device.platform.remote else 1
            subjects: list[Subject] = []
            results: list[tuple[_Fed, Results]] = []
            watched: list[Watch] = []
            table = make_cases(sides, job.threads, job.compared, job.step)
            for side, fed, watch, cases in zip(sides, feds, watches, table, strict=True):
                for case in cases:
                    workload = Inference(fed.feed, Path(scratch, f"output-{len(subjects)}"), stretch)
                    timeout = job.timeout or default_timeout(case)
                    subjects.append(Subject(case, side.runner, watch.guard(workload), timeout))
                    watched.append(watch)
                    results.append((fed, Results(fed.method, workload)))
                    case.inputs = fed.feed.inputs
                    case.layers = tables.get(side.target.model)
                    case.files += fed.files
                    case.notes += [fed.note] if fed.note else []
            tracing = job.seconds * TRACED_SHARE if job.seconds and job.traced else 0
            measure(subjects, device, record, job.seconds and job.seconds - tracing, job.seed, progress, job.sustain)
            if job.traced:
                trace_subjects(subjects, device, record, tracing or None, progress)
            for subject, watch, (_, found) in zip(subjects, watched, results, strict=True):
                if not watch.holds(subject):
                    found.workload.outputs = []  # They are of no known file.
            _observe(subjects, results, record)
            for subject, watch in zip(subjects, watched, strict=True):
                watch.holds(subject)  # The right outputs have only just been read.
            yield subjects
            # Last, so that a full disk doesn't cost the record too.
            if job.save_outputs and results[0][1].workload.outputs:
                try:
                    _save_outputs(results[0][1], job.save_outputs)
                except (OSError, InputError) as error:
                    note = Note(code="file-not-written", message=not_written(job.save_outputs, error))
                    subjects[0].case.notes.append(note)


def _method(target: Target) -> Method:
    method = choose_method(target.model, runtime_for(target.model).describe(target.model), target.spec.method)
    check_inputs(target.model, method)
    return method


def _feed(job: Job, target: Target, method: Method, base: _Fed | None, borrowers: list[Method], scratch: Path) -> _Fed:
    note = None
    if job.lender and not job.expect:
        with suppress(InputError):
            source = choose_source(target.model, job.lender.method, job.lender.inputs, (), job.seed)
            return _Fed(method, source, write_feed(source, method, scratch, lent=True), [])
    if base:
        try:
            feed = write_feed(base.source, method, scratch, lent=True)
            return replace(base, method=method, feed=feed)
        except InputError:
            own, others = (", ".join(map(str, m.inputs)) for m in (method, base.method))
            how = f"takes {own or 'nothing'}, and the baseline takes {others or 'nothing'}"
            if own == others:
                how = "has a smaller embedding than the baseline's inputs need"
            note = Note(code="inputs-differ", message=f"It {how}, so each is timed on its own inputs.")
            job = replace(job, inputs=(), expect=())
    try:
        source = choose_source(target.model, method, job.inputs, job.expect, job.seed, borrowers)
        feed = write_feed(source, method, scratch)
        # Read now, so that a wrong file is refused before the measurement and not after it.
        expected = [resolve(specs, method.outputs, "output") for specs in source.expected[::-1]][-1:]
    except InputError as error:
        raise InputError(f"{target.model}: {error}") from error
    if job.save_outputs and job.save_outputs.suffix.lower() == ".npy" and len(method.outputs) != 1:
        raise InputError(f"{target.model} has {len(method.outputs)} outputs, and a .npy holds one. Use .npz.")
    paths = dict.fromkeys(tensor.path for sample in expected for tensor in sample if tensor and tensor.path)
    return _Fed(method, source, feed, feed.files + [describe_file("expected", path) for path in paths], note)


def _observe(subjects: list[Subject], results: list[tuple[_Fed, Results]], record: Record) -> None:
    finished = {
        subject.case.label: (subject.case, *result)
        for subject, result in zip(subjects, results, strict=True)
        if result[1].workload.outputs
    }
    for case, fed, outputs in finished.values():
        observe_outputs(case, outputs, record)
        if len(fed.method.outputs) == len(fed.source.method.outputs):
            check_expected(case, outputs, fed.source, fed.feed.inputs.transposed)
        if case.baseline in finished and not fed.note:
            check_baseline(case, outputs, finished[case.baseline][2], fed.feed.inputs.transposed)


def _save_outputs(results: Results, path: Path) -> None:
    if not results.places:
        raise InputError(f"The model has no outputs that are numbers, so {path} was not written.")
    OUTPUTS.check(path)
    write_tensors(path, {str(number): next(results.values(place)) for number, place in enumerate(results.places)})
