"""`--data`: samples as users keep them, turned into a model's inputs.

`sources` finds the samples and their labels, as a `collection.Collection` that is the same for every model: through
`folders`, `tables`, `stacked` or `objects`, with `media` for pictures and sounds. `preprocessing` is the description
that `export` saves or `hub` reads, and `pictures`, `texts` and `sounds` apply it. `fitting` puts arrays in a method's
order, shapes and types, and `labels` maps labels to its classes. `reader` joins these into a stream of `batch.Batch`.
"""
