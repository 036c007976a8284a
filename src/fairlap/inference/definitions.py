"""What the numbers of a warm loop mean."""

from fairlap.catalog.entry import SPEED, Entry, Tail, Words


def _percentile(percent: int, least: int) -> Entry:
    return Entry(
        f"latency_p{percent}",
        "metric",
        f"{percent}th percentile latency",
        f"The time that {percent}% of the timed inferences stayed within, over all launches. Nothing is trimmed. Its "
        "interval widens as far as the launches differ in their share of slower inferences.",
        f"Absent below {least} samples. Tails say as much about the machine as about the model, so a budget can "
        "limit them, but `compare` gives them no verdict. No interval allows for a kind of launch that never came up.",
        unit="ns",
        tail=Tail("latency", percent / 100),
        shown_as=(f"p{percent}",),
    )


ENTRIES = [
    Entry(
        "latency",
        "metric",
        "Latency",
        "The time of one inference once the model is warm, by the runner's own clock: the median of each "
        "launch's samples, then the median of the launches.",
        "Leaves out loading, warm-up, setting inputs and reading outputs. An app that runs the model now and "
        "then finds cold caches and a slowed-down core: with --rate, it is the time of such an inference. On Android "
        "(runner `java`) it is the time of the library's own call, with JNI and setting inputs.",
        unit="ns",
        better="lower",
        gated=True,
        words=SPEED,
        rank=0,
        headline="takes {} an inference",
        overhead="call_overhead",
    ),
    _percentile(90, least=29),
    _percentile(95, least=59),
    _percentile(99, least=299),
    Entry(
        "cpu_time",
        "metric",
        "CPU time",
        "The processor time that all the runner's threads use for one inference, by the kernel's account: the mean "
        "of each block, then the median of each launch, then that of the launches. It includes a thread pool that "
        "spins, with --rate also between frames. For text, it is a generation's CPU time, with the prompt's, for "
        "each new token.",
        "Unlike latency it includes setting inputs, and with --rate going to sleep and waking. Leaves out a GPU or an "
        "NPU, and work in other processes. From an XCTest log it is the time of one pass of the measurement.",
        unit="ns",
        better="lower",
        words=Words("CPU time", "less", "more"),
        least_margin=0.05,
    ),
    Entry(
        "first_inference",
        "metric",
        "First inference",
        "The time of the first inference in a fresh process, which pays for page faults, cold caches and "
        "whatever the runtime sets up late, such as the tensors for a free axis. The median of the launches.",
        "Leaves out loading. With `--cold`, it also reads from storage the parts of a mapped file that loading didn't.",
        unit="ns",
        better="lower",
        words=SPEED,
        overhead="call_overhead",
    ),
]
