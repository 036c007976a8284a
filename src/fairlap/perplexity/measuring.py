"""Scores each model once the timed rounds are over. All read a chunk before the next, so no logits are kept."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fairlap import protocol
from fairlap.devices import OpenDevice, open_device
from fairlap.errors import InputError, MeasureError
from fairlap.formats.tensors import Array
from fairlap.generation.workload import Generating, Prompt
from fairlap.measure.launches import Subject, failures_kept, launch
from fairlap.measure.session import Session
from fairlap.perplexity.chunks import CHUNK_TOKENS, cut_chunks, read_text, share_vocabulary
from fairlap.perplexity.scores import AGREEMENT, KL, PERPLEXITY, TokenScores, to_log_probabilities
from fairlap.quality.stored import Quality
from fairlap.record.files import describe_file, without_home
from fairlap.record.labels import unique
from fairlap.record.observations import Case, Note
from fairlap.runtimes import describe_text_model, prepare_reference
from fairlap.spec.options import Spec

_SHORTEST_CHUNK = 4
_REFERENCE_SECONDS = 3600  # Its first answer can wait for a download.


@dataclass
class _Reader:
    """One model with all its cases, which differ in nothing that its scores depend on."""

    subject: Subject  # The one that is launched.
    cases: list[Case]
    device: OpenDevice
    chunks: Array = field(default_factory=lambda: np.empty((0, 0)))
    compared: bool = False  # It reads the first model's tokens, and gets a KL divergence.
    scores: TokenScores = field(default_factory=TokenScores)
    talk: protocol.Conversation | None = None

    @property
    def sound(self) -> bool:
        return not self.subject.case.failure

    def open(self, stack: ExitStack) -> None:
        """Launches it for as long as the stack lasts, unless it is running."""
        if not self.talk:
            opened = stack.enter_context(launch(replace(self.subject, before_load=None), self.device, logits=True))
            self.talk = opened.talk
            self.talk.timeout += CHUNK_TOKENS  # Some models take a step for each token.
            stack.callback(setattr, self, "talk", None)

    def tokenize(self, text: Path) -> protocol.Tokenized:
        assert self.talk
        return self.talk.ask("tokenizing the text", protocol.Tokenized, "tokenize", {"file": text})

    def read_chunk(self, index: int, file: Path) -> tuple[Array, Array]:
        """Returns the log probabilities for the second half of a chunk, and the tokens that did follow."""
        assert self.talk
        chunk = self.chunks[index]
        first = len(chunk) // 2
        with self.talk.channel.collecting(file) as there:
            fields: protocol.Fields = {"tokens": tuple(chunk[:-1].tolist()), "first": first, "file": there}
            self.talk.ask("reading the text", protocol.Accepted, "logits", fields)
        logits, next_tokens = np.fromfile(file, np.float32), chunk[first + 1 :]
        file.unlink()
        if not logits.size or logits.size % len(next_tokens):
            raise MeasureError("the runner didn't write the scores of each token. Check that the disk has room.")
        logits = logits.reshape(len(next_tokens), -1)
        if not np.isfinite(logits.max(axis=1)).all():
            raise MeasureError(
                f"its scores hold NaN or infinity in chunk {index + 1}, so it has no perplexity. "
                "Look for damaged weights, or an overflow of float16."
            )
        return to_log_probabilities(logits), next_tokens


@contextmanager
def measure_text(session: Session) -> Iterator[None]:
    """Checks the text and the first model before the rounds, and afterwards scores each model that ran."""
    spec, platform = session.spec, session.device.platform
    if platform.kind != "computer" and session.targets:
        raise InputError(
            f"The text runner on {platform.device} gives no logits, so --data can't be scored there. Score the model "
            "on this machine or over ssh, and time it there without --data."
        )
    text = session.scratch / "text"
    text.write_bytes(read_text(spec.data, spec.limit).encode())
    length = min([CHUNK_TOKENS, *(describe_text_model(target.model).context for target in session.targets)])
    if length < _SHORTEST_CHUNK:
        raise InputError(f"A context of {length} tokens is too short to score. Export the model with a longer one.")
    source = without_home(Path(str(spec.data)).name)
    with ExitStack() as lasting:
        first, *others = _readers(session, lasting)
        with ExitStack() as brief:
            first.open(lasting if spec.reference else brief)  # A reference takes long to load, and idles meanwhile.
            tokens = first.tokenize(text)
        first.chunks = cut_chunks(tokens, length, spec.limit, source)
        yield

        for group in _groups(session, others):
            with ExitStack() as stack:
                for reader in (first, *group):
                    with failures_kept(*reader.cases):
                        if reader.sound:
                            reader.open(stack)
                        if reader.sound and reader is not first:
                            _choose_chunks(reader, reader.tokenize(text), first, tokens, spec, source)
                _read_all(session, first, group)
    _keep(session, first, others, source)


def _readers(session: Session, stack: ExitStack) -> list[_Reader]:
    spec, subjects = session.spec, session.subjects
    each = len(subjects) // max(1, len(session.targets))
    rows = [subjects[place * each : (place + 1) * each] for place in range(len(session.targets))]
    for subject in subjects:
        subject.watch.add(Path(str(spec.data)))
    readers = [_Reader(row[0], [subject.case for subject in row], session.device) for row in rows]
    if not spec.reference:
        return readers
    runner, name = prepare_reference(spec.reference), spec.reference
    label = without_home(name.resolve().name if name.exists() else str(name))
    case = Case(
        label=unique([*(subject.case.label for subject in subjects), label])[-1],
        runtime=runner.runtime,
        files=[describe_file("reference", path) for path in sorted(name.glob("*.safetensors"))],
        threads=max(spec.threads, default=None),
    )
    here = stack.enter_context(open_device("local")) if session.device.platform.remote else session.device
    case.device = here.describe() if here is not session.device or not subjects else None
    session.record.header.cases.append(case)
    session.progress(f"Loading {label}", None)
    never_run = Generating(Prompt(""), None, 0, [])
    return [_Reader(Subject(case, runner, never_run, spec.timeout or _REFERENCE_SECONDS), [case], here), *readers]


def _groups(session: Session, others: list[_Reader]) -> list[list[_Reader]]:
    """Where the models don't fit in memory together, the first reads the text again beside each of the others."""
    needed = sum(subject.peak_memory for subject in {id(s.runner): s for s in session.subjects}.values())
    if len(others) > 1 and needed > 0.5 * session.device.free_memory():
        return [[reader] for reader in others]
    return [others]


def _choose_chunks(
    reader: _Reader, own: protocol.Tokenized, first: _Reader, theirs: protocol.Tokenized, spec: Spec, source: str
) -> None:
    label, (count, length) = first.subject.case.label, first.chunks.shape
    if share_vocabulary(theirs, own):
        reader.chunks, reader.compared = first.chunks, True
        pairs = zip([theirs.start, *theirs.tokens[: count * length]], [own.start, *own.tokens], strict=False)
        place = next((place for place, (one, other) in enumerate(pairs) if one != other), None)
        if place is None:
            return
        where = f"from token {place:,} on" if place else "in the token that starts a text"
        note = Note(code="tokenizers-differ", message=f"Its tokenizer and that of {label} differ {where}.")
    else:
        reader.chunks = cut_chunks(own, length, spec.limit, source)
        sizes = f"has {own.vocabulary:,} tokens, and that of {label} has {theirs.vocabulary:,}"
        how = sizes if own.vocabulary != theirs.vocabulary else f"is as large as that of {label}, with other tokens"
        if spec.metric == AGREEMENT:  # Otherwise --max-drop would hold every model to another score.
            raise InputError(f"its vocabulary {how}, so it has no {AGREEMENT}. Leave out the model, or --metric.")
        more = "" if np.array_equal(reader.chunks, first.chunks) else ", and the perplexities can't be compared"
        note = Note(code="vocabularies-differ", message=f"Its vocabulary {how}. So it has no KL divergence{more}.")
    for case in reader.cases:
        case.notes.append(note)


def _read_all(session: Session, first: _Reader, others: Sequence[_Reader]) -> None:
    first.scores, file = TokenScores(), session.scratch / "logits"
    count = max(len(reader.chunks) for reader in (first, *others))
    for index in range(count):
        session.progress(f"Scoring chunk {index + 1:,} of {count:,}", index / count)
        reference = None
        for reader in (first, *others):
            if reader.sound and index < len(reader.chunks):
                with failures_kept(*reader.cases):
                    own, next_tokens = reader.read_chunk(index, file)
                    reference = own if reader is first else reference
                    reader.scores.add(own, next_tokens, reference if reader is first or reader.compared else None)


def _keep(session: Session, first: _Reader, others: Sequence[_Reader], source: str) -> None:
    spec, scored = session.spec, [reader for reader in (first, *others) if reader.sound]
    first.compared = first.sound and any(reader.compared and reader.sound for reader in others)
    # The cases are ranked by one score, so that has to be one that they all have.
    by_kl = first.compared and all(reader.compared for reader in scored)
    main = str(spec.metric or (KL if spec.max_drop is None or spec.max_kl is not None else PERPLEXITY))
    for reader in scored:
        if not (first.compared and reader.compared):
            reader.scores = TokenScores(reader.scores.losses)
        values = reader.scores.by_chunk()
        quality = Quality(
            score=main if by_kl else PERPLEXITY,
            source=source,
            sha256=hashlib.sha256(reader.chunks.astype("<i4").tobytes()).hexdigest(),
            samples=len(reader.chunks),
            chunk_tokens=reader.chunks.shape[1],
            values={name: session.record.add_array(name, each) for name, each in values.items()},
        )
        for case in reader.cases:
            case.quality = quality
            case.summaries |= reader.scores.summaries()
    for reader in others:
        for place, case in enumerate(reader.cases):
            case.reference = first.cases[place % len(first.cases)].label
            case.baseline = case.baseline or case.reference
