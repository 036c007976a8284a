"""What the generations of a case show: their timeline, their slowing, and where two texts part."""

import codecs
import math
import statistics
from collections.abc import Sequence
from itertools import accumulate, zip_longest

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.generation.report import Divergence, GenerationReport, Slowdown, Stretch, Token
from fairlap.record.observations import Case
from fairlap.record.store import Record
from fairlap.reports import Warning, warning
from fairlap.stats.intervals import mean_interval

_FEWEST_IN_A_QUARTER = 2


def report_generation(record: Record, case: Case) -> GenerationReport | None:
    if not case.generation or not case.launches:
        return None
    prompt = int(case.summaries["prompt_tokens"].value) + int(case.settings.get("depth", 0))
    rounds, gaps = _gaps(record, case)
    firsts = [launch.values[name] for launch in case.launches if (name := "time_to_first_token") in launch.values]
    latencies = [statistics.median(firsts)] if firsts else []
    latencies += np.nanmedian(gaps, axis=0).tolist() if gaps.size else []
    texts = _texts(case.generation.pieces)
    return GenerationReport(
        generations=len(record.array(case.generation.statistics)),
        text="".join(texts),
        tokens=[
            Token(text=text, context=prompt + place, latency=latency, time=time)
            for place, (text, latency, time) in enumerate(zip(texts, latencies, accumulate(latencies), strict=False))
        ],
        context_slowdown=_slowdown(prompt, rounds, gaps),
    )


def first_divergence(base: Case, new: Case, against: str) -> Divergence | None:
    """Returns where two texts first differ, unless they had no reason to agree: other prompts, or random tokens."""
    if not (base.generation and new.generation and base.inputs and new.inputs):
        return None
    if base.settings.get("depth") != new.settings.get("depth"):
        return None
    if base.inputs.sha256 != new.inputs.sha256 or any(case.settings.get("temperature") for case in (base, new)):
        return None
    # Tokens that only one side was asked for say nothing.
    asked = min(int(case.settings["new_tokens"]) for case in (base, new))
    pieces = base.generation.pieces[:asked], new.generation.pieces[:asked]
    place = next((i for i, (ours, theirs) in enumerate(zip_longest(*pieces)) if ours != theirs), None)
    if place is None:
        return Divergence(against=against)
    before, after = map(_texts, pieces)
    return Divergence(
        against=against,
        token=place + 1,
        shared="".join(after[:place]),
        base="".join(before[place:]),
        new="".join(after[place:]),
    )


def generation_warnings(case: Case) -> list[Warning]:
    return [*_about_build(case), *_about_early_end(case)]


def _about_build(case: Case) -> list[Warning]:
    if not (unused := case.runtime.unused_features):
        return []
    symptom = f"This {case.runtime.name} was built without {', '.join(unused)}, which the CPU has."
    return [warning("cpu-features-unused", symptom, case.label)]


def _about_early_end(case: Case) -> list[Warning]:
    if not case.generation:
        return []
    decoded, asked = case.summaries["decoded_tokens"], int(case.settings["new_tokens"])
    fewest = 1 + (decoded.value if decoded.min is None else decoded.min)
    if fewest >= asked:
        return []
    after = f"{'' if decoded.min is None else 'as few as '}{fewest:,.0f} of the {asked:,} new tokens"
    return [warning("ended-early", f"The model ended its text after {after}, and only those count.", case.label)]


def _texts(pieces: Sequence[bytes]) -> list[str]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    return [decoder.decode(piece, final=place == len(pieces)) for place, piece in enumerate(pieces, 1)]


def _gaps(record: Record, case: Case) -> tuple[Array, Array]:
    """Each generation's round, and a row of its times between tokens, with NaN past an early end."""
    series = case.series.get("token_latency")
    if not series or not series.blocks:
        return np.empty(0), np.empty((0, 0))
    rounds, _, counts = record.array(series.blocks).T
    gaps = np.full((len(counts), counts.max()), np.nan)
    gaps[np.arange(counts.max()) < counts[:, None]] = record.array(series.samples)
    return rounds, gaps


def _slowdown(prompt: int, rounds: Array, gaps: Array) -> Slowdown | None:
    """Over the tokens that every generation reached. Each launch gives one ratio."""
    reached = int(np.isfinite(gaps).all(axis=0).sum())
    quarter = reached // 4
    if quarter < _FEWEST_IN_A_QUARTER or len(np.unique(rounds)) < 2:
        return None
    starts = 0, reached - quarter
    early, late = (np.median(gaps[:, start : start + quarter], axis=1) for start in starts)
    logs = [math.log(np.median((late / early)[rounds == index])) for index in np.unique(rounds)]
    ratio, low, high = mean_interval(logs).as_ratio()
    first, last = (
        Stretch(first_context=prompt + 1 + start, last_context=prompt + start + quarter, token_latency=float(latency))
        for start, latency in zip(starts, (np.median(early), np.median(late)), strict=True)
    )
    return Slowdown(early=first, late=last, ratio=ratio, low=low, high=high)
