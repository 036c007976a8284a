"""Times `fairlap profile --etdump` on a trace of 1000 runs, against ExecuTorch's Inspector, and on ten times as many.

Run from the checkout, on a model from `fairlap export --etrecord`: python benchmarks/profile_speed.py MODEL.pte
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from timing import measure, median_of, output_of

RUNS = 1000
TARGET_SPEED, TARGET_MEMORY, TARGET_GROWTH = 15, 0.25, 10
INSPECTOR = """
import sys
from executorch.devtools import Inspector
Inspector(etdump_path=sys.argv[1], etrecord=sys.argv[2]).to_dataframe()
"""


def write_traces(model, folder):
    """In a process of its own, because a child's peak memory starts from its parent's."""
    from fairlap import protocol
    from fairlap.devices.local import Local
    from fairlap.inference.measuring import measure_inference
    from fairlap.measure.cases import targets_of
    from fairlap.measure.launches import launch
    from fairlap.measure.rounds import Schedule
    from fairlap.measure.session import Session
    from fairlap.record.store import Record
    from fairlap.spec.keywords import silent
    from fairlap.spec.options import Spec

    device, spec = Local(), Spec.of("run", [model], {"threads": 1})
    setting = {"record": Record.begin("run", None), "progress": silent, "schedule": Schedule(), "scratch": Path(folder)}
    session = Session(spec=spec, targets=targets_of(spec), device=device, **setting)
    with session.held, measure_inference(session):
        [subject] = session.subjects
        with launch(subject, device, verify=True) as opened:
            subject.workload.pilot(opened.talk, alone=True)
        for count in (RUNS, 10 * RUNS):
            with launch(replace(subject, timeout=3600), device, trace=True) as opened:
                subject.workload.warm_up(opened.talk)
                fields = {"count": count, "file": Path(folder, f"{count}.etdump")}
                opened.talk.ask("tracing", protocol.Samples, "trace", fields)


def main(model):
    etrecord, results = Path(model).with_suffix(".etrecord"), {}
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.executable, __file__, model, folder)
        for count in (RUNS, 10 * RUNS):
            trace = Path(folder, f"{count}.etdump")
            command = [sys.executable, "-m", "fairlap", "profile", model, "--etdump", trace, "--etrecord", etrecord]
            command += ["--save", Path(folder, "saved.fairlap")]
            assert json.loads(output_of(*command, "--json"))["cases"][0]["traced_runs"] == count
            results[f"fairlap, {count} runs"] = median_of(3, *command)
        results[f"Inspector, {RUNS} runs"] = measure(
            sys.executable, "-Wignore", "-c", INSPECTOR, Path(folder, f"{RUNS}.etdump"), etrecord
        )
    for name, (seconds, memory, _) in results.items():
        print(f"{name:24}{seconds:6.2f} s {memory / 1e6:6.0f} MB")
    ours, larger, theirs = results.values()
    speed, memory = theirs.seconds / ours.seconds, ours.memory / theirs.memory
    growth = max(larger.seconds / ours.seconds, larger.memory / ours.memory)
    print(f"{speed:.0f}× Inspector's speed in {memory:.0%} of its memory; {growth:.1f}× the cost at 10× the size")
    sys.exit(
        0 if speed >= TARGET_SPEED and memory <= TARGET_MEMORY and growth <= TARGET_GROWTH else "A target was missed"
    )


if __name__ == "__main__":
    (write_traces if len(sys.argv) == 3 else main)(*sys.argv[1:])
