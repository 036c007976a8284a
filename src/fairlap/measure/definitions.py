from fairlap.catalog.entry import MEMORY_DRIFT, SIZE, SPEED, Entry, Resolution

# Pages, stacks and bookkeeping cause the first two. A runner that can't give steady memory counts its code too.
_ADDED_MEMORY = Resolution(one_runner=50_000, unlike_runners=500_000, unlike_methods=4_000_000)

ENTRIES = [
    Entry(
        "load_time",
        "metric",
        "Load time",
        "From opening the model file until the method is ready to run, packing of weights included. The "
        "median of the launches.",
        "Without `--cold`, the file is already in the system's cache. Leaves out "
        "starting the process, and what the runtime sets up once. Threads count where the runtime starts them "
        "for each model: in LiteRT, ONNX Runtime and Android's library.",
        unit="ns",
        better="lower",
        words=SPEED,
    ),
    Entry(
        "peak_memory",
        "metric",
        "Peak memory",
        "The most memory that the runner's process held, from its start to its last timed inference: "
        "resident and swapped pages on Linux, the physical footprint on macOS. The median of the launches.",
        "Includes the runtime's libraries and the runner itself. Leaves out memory on an accelerator.",
        unit="bytes",
        better="lower",
        gated=True,
        words=SIZE,
        drift=MEMORY_DRIFT,
        aside="with a peak of {}",
        includes_runner=True,
    ),
    Entry(
        "model_memory",
        "metric",
        "Model memory",
        "The most that the model added to the runner at any moment: weights, planned tensors, scratch space, "
        "inputs and, on Linux and Android, the pages of a mapped file that it read.",
        "That moment is often while loading, when weights are held both as read and as packed. Leaves out the "
        "runtime's one-time set-up and its code, which records of 0.2.0 include in part. Two values count as the "
        "same within 50 kB, within 500 kB between unlike runners, and within 4 MB against such a record.",
        unit="bytes",
        better="lower",
        formula="peak_memory (or the last reading, if the peak came before loading) − base_memory − the pages of "
        "code that came in since; at least steady_memory",
        words=SIZE,
        drift=MEMORY_DRIFT,
        in_ranking=True,
        resolution=_ADDED_MEMORY,
    ),
    Entry(
        "steady_memory",
        "metric",
        "Steady memory",
        "The private memory that the model holds while it runs: weights as the runtime keeps them, tensors, "
        "scratch space and inputs. Private memory is anonymous and swapped pages on Linux and Android, and the "
        "physical footprint on macOS and iOS. Before each reading the allocator gives back what is free, as a "
        "phone's does by itself, and Java collects its garbage. The median of the launches.",
        "Leaves out the pages of a mapped file, which the system can drop and read again, memory on an "
        "accelerator, and what is freed when loading or an inference ends. model_memory has the first and the last. "
        "Two values count as the same within 50 kB, or 500 kB between unlike runners.",
        unit="bytes",
        better="lower",
        formula="private memory after the last timed inference − private memory just before loading",
        words=SIZE,
        drift=MEMORY_DRIFT,
        resolution=_ADDED_MEMORY,
    ),
    Entry(
        "file_size",
        "metric",
        "File size",
        "The model file and its separate weights, together.",
        "Before any compression in an app bundle.",
        unit="bytes",
        better="lower",
        words=SIZE,
        exact=True,
        size_of=("model", "weights"),
        in_ranking=True,
    ),
    Entry(
        "base_memory",
        "metric",
        "Base memory",
        "What the runner holds just before it loads the model: the runtime's libraries and threads and, in "
        "a Python worker, Python and its modules.",
        unit="bytes",
        of_runner=True,
    ),
    Entry(
        "call_overhead",
        "metric",
        "Call overhead",
        "What the runner adds to each timed inference. In the native runner that is reading the clock. For LiteRT "
        "it is a call from Python to a C function that does nothing, and for ONNX Runtime to such a model.",
        "It is shown and never subtracted. Between unlike runners it widens the ratio's interval.",
        unit="ns",
        of_runner=True,
    ),
    Entry(
        "constant_memory",
        "statistic",
        "Constants",
        "The bytes of weights and other constants in the model file that a method uses.",
        "Leaves out external weights. A backend with a closed format counts with its whole blob.",
        unit="bytes",
    ),
    Entry(
        "planned_memory",
        "statistic",
        "Planned memory",
        "The arenas that the exporter planned for a method's inputs, outputs, state and the tensors between "
        "its instructions.",
        "Leaves out the tensors inside a delegate, which allocates its own.",
        unit="bytes",
    ),
    Entry(
        "state_memory",
        "statistic",
        "State",
        "The part of the planned memory that carries over from one inference to the next, such as a cache. "
        "fairlap puts it back before each inference, outside the clock, unless --keep-state is given.",
        "State that a delegate keeps for itself can't be seen or put back.",
        unit="bytes",
    ),
    Entry(
        "interval",
        "term",
        "95% interval",
        "The range that holds the true value in at least 95% of runs. Launches are its evidence, never "
        "single inferences: those of one launch share its luck in memory layout and scheduling.",
        "It covers the noise within this run. A run tomorrow can differ by more, which is why `compare` "
        "measures both sides at once. Absent below six launches.",
    ),
    Entry(
        "launch",
        "term",
        "Launch",
        "One fresh process that loads the model and times it. A round launches every case once, and the launches take "
        "turns in blocks of inferences. Each timed inference is a sample.",
        shown_as=("launches", "round", "block"),
    ),
    Entry(
        "spread",
        "term",
        "Spread",
        "Under a case, a histogram of its samples from the fastest to the 99th percentile, or to where outliers "
        "start if that is sooner. Its last bar holds the slower ones too. "
        "Beside an operator, half the distance between its quartiles, over its median time.",
    ),
    Entry(
        "not-delegated",
        "warning",
        "Not delegated",
        "No part of the method goes to a backend, so it all runs on the runtime's reference kernels. They "
        "are often 10 to 100 times slower than XNNPACK's.",
        advice="Export it with `fairlap export`, or pass partitioner=[XnnpackPartitioner()] to "
        "to_edge_transform_and_lower.",
    ),
    Entry(
        "partly-accelerated",
        "warning",
        "Partly accelerated",
        "The accelerator took only some of the operators. The rest ran on the CPU, and the time includes moving "
        "tensors between the two.",
        advice="`fairlap profile` shows which ran where.",
    ),
    Entry(
        "always-traced",
        "warning",
        "Always traced",
        "An Android library that is built for profiling has no way to turn its tracer off.",
        advice="Take operators from this build, and latency from one without profiling.",
    ),
    Entry(
        "noisy-machine",
        "warning",
        "Noisy machine",
        "Other programs used a quarter of the CPUs or some of those that the model needed, or the interval "
        "of the result is wider than ±5%.",
        advice="Close other programs, use fewer --threads or give more --time; `fairlap devices` shows the load.",
    ),
    Entry(
        "drift",
        "warning",
        "Drift",
        "The speed changed steadily by over 5%, from launch to launch or within launches. Heat, a changing "
        "clock or a growing load can each do it. The samples are reported as they were.",
        advice="Let the device cool and keep its load even. A ratio from one `fairlap compare` still holds.",
    ),
    Entry(
        "too-many-threads",
        "warning",
        "More threads than cores",
        "There are more threads than CPUs that this process may use, so they wait on one another.",
        advice="Lower --threads.",
    ),
    Entry(
        "record-not-saved",
        "warning",
        "Record not saved",
        "The measurement finished, but its record could not be written. The report is shown, and the exit code is 2.",
        advice="Free some space, or give --save another place.",
        exit_code=2,
    ),
    Entry(
        "sampled",
        "warning",
        "Samples thinned",
        "There were more samples than the million that a record holds, so it keeps a seeded random choice "
        "of whole blocks from every launch. The results come from those.",
    ),
    Entry(
        "throttled",
        "warning",
        "Throttled",
        "The CPU was held back by heat, or by a container's quota.",
        advice="Let the device cool, or keep --threads within the quota.",
    ),
    Entry(
        "governor",
        "warning",
        "Changing CPU clock",
        "The CPU's governor changes its clock with the load, so short work runs at an uneven speed.",
        advice="For steadier numbers: sudo cpupower frequency-set --governor performance",
    ),
    Entry(
        "cpu-limit",
        "warning",
        "Container CPU limit",
        "A container's quota is less than the CPUs it can see. Work past the quota stalls in bursts.",
        advice="Keep --threads within the quota, as fairlap does by default.",
    ),
    Entry(
        "mixed-cores",
        "warning",
        "Mixed core types",
        "The machine has fast and slow cores. On Linux fairlap pins runners to the fastest; macOS has no pinning.",
        advice="Keep --threads within the number of fast cores.",
    ),
    Entry(
        "on-battery",
        "warning",
        "On battery",
        "The machine runs on its battery, and may hold its clock down to save power.",
        advice="Plug it in.",
    ),
    Entry(
        "power-saving",
        "warning",
        "Battery Saver",
        "Android's Battery Saver is on, which lowers the clock and can turn off the fast cores.",
        advice="Turn it off in Settings, Battery.",
    ),
    Entry(
        "screen-off",
        "warning",
        "Screen off",
        "The phone's screen was off. Many phones then lower the clock or keep work on their slow cores.",
        advice="Turn on Stay awake in the developer options, and wake the phone.",
    ),
    Entry(
        "low-battery",
        "warning",
        "Low battery",
        "The battery is under 25%. Many devices then turn off their fast cores or lower the clock, even on a charger.",
        advice="Charge it first.",
    ),
    Entry(
        "emulator",
        "warning",
        "Emulator",
        "The device is an emulator or a simulator, or the runner ran in one, such as QEMU or Rosetta. Its outputs "
        "and scores count, but no gate or budget is decided by its times or its memory.",
        advice="Measure on a real device.",
        leads=True,
    ),
]
