"""The document of a search. It leads with the confirmed figures, and keeps the search's own apart."""

from collections.abc import Iterator
from pathlib import Path

from fairlap.benchmark import answer
from fairlap.benchmark.result import report_tables
from fairlap.benchmark.sections import comparisons
from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import count_of, number, quantity
from fairlap.reports import CaseReport, Check, Comparison
from fairlap.scenario import Topic
from fairlap.tuning.report import Candidate, TuneReport
from fairlap.tuning.words import amount_of_loss
from fairlap.verdicts.pairs import limit_of
from fairlap.view.charts import Plot, Remark, axis
from fairlap.view.document import (
    Blocks,
    Card,
    Chart,
    Document,
    Extra,
    Facts,
    Figure,
    Key,
    Section,
    Table,
    Term,
    Text,
    Tone,
    Verbatim,
    code,
    lines,
    named,
    note,
    strong,
)
from fairlap.view.result import Rows, Shown, flat
from fairlap.view.words import about_device, about_metric, metric_text

_LAYERS_SHOWN = 10
_TONES = {"winner": "good", "beaten": "c0"}


class TuneResult(Shown, TuneReport):
    def document(self) -> Document:
        """Returns the result laid out."""
        winner = self.winner
        tone: Tone = "bad" if not winner.qualified else "good" if winner.proven else "doubt"
        return Document(
            subject=Path(winner.path).name,
            answer=" ".join(self._answer()),
            about=f"{winner.label}, {count_of(winner.threads or 1, 'thread')}",
            tone=tone,
            lead=self._lead(),
            warnings=self.warnings,
            sections=[self._kept_layers(), self._search(), Section("To rebuild it", Verbatim(winner.command))],
            origin=[*(("Device", about_device(each)) for each in self.devices), *(("Record", r) for r in self.records)],
        )

    def tables(self) -> dict[str, Rows]:
        candidates = [flat(each) | each.metrics for each in self.candidates]
        kept = list(map(flat, self.winner.kept_in_float))
        return {"candidates": candidates, "kept_in_float": kept, **report_tables(self)}

    @property
    def _allowed(self) -> float:
        return self.max_drop or self.max_kl or 0

    def _case(self) -> CaseReport:
        return next(case for case in self.cases if case.label == self.winner.label)

    def _changes(self) -> dict[str, Comparison]:
        return {each.metric: each for each in self.comparisons if each.new == self.winner.label}

    def _answer(self) -> Iterator[str]:
        winner, case, changes = self.winner, self._case(), self._changes()
        goal, score = CATALOG[self.minimized], CATALOG[self.score]
        cost = f"{goal.title} is {metric_text(case.metrics[goal.name])}"
        if not changes:
            yield f"{self._why_kept()}, so the float model was kept: {winner.path}. {cost}."
            return
        if change := changes.get(goal.name):  # A value of 0 has no ratio.
            ratio = change.change
            gain = f"{number(1 / ratio, 2)} times {goal.words.better} than" if 0 < ratio < 0.8 and goal.words else None
            cost += f", {gain or f'{answer.amount(change)} against'} the float model"
        yield f"Ship {winner.path}. {cost}."
        yield f"{score.title} moves by {answer.amount(changes[score.name])} ({answer.interval(changes[score.name])})."
        limit = "your limits" if len(self._checks()) > 1 else "your limit"
        if winner.proven:
            yield f"It is proven to be within {limit}."
        else:
            yield f"It was measured within {limit}, but that is not proven."

    def _checks(self) -> list[Check]:
        return [check for check in self.gate or [] if check.new == self.winner.label and check.check != "outputs"]

    def _doubts(self) -> Iterator[str]:
        yield from (check.reason for check in self._checks() if check.result != "pass")
        if (quality := self._case().quality) and quality.change and quality.change.samples_to_decide:
            yield "At most half of --data is used to confirm, so give twice that many."

    def _why_kept(self) -> str:
        allowed = amount_of_loss(CATALOG[self.score], self._allowed, self._allowed, self.max_kl is not None)
        outcomes = {each.outcome for each in self.candidates} - {"winner", "not-lowered"}
        allowed += " and the budgets" if self.winner.qualified and "over-budget" in outcomes else ""
        aim = "to beat the float model" if self.winner.qualified else "to meet the budgets"
        if any(each.code == "time-spent" for each in self.warnings):
            return f"The time ran out before a variant was shown {aim} within {allowed}"
        if outcomes == {"failed"}:
            return "Every variant that was tried failed" + ("" if self.winner.qualified else ", and a budget is missed")
        return f"No variant was shown {aim} within {allowed}"

    def _lead(self) -> Iterator[Blocks]:
        case, counts = self._case(), self.samples
        if changes := list(self._changes().values()):
            topic = Topic(self, [self.cases[0], case], changes)
            yield Extra(comparisons.pair_tiles(topic))
            yield comparisons.pair_table(topic)
        score, noun = case.metrics[self.score], "chunk" if case.generation else "sample"
        facts: list[tuple[Text, Text]] = [
            (Term(self.score), None if changes else f"{metric_text(score)} ({about_metric(score)})"),
            ("Not proven", " ".join(self._doubts())),
            ("Confirmed on", f"{count_of(counts.confirmation, noun)} that neither calibration nor the search saw"),
            ("Searched on", f"{count_of(counts.search, f'other {noun}')}, in {quantity(self.duration, 'ns')} in all"),
        ]
        yield Card(None, Facts(facts))

    def _kept_layers(self) -> Section:
        rows: Iterator[list[Text]] = (
            [
                named(code(layer.name)),
                Figure(quantity(layer.time, "ns", 2), layer.time),
                Figure(quantity(layer.noise_avoided, "share"), layer.noise_avoided, layer.noise_avoided),
            ]
            for layer in self.winner.kept_in_float
        )
        table = Table(["Layer", "Time it costs", Term("noise_avoided")], rows, first=_LAYERS_SHOWN, sortable=True)
        about = "Estimated from the profile and the simulation."
        return Section("Kept in float", Card(None, table) if self.winner.kept_in_float else None, about)

    def _search(self) -> Section:
        goal, score = CATALOG[self.minimized], CATALOG[self.score]
        measured = [each for each in self.candidates if each.metrics]

        def row(place: int, each: Candidate) -> list[Text]:
            values = (each.metrics.get(entry.name) for entry in (goal, score))
            return [
                Figure(str(place), place),
                strong(each.label) if each.outcome == "winner" else each.label,
                Figure(str(each.threads or ""), each.threads),
                *(
                    Figure(None if value is None else quantity(value, entry.unit), value)
                    for entry, value in zip((goal, score), values, strict=True)
                ),
                each.reason,
            ]

        headers: list[Text] = [Extra("Rank"), "Variant", Extra("Threads"), Term(goal.name), Term(score.name), "Outcome"]
        reasons: dict[str, list[str]] = {}
        for each in self.candidates[len(measured) :]:
            reasons.setdefault(each.reason, []).append(each.label)
        front = ", then ".join(each.label for each in measured if each.front)
        blocks: list[Blocks] = [
            Extra(self._front(measured)),
            Card(None, Table(headers, (row(*each) for each in enumerate(measured, 1)), sortable=True)),
            note(Term("front", "The front"), f" is {front}."),
            Card("Not measured", Table(["Variant", "Why"], ([", ".join(v), lines(k)] for k, v in reasons.items()))),
        ]
        return Section("Candidates", blocks, ["These are the ", Term("candidates", "search's own figures"), "."])

    def _front(self, measured: list[Candidate]) -> Iterator[Card]:
        goal, score = CATALOG[self.minimized], CATALOG[self.score]
        points = [
            (place, each, each.metrics[goal.name], each.metrics[score.name])
            for place, each in enumerate(measured, 1)
            if score.name in each.metrics
        ]
        plain = next(y for _, each, _, y in points if each.label == self.cases[0].label)
        limit = plain + (limit_of(score, plain, self.max_drop) or 0) if self.max_kl is None else self.max_kl
        across = axis([0, *(x for _, _, x, _ in points)], goal.unit, goal.title, pad=0.1)
        up = axis([limit, *(y for *_, y in points)], score.unit, score.title, pad=0.15)
        plot = Plot(f"{score.title} against {goal.title.lower()}", across, up, height=260)
        plot.line(((x, y) for _, each, x, y in points if each.front), "c0")
        plot.level(limit, "--max-drop" if self.max_kl is None else "--max-kl", "bad")
        legend: list[Text] = []
        for place, each, x, y in points:
            style = _TONES.get(each.outcome, "bad")
            plot.dot(x, y, style if each.front else f"hollow.{style}", f"{each.label}\n{each.reason}")
            plot.marks.append(Remark(str(place), x, y))
            legend.append(Key(style, f"{place}. {each.label}"))
        caption: Text = ["The line joins the ", Term("front", "front"), ". Hollow points are not on it."]
        yield Card([Term(score.name), " against ", Term(goal.name)], Chart(plot, legend, caption))
