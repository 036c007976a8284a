"""Tables and text, from a file's bytes to columns of unparsed cells. Reading needs the `data` extra.

`files` tells the format and returns a `table.RawTable`, as far as `options` leave that open. `delimited` reads CSV once
`layout` has found its separator and header, `nested` reads JSON and Avro, and `parquet` reads Parquet. `numbers` and
`dates` know how people write those in cells.
"""
