"""What a text runner gave besides timings. The times between its tokens are the series `token_latency`."""

from msgspec import Struct


class Generation(Struct, kw_only=True, omit_defaults=True):
    fields: list[str]  # Of the runner's statistics, by its own names.
    statistics: str  # The name of an array with a row for each timed generation and a column for each field.
    pieces: list[bytes]  # The new tokens of the last one. A token can hold part of a character.
