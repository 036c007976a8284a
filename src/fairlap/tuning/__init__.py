"""`tune`: the variant of a model to ship, found by a search and then confirmed.

`command` reads the options into a `request`. The `workshop` exports variants and keeps them by content, and `splitting`
sets half of the samples aside. `trials` times and scores one variant on the other half. Each of the `families` is one
runtime at one precision, whose `ladder` says which layers to keep in float, from the `study` of the model's
sensitivity. `search` takes the most promising variants until none is left. `confirming` measures the finalists on
the samples that were set aside, `publishing` writes the winner, and `document` lays out the `report`.
"""
