"""What the numbers of a paced run mean."""

from fairlap.catalog.entry import Entry, Words

MOST_LATE = 0.01  # The share of late frames up to which a rate holds.

ENTRIES = [
    Entry(
        "late_share",
        "metric",
        "Late share",
        "With --rate, the share of frames that finished after the next one was due, over all launches. No frame is "
        "dropped, so those that wait behind a slow one can be late too. The interval widens as far as the launches "
        "differ. It is compared by difference, and a gate of 5% allows 5 points more.",
        "With no late frame in N, the interval reaches about 4/N. It can't allow for a long stall that comes less "
        "often than once a run. A late wake-up counts too, which matters at thousands of frames a second.",
        unit="share",
        better="lower",
        words=Words("late share", "lower", "higher"),
        compared_by="difference",
        gated=True,
    ),
    Entry(
        "response_time",
        "metric",
        "Response time",
        "With --rate, the time from when a frame was due until it finished: its latency, and before that waking up, "
        "setting inputs and waiting behind a late frame. The median of each launch, then that of the launches.",
        "Where the rate is out of reach it grows for as long as a launch lasts.",
        unit="ns",
    ),
    Entry(
        "achieved_rate",
        "metric",
        "Rate reached",
        "With --rate, the frames that finished in a second, over the whole of a launch. The median of the "
        "launches. It is the rate that was asked for, unless the model falls ever further behind.",
        "A model can reach a rate with many of its frames late.",
        unit="Hz",
        better="higher",
    ),
    Entry(
        "warm_latency",
        "metric",
        "Warm-loop latency",
        "With --rate, the latency of inferences that run back to back, as they do without it. Each launch times "
        "one block of them before its frames. The median of the launches.",
        "It rests on few samples, and is not compared. Run without --rate for that.",
        unit="ns",
    ),
    Entry(
        "holds",
        "term",
        "Holds",
        f"A rate holds when at most {MOST_LATE:.0%} of its frames were late. A list of rates names the highest "
        "that holds.",
        "It goes by the frames that were seen, so one stall of the machine can decide a short run. A budget on "
        "late_share goes by the whole interval.",
        shown_as=("deadline", "frame", "paced"),
    ),
    Entry(
        "few-frames",
        "warning",
        "Few frames",
        "The time allowed too few frames for some of the percentiles of latency, which are left out.",
    ),
]
