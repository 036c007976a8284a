"""What the words of `history` mean."""

from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "run_noise",
        "statistic",
        "Noise between runs",
        "In `history`, the standard deviation of one run's result, from the changes between neighbouring runs "
        "less the largest fifth of them.",
        "Absent below four runs. For a metric that is compared by difference, it is in that metric's unit.",
        unit="share",
    ),
    Entry(
        "step",
        "term",
        "Step",
        "In `history`, a change of level that is over 1%, over twice the noise between runs, and unlikely to be "
        "chance given how many runs there are. Until the noise is known to be less, it is taken as 10% in time and "
        "2% in memory.",
        "One odd run between ordinary ones is no step. Nor can a step say why: confirm it with `compare`.",
    ),
]
