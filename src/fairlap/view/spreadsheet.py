"""Keeps users' text from acting on the spreadsheet that opens a CSV file."""

from fairlap.view.escaping import plain


def for_spreadsheet(text: str) -> str:
    """Returns a cell that a spreadsheet shows as text, and doesn't run as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + plain(text)
