"""`fairlap eval`: how good a model is at its task, and what each model loses against the first.

`measuring` streams the samples through each case with `running`. One of the `tasks`, or the user's function in
`custom`, keeps a few bytes of each sample, from which `scores` makes the numbers and `intervals` their intervals.
`judging` compares two cases, `document` shows the result, and `predictions` writes it for a spreadsheet.
"""
