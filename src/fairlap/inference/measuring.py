"""Makes the cases of a warm loop, and looks at their outputs once they have run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fairlap.errors import InputError
from fairlap.formats.companions import companion
from fairlap.formats.tensors import OUTPUTS, SUFFIXES, Array, write_tensors
from fairlap.inference.outputs import Results, check_baseline, check_expected, observe_outputs
from fairlap.inference.workload import REMOTE_STRETCH, Inference
from fairlap.measure.cases import Contender, default_timeout, make_cases
from fairlap.measure.inputs.data import feed_from_data, samples_to_check
from fairlap.measure.inputs.feed import Feed, Source, choose_source, write_feed
from fairlap.measure.inputs.notation import resolve
from fairlap.measure.launches import Subject
from fairlap.measure.session import Session
from fairlap.measure.watch import Watch, files_of_side
from fairlap.record.files import describe_file
from fairlap.record.model import Method
from fairlap.record.observations import Case, File, Note
from fairlap.record.store import Record
from fairlap.runtimes import choose_method, runner_for, runtime_for
from fairlap.runtimes.graphs import check_inputs
from fairlap.runtimes.target import Target
from fairlap.samples.preprocessing import saved_beside, with_input_names


@dataclass(frozen=True)
class _Supply:
    """One model's inputs, ready for its runner."""

    method: Method
    source: Source
    feed: Feed
    files: list[File]
    note: Note | None = None  # It says why the model could not take its baseline's inputs.


@contextmanager
def measure_inference(session: Session) -> Iterator[None]:
    """Adds a subject for each model and thread count, and afterwards records their outputs."""
    spec, targets = session.spec, session.targets
    watches = [Watch(files_of_side(target)) for target in targets]
    methods = list(map(_method, targets))
    if spec.save_outputs:
        _check_outputs_path(spec.save_outputs, targets, methods[0])
    supplies = _from_inputs(session, methods) if spec.data is None else _from_data(session, methods)

    session.hold_device()
    contenders = [Contender(t, method, runner_for(t, method)) for t, method in zip(targets, methods, strict=True)]
    stretch = REMOTE_STRETCH if session.device.platform.remote else 1
    made: list[tuple[Subject, _Supply, Results]] = []
    for contender, supply, watch, cases in zip(
        contenders, supplies, watches, make_cases(contenders, session.step), strict=True
    ):
        for case in cases:
            case.inputs = supply.feed.inputs
            case.files += supply.files
            case.notes += [supply.note] if supply.note else []
            workload = Inference(supply.feed, session.scratch / f"output-{len(made)}", stretch)
            subject = Subject(case, contender.runner, workload, spec.timeout or default_timeout(case), watch)
            session.subjects.append(subject)
            made.append((subject, supply, Results(supply.method, workload)))
    yield

    finished = [(s.case, supply, found) for s, supply, found in made if s.files_unchanged() and found.workload.outputs]
    _observe(finished, session.record)
    if (path := spec.save_outputs) and finished:
        results = finished[0][2]
        outputs = {str(number): next(results.values(place)) for number, place in enumerate(results.places)}
        session.files[path] = lambda: _save_outputs(outputs, path)


def _method(target: Target) -> Method:
    method = choose_method(target.model, runtime_for(target.model).describe(target.model), target.spec.method)
    check_inputs(target.model, method)
    return method


def _from_inputs(session: Session, methods: list[Method]) -> list[_Supply]:
    targets, compared = session.targets, session.spec.compared
    supplies = [_supply(session, targets[0], methods[0], None, methods[1:] if compared else [])]
    for target, method in zip(targets[1:], methods[1:], strict=True):
        supplies.append(_supply(session, target, method, supplies[0] if compared else None, []))
    return supplies


def _from_data(session: Session, methods: list[Method]) -> list[_Supply]:
    supplies: list[_Supply] = []
    most = samples_to_check(session.spec, methods)
    for target, method in zip(session.targets, methods, strict=True):
        source, feed = feed_from_data(session.spec, target.model, method, session.scratch, most)
        if supplies and session.spec.compared:
            base, own = ({each.shape for each in side.inputs.timed} for side in (supplies[0].feed, feed))
            feed.inputs.transposed = base != own and sorted(map(sorted, base)) == sorted(map(sorted, own))
        supplies.append(_Supply(method, source, feed, feed.files))
    return supplies


def _supply(session: Session, target: Target, method: Method, base: _Supply | None, borrowers: list[Method]) -> _Supply:
    """The `borrowers` are to take the same inputs. A model with a `base` takes that one's, where they fit."""
    spec, scratch, seed, note = session.spec, session.scratch, session.schedule.seed, None
    if session.lender and not spec.expect:
        with suppress(InputError):
            source = choose_source(target.model, session.lender.method, session.lender.inputs, (), seed)
            return _Supply(method, source, write_feed(source, method, scratch, lent=True), [])
    if base:
        try:
            return replace(base, method=method, feed=write_feed(base.source, method, scratch, lent=True))
        except InputError:
            own, others = (", ".join(map(str, each.inputs)) for each in (method, base.method))
            how = f"takes {own or 'nothing'}, and the baseline takes {others or 'nothing'}"
            if own == others:
                how = "has a smaller embedding than the baseline's inputs need"
            note = Note(code="inputs-differ", message=f"It {how}, so each is timed on its own inputs.")
            spec = replace(spec, inputs=(), expect=())
    try:
        named = with_input_names(method, saved_beside(target.model).inputs) if spec.inputs else method
        source = choose_source(target.model, named, spec.inputs, spec.expect, seed, borrowers)
        feed = write_feed(source, method, scratch)
        # These are read now, so that a wrong file is refused before the measurement and not after it.
        for specs in source.expected[1:]:
            resolve(specs, method.outputs, "output")
        first = resolve(source.expected[0], method.outputs, "output") if source.expected else []
    except InputError as error:
        raise InputError(f"{target.model}: {error}") from error
    paths = dict.fromkeys(tensor.path for tensor in first if tensor and tensor.path)
    return _Supply(method, source, feed, feed.files + [describe_file("expected", path) for path in paths], note)


def _observe(finished: list[tuple[Case, _Supply, Results]], record: Record) -> None:
    by_label = {case.label: results for case, _, results in finished}
    for case, supply, results in finished:
        observe_outputs(case, results, record)
        if len(supply.method.outputs) == len(supply.source.method.outputs):
            check_expected(case, results, supply.source, supply.feed.inputs.transposed)
        if case.baseline in by_label and not supply.note:
            check_baseline(case, results, by_label[case.baseline], supply.feed.inputs.transposed, supply.source)


def _check_outputs_path(path: Path, targets: list[Target], method: Method) -> None:
    target, spec = targets[0], targets[0].spec
    if len(targets) > 1 or len(spec.threads) > 1:
        raise InputError("--save-outputs takes one case. Give one model and one thread count.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"--save-outputs {path}: give a name that ends in .npy, .npz or .safetensors.")
    examples = [] if spec.inputs else [companion(target.model, "inputs")]  # The next run would take it for its input.
    OUTPUTS.check(path, [*files_of_side(target), *examples, spec.save])
    for given in (*spec.inputs, *spec.expect, *([spec.data] if isinstance(spec.data, str) else [])):
        if Path(given).resolve() in (path.resolve().parent, path.parent.resolve()):
            raise InputError(f"--save-outputs {path} would become one of the samples in {given}. Give another folder.")
    if path.suffix.lower() == ".npy" and len(method.outputs) != 1:
        raise InputError(f"{target.model} has {len(method.outputs)} outputs, and a .npy holds one. Use .npz.")


def _save_outputs(outputs: dict[str, Array], path: Path) -> None:
    if not outputs:
        raise InputError(f"The model has no outputs that are numbers, so {path} was not written.")
    OUTPUTS.check(path)
    write_tensors(path, outputs)
