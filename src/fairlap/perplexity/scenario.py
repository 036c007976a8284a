"""Scoring on a text: every language model reads its chunks, after the timed rounds."""

from collections.abc import Iterator

from fairlap.perplexity.judging import judge_text
from fairlap.perplexity.measuring import measure_text
from fairlap.perplexity.request import as_generation, scores_text
from fairlap.perplexity.scores import KL, KL_QUANTILES
from fairlap.reports import CaseReport
from fairlap.scenario import Scenario
from fairlap.view.document import Term, Text
from fairlap.view.words import metric_text


def _facts(case: CaseReport) -> Iterator[tuple[Text, Text]]:
    if case.quality and case.metrics.keys() >= KL_QUANTILES.keys():
        mean, median, tail = (metric_text(case.metrics[name]) for name in (KL, *KL_QUANTILES))
        yield Term(KL, "KL"), f"mean {mean}, median {median}, p99 {tail}, from {case.quality.reference}"


TEXT_QUALITY = Scenario(wanted=scores_text, steps=as_generation, measure=measure_text, judge=judge_text, facts=_facts)
