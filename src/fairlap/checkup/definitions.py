"""What `devices --check` reports."""

from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "smallest_change",
        "statistic",
        "Smallest change",
        "The smallest change in latency that `compare` would find 4 times in 5 on this device, in the time that "
        "`devices --check` gave to a model against itself.",
        caveat="It holds for the check's small model on one thread, and for the load and heat of that moment. Four "
        "times the --time about halves it. A change within --margin is called `same` all the same.",
        unit="share",
        formula="1.43 × the half-width of the 95% interval of the ratio's logarithm",
    ),
]
