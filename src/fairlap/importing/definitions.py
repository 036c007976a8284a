"""The metrics that only other tools give, and the warnings about their logs."""

from functools import partial

from fairlap.catalog.entry import MEMORY_DRIFT, SIZE, SPEED, Entry

_judged_time = partial(Entry, unit="ns", better="lower", words=SPEED)
_token_rate = partial(Entry, unit="1/s", rate_of="token", better="higher", words=SPEED)

ENTRIES: list[Entry] = [
    _judged_time(
        "median_latency",
        "metric",
        "Median latency",
        "The median time of an inference, from a tool that prints it beside its mean and keeps no samples.",
        caveat="`latency` stays the mean there, so that it can be compared with the tool's older logs.",
    ),
    _judged_time(
        "trimmed_latency",
        "metric",
        "Trimmed latency",
        "The mean time of an inference without the fastest and the slowest tenth, as ExecuTorch's Android "
        "benchmark gives it.",
        caveat="It hides stalls that users would notice.",
    ),
    Entry(
        "warm_up_latency",
        "metric",
        "Warm-up latency",
        "The mean time of the inferences that LiteRT's benchmark runs before those it counts.",
        caveat="The first inference is among them.",
        unit="ns",
    ),
    Entry(
        "delegation_time",
        "metric",
        "Delegation time",
        "The part of loading in which LiteRT hands the graph to a delegate: the mean of one call.",
        caveat="Its count is the number of calls.",
        unit="ns",
    ),
    Entry(
        "allocation_time",
        "metric",
        "Allocation time",
        "The part of loading in which LiteRT prepares operators and allocates tensors: the mean of one call.",
        caveat="Its count is the number of calls.",
        unit="ns",
    ),
    Entry(
        "load_memory",
        "metric",
        "Memory added by loading",
        "How much the peak resident memory of LiteRT's benchmark grew while it loaded the model.",
        caveat="Weights that are mapped and not yet read are not in it.",
        unit="bytes",
        better="lower",
        words=SIZE,
        drift=MEMORY_DRIFT,
    ),
    Entry(
        "memory_change",
        "metric",
        "Memory change",
        "Physical memory after one pass of an XCTest measurement, less that before it.",
        caveat="It is negative where the pass freed memory, and says nothing of the peak.",
        unit="bytes",
        any_sign=True,
    ),
    Entry(
        "generation_time",
        "metric",
        "Generation time",
        "The time of one whole generation in ExecuTorch's benchmark apps, from the prompt to the last token.",
        caveat="It grows with the number of tokens, which the apps don't report.",
        unit="ns",
    ),
    _token_rate(
        "generation_rate",
        "metric",
        "Generation rate",
        "Pieces of text delivered per second of a whole generation, in ExecuTorch's Apple benchmark app, which "
        "counts each as a token.",
        caveat="Its time includes prefill, so it is not a decode rate.",
        rank=2,
    ),
    _token_rate(
        "combined_rate",
        "metric",
        "Combined rate",
        "Tokens read and made per second, in a llama-bench test that does both, such as pp512+tg128.",
        caveat="It is neither a prefill rate nor a decode rate, and depends on their mix.",
        formula="(prompt tokens + decoded tokens) / time",
    ),
    Entry(
        "incomplete-result",
        "warning",
        "Incomplete result",
        "An imported run lacks a part of what its tool reports. The metrics of that part are absent.",
        advice="Import the tool's whole output if you have it.",
    ),
    Entry(
        "damaged-result",
        "warning",
        "Damaged result",
        "An imported file holds results that could not be read, beside some that could.",
        advice="They are left out. Save the tool's output straight to a file, so that no line is broken.",
    ),
    Entry(
        "unknown-metric",
        "warning",
        "Unknown metric",
        "An imported run has metrics, or units, that fairlap has no definition for.",
        advice="fairlap has no such metric, so it is not in the record.",
    ),
    Entry(
        "timed-while-traced",
        "warning",
        "Latency under a profiler",
        "An imported latency was measured while the runtime timed each operator, which slows it.",
        advice="Compare it only with latencies measured the same way.",
    ),
    Entry(
        "not-warmed-up",
        "warning",
        "No warm-up",
        "An imported latency is of a process's first inference, or is a mean that includes it.",
        advice="Run more inferences, with --num_executions, or with --warm_up and --iteration on Qualcomm's runner.",
    ),
    Entry(
        "reported-failure",
        "warning",
        "The tool reported a failure",
        "An imported log has timings, and also says that the test failed or that a delegate went unused.",
        advice="Read the log before you rely on these numbers.",
    ),
    Entry(
        "partly-delegated",
        "warning",
        "Partly delegated",
        "An imported log says that a delegate, an execution provider or a GPU ran only a part of the model.",
        caveat="It counts operators or layers, not their time. XNNPACK that LiteRT applied unasked is named only "
        "where it took under half.",
        advice="The rest ran elsewhere, so these are not that backend's times alone.",
    ),
    Entry(
        "debug-build",
        "warning",
        "Debug build",
        "The result is from a build of the iOS app without optimization, which can be slower than what users run.",
        advice="Choose Release in the scheme's Run action.",
    ),
    Entry(
        "pooled-runs",
        "warning",
        "Pooled runs",
        "One file holds more than 100 runs with the same model, settings and token counts. Their single "
        "values become samples, and their means are averaged.",
        caveat="A log that doesn't name its model can't show that the runs were of different ones.",
        advice="Split the log if they were not all of one model.",
    ),
]
