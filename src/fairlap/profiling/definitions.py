"""What the words of a profile mean."""

from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "operators",
        "statistic",
        "Operators",
        "Every leaf of the trace: a kernel call, an operator inside a delegate, or a delegate call that says "
        "nothing of its inside. `time` is the median over the traced runs, or the mean where another tool gave "
        "only that. `q1` and `q3` are its quartiles. `share` is of all the operators' times and the unattributed "
        "time together.",
        "XNNPACK cuts its times down to whole µs. An activation or a batch norm that was merged into a "
        "convolution counts as the convolution's. `module` is absent wherever it could be more than one.",
        unit="ns",
        shown_as=("share", "time"),
    ),
    Entry(
        "unattributed",
        "statistic",
        "Unattributed",
        "The time of a traced run that no operator explains, as the median over the runs: the runtime's own "
        "work, a delegate's preparation, what XNNPACK's rounding drops, and the tracer.",
        "Much of it is the tracer's, and isn't there in an untraced run.",
        unit="ns",
    ),
    Entry("traced_runs", "statistic", "Traced runs", "How many whole runs the operators' times are of.", unit="count"),
    Entry(
        "traced_latency",
        "metric",
        "Traced latency",
        "The median time of an inference with the tracer on.",
        "Never the latency: tracing costs time for every operator.",
        unit="ns",
        rank=5,
    ),
    Entry(
        "tracing_overhead",
        "metric",
        "Tracing overhead",
        "Traced latency over latency. 1 means that tracing costs nothing.",
        "The two come from different launches, so the machine's drift between them is in it too.",
        unit="ratio",
    ),
    Entry(
        "undelegated",
        "statistic",
        "Not delegated",
        "The time of the kernel calls outside every delegate, with the cost of making each call.",
        unit="ns",
    ),
    Entry(
        "operation_rate",
        "statistic",
        "GFLOP/s",
        "The operations of a convolution or a matrix product, over its time. A multiply-add counts as two, "
        "whether of floats or of integers. Bias and activation don't count.",
        "Absent for dynamic shapes, of which the file holds only bounds, and for operators under 10 µs.",
        unit="1/s",
    ),
    Entry(
        "byte_rate",
        "statistic",
        "Bytes a second",
        "The bytes of the inputs, weights and outputs of a convolution or a matrix product, over its time.",
        "Each byte counts once, however often it is read.",
        unit="1/s",
    ),
    Entry(
        "tensor_memory",
        "statistic",
        "Tensor memory",
        "The memory plan that export made: its arenas, each tensor's place and the steps during which it holds "
        "a value, and the most bytes that are alive at one step.",
        "Tensors that stay inside a delegate aren't in the plan. Dynamic tensors count at their upper bounds.",
        unit="bytes",
    ),
    Entry(
        "memory_split",
        "statistic",
        "Parts of peak memory",
        "Peak memory as the weights' size in their files, the planned arenas, and the rest: the runner, the "
        "delegates' own tensors, and whatever packing adds to the weights.",
        "Absent where weights and arenas exceed the peak, as they can when pages are never touched.",
        unit="bytes",
    ),
    Entry(
        "changes",
        "statistic",
        "What changed",
        "The difference in traced time between two cases, by innermost module and by operator type. Each side "
        "is the mean of its launches' medians. The intervals come from the differences within rounds, and are "
        "widened so that all those of one list hold together with 95% confidence.",
        "The verdict comes from untraced latency, not from these. Saved records give no intervals.",
        unit="ns",
    ),
    Entry(
        "undelegated-time",
        "warning",
        "Time outside the delegates",
        "A finding: at least 2% of the time goes to the runtime's own kernels. All of that time is at stake.",
        "ExecuTorch's fused attention and cache kernels don't count: they are meant to run there.",
        advice="Rewrite these in operators that the backend takes, or use a backend that takes them.",
    ),
    Entry(
        "many-partitions",
        "warning",
        "Many small partitions",
        "A finding: four or more partitions hold at most 8 operators each, or can't be seen into. At stake are "
        "the conversions in the delegates, and the time of their calls that no operator explains.",
        "The tracer's own work is part of that time.",
        advice="Each cut costs a call, and stops operators from merging. Replace the operators that cause the cuts.",
    ),
    Entry(
        "layout-conversions",
        "warning",
        "Layout conversions",
        "A finding: at least 2% of the time goes to reordering tensors for a backend, between NCHW and NHWC.",
        advice="Export with channels-last inputs, and keep reshapes and undelegated operators out from "
        "between convolutions.",
    ),
    Entry(
        "quantization-conversions",
        "warning",
        "Quantization conversions",
        "A finding: at least 2% of the time goes to converting between floats and integers.",
        "XNNPACK may convert inside a dynamically quantized product, where it can't be seen.",
        advice="Quantize the float operators between quantized ones too, or take quantized inputs and outputs.",
    ),
    Entry(
        "decomposed-attention",
        "warning",
        "Decomposed attention",
        "A finding: at least 2% of the time goes to the pieces of scaled_dot_product_attention or, where none "
        "is known, to a softmax between two batched products and what runs among them.",
        advice="The finding names the step that applies: leave out the guards for fully masked rows, move an "
        "operator into the backend, or use a fused kernel.",
    ),
    Entry(
        "slow-layer",
        "warning",
        "A slow layer",
        "A finding: a convolution or matrix product reaches under a third of the median GFLOP/s of its kernel "
        "in this model, and under the median bytes a second, even in the fastest quarter of its runs. At stake is "
        "what it would save at the median, which has to be at least 2% of the time.",
        advice="Look at its shapes: few channels, many groups or a large dilation leave a kernel's tiles part empty.",
    ),
    Entry(
        "heavy-tracing",
        "warning",
        "Tracing is costly here",
        "Traced runs took at least 1.25 times the latency.",
        advice="The latency is from untraced runs. Small operators and the unattributed time look too large.",
    ),
    Entry(
        "unsteady-trace",
        "warning",
        "Traced runs were disturbed",
        "A typical traced run took at least 1.25 times the sum of its parts' medians, so most runs were held up, "
        "each in another place.",
        advice="The operators' times and order are in doubt. Trace more runs on a quiet device.",
    ),
    Entry(
        "few-traced-runs",
        "warning",
        "Too few traced runs",
        "A trace made elsewhere holds one or two runs, so the first inference sets the medians.",
        advice="A first inference is slow in ways that later ones aren't. Trace ten or more.",
    ),
    Entry(
        "no-modules",
        "warning",
        "No module names",
        "Modules and source lines come from the ETRecord that was saved with the model. There is none, it doesn't "
        "fit, or it lacks what XNNPACK runs, as after to_backend() or when it is made from a lowered program.",
        advice="`fairlap export` saves the names. For your own export, pass generate_etrecord=True to "
        "to_edge_transform_and_lower, and save get_etrecord() as MODEL.etrecord.",
    ),
    Entry(
        "unmatched-operators",
        "warning",
        "Operators without names",
        "XNNPACK rewrote a partition in a way that fairlap doesn't know, so its operators have only kernels and times.",
        advice="Their times are still right. Please report the model and the runtime's version.",
    ),
    Entry(
        "closed-delegate",
        "warning",
        "A delegate that can't be seen into",
        "A delegate logged nothing about its operators, or not the same in each pass of a loop.",
        advice="Each of its calls is shown as one operator. Build or export the backend with its profiling on.",
    ),
    Entry(
        "delegate-times",
        "warning",
        "A delegate's times don't fit",
        "What a delegate logged about its operators adds up to more than its call took: the operators overlap, "
        "or are counted in cycles.",
        advice="Each of its calls is shown as one operator. The backend's own tools can look inside.",
    ),
    Entry(
        "runs-left-out",
        "warning",
        "Runs left out",
        "Only whole runs of the method count, and of those the ones that ran the commonest sequence of operators.",
    ),
]
