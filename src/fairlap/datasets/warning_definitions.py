"""The warnings of `fairlap data`."""

from fairlap.catalog.entry import Entry


def _warning(name: str, title: str, definition: str, advice: str) -> Entry:
    return Entry(name, "warning", title, definition, advice=advice)


# fmt: off
ENTRIES = [
    _warning("personal-data", "Personal data",
        "Values that look like personal data. Unless --show-personal is given, a column of them is not "
        "quoted, and within other text they are replaced by their label.",
        "Take care in sharing the file or this report. Names and street addresses are not detected."),
    _warning("non-finite-data", "Infinite or NaN values",
        "They are counted apart, and statistics cover the rest.",
        "The statistics leave them out. Find their source before calibrating with this data."),
    _warning("ragged-rows", "Rows of another width",
        "Some rows have more or fewer cells than the table has columns.",
        "Absent cells count as null, and extra ones are ignored. Quote cells that hold the separator, or check "
        "--separator."),
    _warning("title-rows", "A title above the table", "Lines above the header were not read as data.",
        "If that is wrong, give --header-line."),
    _warning("no-header", "No header", "The first row holds values, where names were expected.",
        "If it names the columns, give its number with --header-line."),
    _warning("header-guessed", "A header that may be data",
        "The first row was read as names, though nothing sets it apart from the rows below. A record withholds "
        "these names.",
        "If it is data, give --header-line 0; if not, give its line, such as --header-line 1."),
    _warning("separator-guessed", "Two separators that fit", "The rows are as regular under another separator.",
        "If the columns are wrong, give --separator."),
    _warning("rows-under-key", "Rows under a key", "A JSON document holds more than its rows.",
        "If the rows are elsewhere, give --rows-key; for the whole document as one row, --rows-key ."),
    _warning("figures-withheld", "Figures withheld from a record",
        "The extremes, quantiles and sums of a few values would give them away, so a record keeps only counts, and "
        "a rounded median, mean and deviation. Drift against it is approximate.",
        "For every figure, give the data file itself, or save it with --keep-values."),
    _warning("ambiguous-quote", "Quotes around whole rows",
        "A quoted cell seems to span lines, yet each of those lines has the cells of a row. They are read as one "
        "row, or with tabs as a row each.",
        "If that is wrong, give --quotes csv or --quotes text."),
    _warning("footer-rows", "Rows below the table",
        "Totals or bare separators at the end were not read as data.",
        "If they are data, give --footer-rows 0."),
    _warning("encoding-guessed", "A guessed encoding", "The file is not Unicode, and doesn't say what it is.",
        "If its letters look wrong, give --encoding."),
    _warning("ambiguous-number", "An ambiguous number",
        "Nothing in the file says whether 1,234 is above 1,000.",
        "Give --decimal point or --decimal comma."),
    _warning("ambiguous-date", "An ambiguous date",
        "Nothing in the column says whether 03/04/2026 is in March.",
        "It was left as text. Give --dates dmy or --dates mdy."),
    _warning("serial-dates", "Dates as numbers", "A column named as dates holds numbers near 45,000.",
        "They were read as numbers. Format the cells as dates, and save the file again."),
    _warning("similar-categories", "Categories that look alike", "One category may be spelled in several ways.",
        "They were counted apart. If they mean the same, spell them the same."),
    _warning("left-as-text", "A column left as text",
        "It looks like numbers or dates, but can't all be read so.",
        "It was left as text, so its statistics are of lengths. Correct the cells if they are meant as "
        "values."),
    _warning("matrix-limit", "Too many columns to pair",
        "Pairs grow with the square of the columns, so they are limited.",
        "Put the columns to be paired first."),
    _warning("weights-unread", "Weights left out",
        "Some of a model's weights can't be read from this file alone.",
        "To see them all, profile the checkpoint's .safetensors."),
]
# fmt: on
