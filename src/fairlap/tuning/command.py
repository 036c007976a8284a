"""The function behind `fairlap tune`."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

from msgspec.structs import asdict

from fairlap.catalog.index import CATALOG
from fairlap.devices import open_device
from fairlap.errors import InputError
from fairlap.exporting.command import job_for, require_exporter
from fairlap.exporting.job import SUFFIXES, Format
from fairlap.exporting.modules import is_module, save_module
from fairlap.quality.measuring import read_metric
from fairlap.record.saving import new_record
from fairlap.record.store import Record
from fairlap.samples.functions import file_of_function
from fairlap.spec import values
from fairlap.spec.keywords import Progress, TuneOptions, silent
from fairlap.spec.options import Spec, with_keywords
from fairlap.spec.values import StrPath, as_list
from fairlap.tuning.confirming import search_and_confirm
from fairlap.tuning.document import TuneResult
from fairlap.tuning.explaining import list_candidates, list_kept_layers
from fairlap.tuning.language import for_language_model
from fairlap.tuning.preparing import prepare
from fairlap.tuning.publishing import check_folder, publish_winner
from fairlap.tuning.report import SampleCounts, Winner
from fairlap.tuning.request import GOALS, Request
from fairlap.tuning.search import Search
from fairlap.tuning.splitting import check_count, is_plain_text
from fairlap.tuning.workshop import PLAIN, Workshop

DEFAULT_SECONDS, DEFAULT_DROP = 600, 0.01


@with_keywords("tune")
def tune(
    source: StrPath | Any,
    folder: StrPath,
    *,
    minimize: Literal["latency", "memory", "size"] = "latency",
    to: Format | Sequence[Format] = (),
    tokens: int | None = None,
    example: StrPath | Any = None,
    name: str | None = None,
    progress: Progress = silent,
    notify: Callable[[str], None] = lambda text: None,
    **options: Unpack[TuneOptions],
) -> TuneResult:
    """Returns the best variant of a PyTorch model that loses at most `max_drop`, and writes it into the folder.

    `source` and `example` are as for `export`.
    """
    began, spec = time.monotonic(), Spec.of("tune", [], options)
    if spec.data is None:
        raise InputError("`tune` needs real samples to tell what a variant loses. Give them with --data.")
    if spec.max_drop is not None and spec.max_kl is not None:
        raise InputError("`tune` searches by one score. Give --max-drop or --max-kl, and not both.")
    read_metric(spec.metric)
    with tempfile.TemporaryDirectory(prefix="fairlap-") as scratch:
        if traced := is_module(source):
            source, example = save_module(source, example, Path(scratch)), None
        # A function has prepared the calibration samples by the time that an export gets them.
        saved = spec.preprocess if isinstance(spec.preprocess, str) and not file_of_function(spec.preprocess) else None
        exporting = {"tokens": tokens, "example": None if example is None else str(example), "preprocess": saved}
        formats, job = (values.choice(*SUFFIXES)("to", each) for each in as_list(to)), job_for(str(source))
        request = Request(
            source=str(source),
            folder=Path(folder),
            name=_without_suffix(name or f"{job.stem}-tuned"),
            spec=replace(spec, command="eval", time=None, max_drop=None, max_kl=None, budgets=()),
            allowed=next(each for each in (spec.max_kl, spec.max_drop, DEFAULT_DROP) if each is not None),
            by_kl=spec.max_kl is not None,
            goal=CATALOG[GOALS[values.choice(*GOALS)("minimize", minimize)]],
            budgets=dict(spec.budgets),
            formats=tuple(dict.fromkeys(formats)) or tuple(SUFFIXES),
            seconds=spec.time or DEFAULT_SECONDS,
            exporting={key: value for key, value in exporting.items() if value is not None},
        )
        check_folder(request)
        require_exporter(job)
        record = new_record("tune", spec.save)
        # A language model's text is counted in chunks, and only the export tells whether this is one.
        if not (request.by_kl or (job.kind == "hub" and is_plain_text(spec.data))):
            check_count(request.spec, Path(tempfile.mkdtemp(dir=scratch)))
        with open_device(spec.device) as device, closing(Workshop(request, notify)) as workshop:
            workshop.open(lambda: progress("Exporting the float model", None))
            if workshop.survey.language_model:
                request = for_language_model(request, spec)
            elif request.by_kl:
                raise InputError(f"{source} is no Llama-style language model. Give --max-drop in place of --max-kl.")
            bench, split, journal = prepare(request, workshop, device, Path(scratch))
            search = Search(request, workshop, bench, journal, began, progress)
            search.begin(split)
            return _finish(search, record, traced)


def _without_suffix(name: str) -> str:
    """The winner's format gives its file the suffix."""
    while stem := next((name.removesuffix(each) for each in SUFFIXES.values() if name.endswith(each)), None):
        name = stem
    return name


def _finish(search: Search, record: Record, traced: bool) -> TuneResult:
    request, (confirmed, exhausted) = search.request, search_and_confirm(search, record)
    files, command = publish_winner(request, search.workshop, confirmed.winner, traced)
    if exhausted:
        search.forget()
    report = confirmed.report
    report.ranking = None  # It goes by the gate, which asks for proof where `tune` asks for a measured loss.
    # The finalists share their samples, and so most of their warnings.
    shown = (each for each in report.warnings if each.case in (None, PLAIN.label, confirmed.winner.label))
    report.warnings = [*{each.message: each for each in (*search.bench.left_out, *shown)}.values(), *search.warnings]
    case = next(case for case in report.cases if case.label == confirmed.winner.label)
    winner = Winner(
        label=case.label, path=str(files[0]), threads=case.threads, qualified=confirmed.qualified,
        proven=confirmed.proven, variant=confirmed.winner, kept_in_float=list_kept_layers(search, confirmed),
        files=list(map(str, files)), command=command,
    )  # fmt: skip
    assert case.quality
    return TuneResult(
        **asdict(report),
        winner=winner,
        minimized=request.goal.name,
        score=search.journal.score,
        max_drop=None if request.by_kl else request.allowed,
        max_kl=request.allowed if request.by_kl else None,
        samples=SampleCounts(search.workshop.calibration_samples, search.journal.scored, case.quality.samples),
        candidates=list_candidates(search, confirmed, exhausted),
        duration=round((time.monotonic() - search.began) * 1e9),
    )
