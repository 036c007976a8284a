"""The same rounds, with long blocks, idle spans between them, and a power sensor that is read throughout."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from fairlap.catalog.units import quantity
from fairlap.energy.meters import CHOICE, find_meter
from fairlap.energy.workload import Metering, PowerSensor
from fairlap.errors import InputError
from fairlap.measure.session import Session
from fairlap.record.observations import Case, Note
from fairlap.record.store import Record
from fairlap.reports import CaseReport
from fairlap.scenario import Scenario
from fairlap.verdicts.pairs import Judgement, Pair

_MOST_BELOW_IDLE = 0.1


@contextmanager
def _measure(session: Session) -> Iterator[None]:
    spec, subjects = session.spec, session.subjects
    if spec.sustain:
        raise InputError(
            "--energy lets the device idle between blocks, and --sustain gives it no rest. Give one of them."
        )
    meter = find_meter(session.device)
    if meter.processor_only and (others := set(spec.accelerators) - {"cpu"}):
        raise InputError(
            f"--energy would miss what --accelerator {min(others)} takes outside the processor, which is all that "
            f"{meter.name} sees. Leave one of them out, or name hwmon channels that cover both in {CHOICE}."
        )
    chance = random.Random(session.schedule.seed)
    sensor = PowerSensor(meter, session.device, chance, session.schedule.seconds, len(subjects))
    workloads = [Metering(each.workload, sensor, spec.command == "llm", bool(spec.rate)) for each in subjects]
    for subject, workload in zip(subjects, workloads, strict=True):
        subject.workload = workload
        subject.case.settings["sensor"] = meter.name
    yield

    for subject, workload in zip(subjects, workloads, strict=True):
        if "energy" in subject.case.series:
            subject.case.energy = workload.observe(session.record)
            _drop_if_lost_in_noise(subject.case, session.record)


def _drop_if_lost_in_noise(case: Case, record: Record) -> None:
    """Ratios would be taken of the blocks that happen to lie above idle power, and so be wrong."""
    samples = record.array(case.series["energy"].samples)
    below = int((samples <= 0).sum())
    if below > _MOST_BELOW_IDLE * len(samples):
        del case.series["energy"]
        for launch in case.launches:
            del launch.values["energy"]
        symptom = f"{below} of {len(samples)} blocks read no more than idle power, so no energy is given."
        case.notes.append(Note(code="energy-in-noise", message=symptom))


def _judge(pair: Pair, judgement: Judgement) -> None:
    sides = (pair.base, pair.new)
    if not any(side.case.energy for side in sides):
        return
    if len({side.case.settings.get("sensor") for side in sides}) > 1:
        judgement.comparisons = [each for each in judgement.comparisons if each.metric != "energy"]
        judgement.checks = [each for each in judgement.checks if each.check != "energy"]
    if pair.criteria.gate is not None and all(each.check != "energy" for each in judgement.checks):
        judgement.check("energy", "undecided", "The sides don't both have an energy from the same sensor.")


def _remarks(case: CaseReport) -> Iterator[str]:
    if found := case.metrics.get("energy"):
        each = "A new token" if case.generation else "An inference"
        yield f"{each} takes {quantity(found.value, found.unit)} above idle power."


ENERGY = Scenario(wanted=lambda spec: spec.energy, measure=_measure, judge=_judge, remarks=_remarks)
