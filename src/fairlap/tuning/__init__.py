"""`tune`: the variant of a model to ship, found by a search and then confirmed.

`command` reads the options into a `request`. The `workshop` exports variants and keeps them by content. `preparing` and
`splitting` set half of the samples aside, and the `bench` makes `trials` on the other half. Each of the `families` is
one runtime at one precision, whose `ladder` says which layers to keep in float, from the `study` of the model's
sensitivity. `search` takes the most promising variants until none is left. `confirming` measures the finalists on the
samples that were set aside, `publishing` writes the winner, and `explaining` and `document` make the `report`.
`language` holds all that differs for a language model.
"""
