"""`fairlap llm`: how fast a language model reads a prompt and writes text.

`scenario` ties it together. `measuring` makes the cases, `workload` is what each launch does, and `analysis` and
`document` show the tokens. Nothing here names a runtime: a text runner only counts tokens and generates.
"""
