"""A page on disk."""

from fairlap.record.destinations import FileKind, starting_with

_START = '<!doctype html>\n<html lang="en" data-generator="fairlap">'
PAGE = FileKind("--html", "a page that fairlap wrote", starting_with(_START))
