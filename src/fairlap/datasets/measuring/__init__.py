"""Makes the profile of a data file.

`profile` tells what kind of file it is, and hands it to `tensors` or `tables`. For a table, `column_types` parses each
column's cells and `columns` summarises them, with `labels` for personal data and `text` for words and tokens. Then
`rows` looks at whole rows and at pairs of columns.
"""
