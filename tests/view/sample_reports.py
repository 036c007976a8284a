"""A report of each kind, from scripted runners, with `name` wherever a user's text can go."""

import random
from datetime import timedelta
from pathlib import Path

import numpy as np
from scripted import MS, Script, record_of

from fairlap.benchmark.reporting import build_report
from fairlap.benchmark.result import Result
from fairlap.generation.stored import Generation
from fairlap.inspecting.models import InspectionResult
from fairlap.inspecting.report import Inspection
from fairlap.layers.stored import Layer, Layers
from fairlap.record.model import Delegate, Method, Slot
from fairlap.record.observations import Commit, Failure, Note, Summary
from fairlap.record.trace import MemoryPlan, Operator, PlannedTensor, Trace
from fairlap.reports import Report
from fairlap.trends.analysis import HistoryReport, report_history
from fairlap.trends.document import HistoryResult


def noisy(ms, seed=0):
    chooser = random.Random(seed)
    return lambda call: ms * MS * chooser.lognormvariate(0, 0.02)


def add_trace(record, case, blocks=10, name="net", instant=()):
    """Four operators a block. Operator i takes i + 1 µs, or 0 if `instant`. A block's last is not delegated."""
    operators = [
        Operator(
            op=op,
            kernel=f"{name} kernel",
            module=f"{name}.blocks.{block}.{part}",
            source=f"{name}.py:{10 + place}",
            backend=None if op == "gelu" else f"{name} backend",
            delegated=op != "gelu",
            input_shapes=[(1, 64, 56, 56)],
            output_shapes=[(1, 64, 56, 56)],
            dtype="float32",
            operations=10**6 if op == "convolution" else None,
        )
        for block in range(blocks)
        for place, (part, op) in enumerate([("a", "convolution"), ("b", "convolution"), ("c", "add"), ("d", "gelu")])
    ]
    times = np.tile(1000 * np.arange(1, len(operators) + 1), (5, 1))
    times[:, list(instant)] = 0
    tensor = {"arena": 0, "size": 1000, "dtype": "float32", "shape": (250,), "made_by": name, "module": name}
    tensors = [PlannedTensor(offset=1000 * (i % 2), first=i, last=i + 1, **tensor) for i in range(len(operators))]
    case.trace = Trace(
        operators=operators,
        times=record.add_array("times", times),
        totals=record.add_array("totals", times.sum(axis=1) * 5 // 4),
        memory=MemoryPlan(arenas=[2000], steps=len(operators) + 1, tensors=tensors),
    )


def profile(name="net", instant=()):
    record = record_of({name: noisy(2)}, seconds=0.5)
    add_trace(record, record.header.cases[0], name=name, instant=instant)
    return build_report(record)


def two_profiles():
    record = record_of({"prefill": 9 * MS, "decode": MS}, seconds=0.1, compared=False)
    for case in record.header.cases:
        add_trace(record, case)
    return build_report(record)


def comparison(name="net"):
    record = record_of({f"old {name}": noisy(2), name: noisy(2.4, seed=1)}, seconds=1, gate=0.05)
    for case in record.header.cases:
        add_trace(record, case, name=name)
    layers = [Layer(module=f"{name}.{i}", op=name, sqnr_db=40 - 10 * i, own_sqnr_db=45 - i) for i in range(4)]
    record.header.cases[1].layers = Layers(values="simulation", model_sha256="0", layers=layers, output_sqnr_db=[10])
    return build_report(record)


def sweep(name="net"):
    scripts = {f"{name} on {n}": Script(noisy(ms), threads=n) for n, ms in ((1, 4), (2, 2), (4, 3))}
    return build_report(record_of(scripts, seconds=1, sweep=name))


def many_cases(name="net"):
    record = record_of({f"{name} {n}": noisy(n) for n in range(1, 9)}, seconds=1, compared=False)
    record.header.cases[0].failure = Failure(fault="measure", message=f"{name} crashed")
    record.header.cases[1].notes = [Note(code="sampled", message=name)]
    record.header.cases[2].settings = {name: name}
    return build_report(record)


def generation(name="net"):
    record = record_of({name: noisy(20)}, seconds=2)
    [case] = record.header.cases
    case.series = {"token_latency": case.series["latency"]}
    for launch in case.launches:
        launch.values |= {"time_to_first_token": 100 * MS, "decode_rate": 50}
        launch.values["token_latency"] = launch.values.pop("latency")
    case.settings = {"new_tokens": 2}
    case.summaries |= {"prompt_tokens": Summary(value=8), "decoded_tokens": Summary(value=1)}
    statistics = record.add_array("statistics", np.zeros((3, 1)))
    case.generation = Generation(fields=["unused"], statistics=statistics, pieces=[b"Hello ", name.encode()])
    return build_report(record)


def inspection(name="net"):
    slots = [Slot(name=name, dtype="float32", shape=(1, 3))]
    delegates = [Delegate(backend=name, partitions=2, operators={name: 3})]
    methods = [Method(name=name, inputs=slots, outputs=slots, delegates=delegates, operators={name: 1})]
    return Inspection(label=name, runtime="ExecuTorch", file_size=1000, methods=methods, warnings=[])


def history(name="net"):
    records = []
    for day, ms in enumerate([2.0, 2.02, 1.98, 2.01, 1.99, 3.0, 3.02, 2.97]):
        record = record_of({name: ms * MS}, seconds=0.1)
        record.header.created += timedelta(days=day)
        record.header.commit, record.path = Commit(hash=f"{day}" * 40), Path(f"{day}.fairlap")
        records.append(record)
    return HistoryReport(lines=report_history(records, ["latency", "peak_memory"]), warnings=[])


def page_of(report):
    return (RESULTS[type(report)].of(report) if type(report) in RESULTS else report).to_html()


RESULTS = {Report: Result, Inspection: InspectionResult, HistoryReport: HistoryResult}
KINDS = {each.__name__: each for each in (profile, comparison, sweep, many_cases, generation, inspection, history)}
