"""What the numbers of a warm loop mean."""

from fairlap.catalog.entry import SPEED, Entry, Tail

ENTRIES = [
    Entry(
        "latency",
        "metric",
        "Latency",
        "The time of one inference once the model is warm, by the runner's own clock: the median of each "
        "launch's samples, then the median of the launches.",
        "Leaves out loading, warm-up, setting inputs and reading outputs. An app that runs the model now and "
        "then, on cold caches and a slowed-down core, sees something nearer the first inference. On Android "
        "(runner `java`) it is the time of `Module.execute`, with JNI and setting inputs.",
        unit="ns",
        better="lower",
        gated=True,
        words=SPEED,
        rank=0,
        headline="takes {} an inference",
        overhead="call_overhead",
    ),
    Entry(
        "latency_p95",
        "metric",
        "95th percentile latency",
        "The time that 95% of the timed inferences stayed within, over all launches. Nothing is trimmed.",
        "Absent below 59 samples. Tails say as much about the machine as about the model.",
        unit="ns",
        tail=Tail("latency", 0.95),
        shown_as=("p95",),
    ),
    Entry(
        "latency_p99",
        "metric",
        "99th percentile latency",
        "The time that 99% of the timed inferences stayed within, over all launches. Nothing is trimmed.",
        "Absent below 299 samples. Tails say as much about the machine as about the model.",
        unit="ns",
        tail=Tail("latency", 0.99),
        shown_as=("p99",),
    ),
    Entry(
        "first_inference",
        "metric",
        "First inference",
        "The time of the first inference in a fresh process, which pays for page faults, cold caches and "
        "whatever the runtime sets up late, such as the tensors for a free axis. The median of the launches.",
        "Leaves out loading.",
        unit="ns",
        better="lower",
        words=SPEED,
        overhead="call_overhead",
    ),
]
