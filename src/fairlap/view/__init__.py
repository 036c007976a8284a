"""How results are shown.

A feature lays out its result once, as a `document.Document` of facts, tables, notices and charts. Three writers draw
it: `terminal`, `markdown` and `html`. The first two both draw the `outline` of a document, so they always show the same
facts. The page adds what needs room: charts, every row of a long table, and whatever is marked `Extra`.
Nothing here computes a result.
"""
