"""What the numbers of a cold start mean."""

from fairlap.catalog.entry import SPEED, Entry

_STORAGE_DRIFT = 0.25

ENTRIES = [
    Entry(
        "cold_start",
        "metric",
        "Cold start",
        "From the start of the runner's program to its first result, with the model's files out of the file cache: "
        "starting, setting up the runtime, loading and the first inference. For text, the result is the prompt's "
        "first new token. The runner adds these up by its own clock. The median of the launches.",
        "Leaves out waiting for fairlap's commands, setting inputs and reading memory. The program and its libraries "
        "stay cached. A Python worker (runner `python`) also starts Python and imports its runtime, which an app "
        "doesn't, so unlike runners are compared by `cold_result` alone.",
        unit="ns",
        formula="runner_start + cold_result",
        better="lower",
        gated=True,
        words=SPEED,
        drift=_STORAGE_DRIFT,
        rank=-2,
        headline="takes {} from a cold start to its first result",
        includes_runner=True,
    ),
    Entry(
        "cold_result",
        "metric",
        "Cold load and first result",
        "The model's own part of a cold start: loading it from storage, with any tokenizer, and its first inference "
        "or new token. One figure holds both, because a mapped file is read in either. The median of the launches.",
        "A cache in the drive, or in a virtual machine's host, stays warm. So do the names of the files.",
        unit="ns",
        better="lower",
        gated=True,
        words=SPEED,
        drift=_STORAGE_DRIFT,
        rank=-1,
        headline="takes {} to load from storage and give its first result",
    ),
    Entry(
        "runner_start",
        "metric",
        "Runner's start",
        "The part of a cold start before the model is opened: starting the program, linking its libraries and "
        "setting up the runtime. The median of the launches.",
        "In a Python worker, nearly all of it is starting Python and importing. It says little about an app's start.",
        unit="ns",
        of_runner=True,
    ),
    Entry(
        "storage_read",
        "metric",
        "Read from storage",
        "What the runner fetched from storage between emptying the file cache and the end of warming up, by the "
        "kernel's count. The median of the launches.",
        "It is less than the files' size where the model maps them and uses only a part. It is absent where the "
        "kernel keeps no count.",
        unit="bytes",
    ),
]
