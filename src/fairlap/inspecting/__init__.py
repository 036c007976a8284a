"""The commands that answer a question without measuring anything.

`models` is `inspect`, which reads a model's file. `devices` lists what there is to run on, and says whether each is fit
to measure. `explain` looks a name up in the catalog. Each of these holds its command's function and its document.
`records` is `report`, which shows saved records again.
"""
