"""What the words of `tune` mean."""

from fairlap.catalog.entry import Entry

ENTRIES: list[Entry] = [
    Entry(
        "winner",
        "term",
        "Winner",
        "The finalist with the least latency, memory or size among those whose measured loss and metrics are within "
        "`--max-drop` and the budgets, on samples that the search never saw. It must be shown to beat the plain float "
        "export, unless --to leaves out that one's format. Failing all, that export wins. It is "
        "`proven` if the intervals are within those limits too.",
        "The interval of each change is widened for the number of finalists, and that of a budget is not. "
        "The search is guided, so a better variant may exist.",
    ),
    Entry(
        "candidates",
        "term",
        "Candidates",
        "The variants that `tune` tried or passed over. Their figures are from the search's own samples and from two "
        "launches each.",
        "The search chose by these figures, which flatters the best of them. Quote those of the finalists.",
    ),
    Entry(
        "noise_avoided",
        "statistic",
        "Noise avoided",
        "The share of the noise that int8 would add to the model's outputs which goes when a layer stays in float. "
        "Layers that share a tensor share its noise.",
        "It is a first-order estimate in PyTorch, from each tensor's rounding error and the outputs' gradient.",
        unit="share",
    ),
    Entry(
        "time-spent",
        "warning",
        "The search was cut short",
        "`tune` still had promising variants when its time ran out.",
        advice="Run it again, with more --time if need be. It goes on where it stopped.",
    ),
    Entry(
        "not-simulated",
        "warning",
        "No layers could be kept in float",
        "The model's sensitivity to rounding could not be simulated, so `tune` tried only uniform variants.",
        advice="If those lose too much, choose layers with `export --layers`, and give them to --keep-float.",
    ),
]
