"""Times each command, with its page and as a Python function, against the least that its job can take.

    python benchmarks/commands.py SMALL LARGE SMALL.gguf LARGE.gguf [--only COMMAND...] [--defaults] [--folder DIR]

SMALL and LARGE are classifiers, as .tflite or .onnx. The tables, logs and records are made here. Every figure is of one
whole process. It all takes over four minutes. `--defaults` times only the commands that take --time, without it.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from data import made
from timing import measure

SECONDS, USUAL_SECONDS = 2, 5
# It loads a model and runs so many samples. Given a file too, it writes them there for `eval`.
RUNTIME = """
import os, sys, numpy as np
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
model, count = sys.argv[1], int(sys.argv[2])
if model.endswith(".onnx"):
    import onnxruntime
    session = onnxruntime.InferenceSession(model)
    types = {"tensor(float)": "f4", "tensor(int64)": "i8"}
    inputs = {x.name: np.ones([n if isinstance(n, int) else 1 for n in x.shape], types[x.type])
              for x in session.get_inputs()}
    for _ in range(count): session.run(None, inputs)
else:
    from ai_edge_litert.interpreter import Interpreter
    session = Interpreter(model, num_threads=os.cpu_count())
    session.allocate_tensors()
    details = session.get_input_details()
    inputs = {x["name"]: np.ones(x["shape"], x["dtype"]) for x in details}
    for _ in range(count):
        for x in details: session.set_tensor(x["index"], inputs[x["name"]])
        session.invoke()
if sys.argv[3:]: np.savez(sys.argv[3], label=np.arange(count) % 2, **{k: v.repeat(count, 0) for k, v in inputs.items()})
"""
LLAMA = """
import os, sys, itertools, llama_cpp
model = llama_cpp.Llama(sys.argv[1], n_threads=os.cpu_count(), verbose=False)
list(itertools.islice(model.generate(range(100, 228), temp=0), 64))
"""
READ_MODEL = {
    ".onnx": "import sys, onnx; onnx.load(sys.argv[1])",
    ".tflite": "import sys; from ai_edge_litert.interpreter import Interpreter; Interpreter(sys.argv[1])",
    ".gguf": "import sys, gguf; gguf.GGUFReader(sys.argv[1])",
}
DESCRIBE = "import sys, polars; print(polars.read_csv(sys.argv[1], try_parse_dates=True).describe())"
READ_LINES = "import sys\nfor line in open(sys.argv[1]): 'Timings' in line"
READ_RECORD = "import json, sys, numpy; json.loads(dict(numpy.load(sys.argv[1]))['header.json'])"
READ_HEADERS = """
import json, pathlib, sys, zipfile
for path in pathlib.Path(sys.argv[1]).iterdir(): json.loads(zipfile.ZipFile(path).read("header.json"))
"""
RESULT = """STARTING!
Graph: [model.tflite]
Running benchmark for at least 50 iterations and at least 1 seconds but terminate if exceeding 150 seconds.
count=50 first=2100 curr=2000 min=1900 max=2200 avg=2010 std=40
Inference timings in us: Init: 900, First inference: 2500, Warmup (avg): 2100, Inference (avg): 2010
"""
FUNCTIONS = {"import": "import_results", "devices": "list_devices"}


class Job(NamedTuple):
    command: str
    about: str
    files: list
    floors: list  # The programs, with their arguments, that do the least that the job needs.
    cases: int = 0  # So many are timed, and the time that is asked for adds to the floor.
    options: tuple = ()


def jobs(small, large, *language_models):
    for model, samples in ((small, 1000), (large, 200)):
        about, once = named(model), [RUNTIME, model, 1]
        if not (data := Path(f"{model.stem}.npz")).exists():
            python(RUNTIME, model, samples, data)
        suite = Path(f"{model.stem}.toml")
        suite.write_text(f"models = ['{model}']\nthreads = [1, 2]\n")
        yield Job("run", about, [model], [once], 1)
        yield Job("compare", about, [model, model], [once, once], 2)
        yield Job("eval", f"{about}, {samples:,} samples", [model], [[RUNTIME, model, samples]], 0, (("data", data),))
        yield Job("profile", about, [model], [once], 1, (("save", Path(f"{model.stem}.fairlap")),))
        yield Job("suite", f"{about}, 2 cases", [suite], [once, once], 2)
    for model in language_models:
        yield Job("llm", named(model), [model], [[LLAMA, model]], 1)
    for model in (small, large, language_models[-1]):
        yield Job("inspect", named(model), [model], [[READ_MODEL[model.suffix], model]])
    for rows, columns in ((300, 8), (1_000_000, 16), (2000, 1000)):
        table = made(Path(), ".csv", rows, columns)
        yield Job("data", f"{rows:,} rows of {columns:,} columns", [table], [[DESCRIBE, table]])
    for lines in (0, 2_000_000):
        if not (log := Path(f"{lines}.log")).exists():
            with log.open("w") as stream:
                stream.writelines(f"[{n:12.3f}] usb 1-{n % 7}: reset high-speed device {n}\n" for n in range(lines))
                stream.write(RESULT)
        yield Job("import", named(log), [log], [[READ_LINES, log]])
    for model in (small, large):
        if not (record := Path(f"{model.stem}.fairlap")).exists():
            measure(sys.executable, "-m", "fairlap", "profile", model, "--time", SECONDS, "--save", record)
        yield Job("report", f"The profile of {named(model)}", [record], [[READ_RECORD, record]])
    for count in (10, 1000):
        (folder := Path(f"{count}-records")).mkdir(exist_ok=True)
        for index in range(count):
            shutil.copyfile(f"{small.stem}.fairlap", folder / f"{index}.fairlap")
        yield Job("history", f"{count:,} profiles", [folder], [[READ_HEADERS, folder]])
    yield Job("devices", "This machine", [], [["import time; time.sleep(0.5)"]])  # It watches the load for so long.
    yield Job("explain", "One name", ["latency"], [["import click, rich.console"]])


def named(path):
    size = path.stat().st_size
    return f"{size / 1e6:.0f} MB {path.suffix}" if size > 1e6 else f"{size / 1e3:.1f} kB {path.suffix}"


def python(program, *arguments):
    return measure(sys.executable, "-c", program, *arguments)


def row(job, defaults):
    options = dict(job.options) | ({"time": SECONDS} if job.cases and not defaults else {})
    floors = [python(*each) for each in job.floors]
    asked = USUAL_SECONDS * job.cases if defaults else options.get("time", 0) * (2 if job.command == "suite" else 1)
    floor = asked + sum(each.seconds for each in floors)
    flags = [f"--{name}={value}" for name, value in options.items()]
    flags += [] if job.command in ("devices", "explain") else ["--html=page.html"]
    command = measure(sys.executable, "-m", "fairlap", job.command, *job.files, *flags)
    cells = [f"`{job.command}`", job.about, f"{floor:.2f}", f"{command.seconds:.2f}", f"{command.seconds / floor:.2f}"]
    cells += [f"{max(each.memory for each in floors) / 1e6:.0f}", f"{command.memory / 1e6:.0f}"]
    if not defaults:
        keywords = {name: str(value) for name, value in options.items()}
        call = f"fairlap.{FUNCTIONS.get(job.command, job.command)}(*sys.argv[1:], **{keywords})"
        function = python(f"import sys, fairlap; {call}", *job.files)
        cells += [f"{function.seconds:.2f}", f"{function.memory / 1e6:.0f}"]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs=4, type=lambda name: Path(name).absolute())
    parser.add_argument("--only", nargs="+", metavar="COMMAND")
    parser.add_argument("--defaults", action="store_true")
    parser.add_argument("--folder", type=Path, help="keeps the inputs between runs")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    headers = ["Command", "Input", "Floor, s", "Command, s", "Ratio", "Floor, MB", "Command, MB"]
    print("|", " | ".join(headers + ([] if given.defaults else ["Function, s", "Function, MB"])), "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(given.folder or scratch)
        for job in list(jobs(*given.models)):
            if job.command in (given.only or [job.command]) and (job.cases or not given.defaults):
                print("|", " | ".join(row(job, given.defaults)), "|", flush=True)


if __name__ == "__main__":
    main()
