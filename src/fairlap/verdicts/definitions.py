from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "ratio",
        "statistic",
        "Ratio",
        "New over base, shown as a change. For latency it comes from pairs of blocks that ran back to back. Where "
        "Linux says which were disturbed, it is Huber's robust geometric mean of the other pairs. Otherwise each round "
        "gives one ratio, and it is their geometric mean (from ten on, of their middle 60%). Its t interval takes "
        "only the rounds as independent. With "
        "several comparisons the intervals widen, so that together they still hold 95% of the time.",
        "It comes from pairs, so it can differ a little from the ratio of the two medians.",
        unit="ratio",
        shown_as=("change",),
    ),
    Entry(
        "set_aside",
        "statistic",
        "Set aside",
        "The pairs of blocks that a ratio leaves out, because Linux says that a runner was ready to run and had no CPU "
        "for over 0.5 ms plus 2% of its block. How long the inferences took plays no part. Nothing is set aside if "
        "under four rounds would remain, or if one side suffers more than the other.",
        "The record, the medians and the tails keep every sample. Only inferences in a loop on this machine have the "
        "evidence, and it doesn't show a neighbour that only competes for caches or memory.",
        unit="count",
    ),
    Entry(
        "unlike-under-load",
        "warning",
        "Unlike under load",
        "One side loses over 5% more than the other in the blocks in which a runner had to wait for a CPU. That is the "
        "model's own doing, so no block is set aside, and a gate holds the mean of them all too.",
        advice="If your app shares its CPUs, go by the first figure, and try fewer --threads.",
    ),
    Entry(
        "uneven-calls",
        "warning",
        "Uneven calls",
        "The ratio is that of the usual call, and the ratio of the means differs from it by over 5%. One side is much "
        "slower on some of its calls. Where the means are clearly worse, a gate holds them too.",
        advice="Compare the tails too.",
    ),
    Entry(
        "verdict",
        "term",
        "Verdict",
        "`same` when the ratio's interval lies within the margin (1% by default). Otherwise `better` or "
        "`worse` when it excludes 1, shown as faster, slower, smaller or larger. Otherwise `unclear`: the data can't "
        "tell, which is not the same as `same`.",
        "Absent where there is no interval, as for another tool's results.",
        shown_as=("same", "better", "worse", "unclear", "faster", "slower", "smaller", "larger", "margin"),
    ),
    Entry(
        "time_to_decide",
        "statistic",
        "Time to decide",
        "For an `unclear` verdict, about the --time that would settle it, if the ratio and the noise stay.",
        "A rough guide. Running again and again until a verdict appears gives false ones.",
        unit="ns",
        formula="2 × time spent × (half-width / half-width needed)²",
    ),
    Entry(
        "gate",
        "term",
        "Gate",
        "The largest worsening allowed. A check passes when the whole interval is within it, fails when the "
        "whole interval is past it, and is otherwise undecided. Speed, memory and outputs are all checked.",
        shown_as=("undecided",),
    ),
    Entry(
        "ranking",
        "term",
        "Ranking",
        "The cases of one run from the fastest to the slowest. The best is the fastest that passes every check of the "
        "gate, which a baseline does by itself. Without a gate, it is the fastest whose outputs don't differ.",
        caveat="Cases whose speed can't be told from the best one's are named with it.",
    ),
    Entry(
        "front",
        "term",
        "Front",
        "The cases that no other beats in both speed and score. It is also called the Pareto front.",
        caveat="It goes by the measured values, so a case that is close to the front may belong on it.",
    ),
    Entry(
        "budget",
        "term",
        "Budget",
        "A limit on a metric, from --budget or a suite. It is a lower limit where more is better, as for a rate. It "
        "passes when the metric's whole interval is within it, fails when the whole interval is past it, and is "
        "otherwise undecided.",
    ),
    Entry(
        "record-skipped",
        "warning",
        "Record skipped",
        "A file in the folder is damaged, is from a newer fairlap, or is a data profile among measurements. The others "
        "are shown.",
    ),
    Entry(
        "file-not-written",
        "warning",
        "File not written",
        "The work was done, but a file that was asked for could not be written. The report and the other files are "
        "delivered, and the exit code is 2.",
        exit_code=2,
    ),
    Entry(
        "inputs-differ",
        "warning",
        "Inputs differ",
        "The models take different inputs, so each was timed on its own. They may not be doing the same work.",
    ),
    Entry(
        "runner-overhead",
        "warning",
        "Within the runners' overhead",
        "The sides ran in unlike runners, and the difference is no more than their call overheads.",
        advice="A model this small has to be timed in the app itself.",
    ),
    Entry(
        "thread-cliff",
        "warning",
        "Thread cliff",
        "More threads made the model at least 1.5 times slower than fewer did. Threads that share a core, or "
        "land on a slow one, hold the others up.",
        advice="Set the thread count in your app; don't leave it to the runtime.",
    ),
    Entry(
        "not-interleaved",
        "warning",
        "Not interleaved",
        "The cases couldn't be loaded at once, so whole launches took turns. The intervals are as sound, but wider.",
    ),
    Entry(
        "separate-runs",
        "warning",
        "Separate runs",
        "The sides were measured at different times, and a machine drifts between runs. With three or more "
        "records of one case the drift is estimated from them. Otherwise each run is allowed a standard "
        "deviation of 10% in time and 2% in memory.",
        "Records made minutes apart understate the drift over days. Where load or heat slowed one side alone, a gate "
        "decides in favour of the other only with a factor of 2 to spare.",
        advice="For a narrow interval, compare the model files themselves.",
    ),
    Entry(
        "unlike",
        "warning",
        "Unlike conditions",
        "The sides differ in machine, device, inputs or settings, so the ratio measures that too. Across kinds of "
        "device, unlike settings or inputs of unlike size, a gate is undecided.",
        advice="Measure both in one `fairlap compare`.",
    ),
]
