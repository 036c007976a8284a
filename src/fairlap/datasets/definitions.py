"""The statistics and warnings of `fairlap data`. Most statistics' names are DataProfiler's."""

from fairlap.catalog.entry import Entry

# Labels whose values are withheld. Within text, they are replaced in this order.
PERSONAL = ("email", "ip_address", "mac_address", "card_number", "ssn", "phone")
SMALL = 2_000  # A record withholds the figures of a column with fewer values.
GROUP = 10  # The fewest rows that such a record says anything about together.

_FINITE = "Covers the finite values. For strings, it is of their lengths in characters."
_RAW = "These are raw values: a record holds them only with --keep-values, and personal columns have none."
_SQNR = "10·log10(Σx² / Σ(x − s·round(x/s))²), s = max|x| / {}"
_SQNR_CAVEAT = (
    "It is the tensor's own error, not the model's: check that with `fairlap compare`. "
    "Absent for integer tensors, and where nothing would be lost."
)


def _statistic(name: str, title: str, definition: str, formula: str, caveat: str, unit: str = "") -> Entry:
    return Entry(name, "statistic", title, definition, caveat, unit, formula=formula)


def _warning(name: str, title: str, definition: str, advice: str) -> Entry:
    return Entry(name, "warning", title, definition, advice=advice)


# fmt: off
_TABLES = [
    _statistic("file_type", "File type", "The format that the file was read as.", "",
        "Text is told from a table by the file's name, then by its first lines; --format overrides both."),
    _statistic("encoding", "Encoding", "The character encoding that the file was read in.", "",
        "UTF-8, UTF-16, UTF-32 and Windows-1252 are recognised. Name any other with --encoding."),
    _statistic("row_count", "Rows", "Rows of data, or lines of a text.", "n",
        "A header, title rows and a table's blank lines are not rows.", "count"),
    _statistic("column_count", "Columns", "Columns of a table, or tensors in a file.", "",
        "Each key of a nested object is a column; a list is one column of JSON text.", "count"),
    _statistic("samples_used", "Rows used", "Rows, or elements of tensors, behind the statistics.", "n",
        "Always all of them: nothing is sampled.", "count"),
    _statistic("row_has_null_ratio", "Rows with a null", "The share of rows with at least one null.",
        "rows with a null / rows", "One empty column makes it 1.", "share"),
    _statistic("row_is_null_ratio", "Null rows", "The share of rows in which every cell is null.",
        "rows of nulls / rows", "A table's blank lines are not rows, unless it has one column.", "share"),
    _statistic("unique_row_ratio", "Distinct rows", "The share of rows left when repeats are removed.",
        "distinct rows / rows", "Values are compared once parsed: 1.0 equals 1.00, and any null another.",
        "share"),
    _statistic("duplicate_row_count", "Duplicate rows", "Rows that repeat an earlier row.",
        "rows − distinct rows", "A column of identifiers hides rows that repeat in all else.", "count"),
    _statistic("correlation_matrix", "Correlation",
        "Pearson's r of each pair of numeric columns, over the rows where both are finite.",
        "Σ(x−x̄)(y−ȳ) / √(Σ(x−x̄)²·Σ(y−ȳ)²)",
        "Sees only straight-line relations, and one outlier can make or hide one. Covers the first 200 "
        "columns."),
    _statistic("chi2_matrix", "Association",
        "For each pair of categorical columns, the p-value of Pearson's test that they are independent.",
        "P(χ² ≥ Σ(observed − expected)² / expected)",
        "Unreliable where expected counts are under 5. Covers 40 columns of up to 250 categories, among the "
        "first 200."),
    _statistic("profile_schema", "Schema", "Each column's place in the file, from 0.", "",
        "A repeated name gets a number, and a column with no name is called column_N."),
    _statistic("times", "Profiling times", "How long reading, the columns and the rows took.", "",
        "One run's wall time: it says where the time went, and is no benchmark.", "ns"),
]

_COLUMNS = [
    _statistic("type", "Column type",
        "int, float, bool, datetime, string, text or null: what fits every cell.", "",
        "Codes such as 00501 and 038.9, personal data, and numbers that the file stores as strings are strings. "
        "A string over 255 characters makes it text. Integers are exact to 64 bits, also where written as 12.0."),
    _statistic("data_label", "Label",
        "The kind of value in at least 30% of cells: email, phone, url, ip_address, mac_address, "
        "card_number, ssn, uuid, hash or date.", "",
        "Found by rule and checksum. Personal data in bare digits labels a column at any share. "
        "Names and street addresses are not detected."),
    _statistic("data_label_representation", "Label shares",
        "The share of cells that are wholly of each kind.",
        "matching cells / non-null cells", "A tenth of random digit strings pass a card's checksum.",
        "share"),
    _statistic("data_type_representation", "Type shares",
        "The share of cells that read as a whole number, a number, a date and a string.",
        "matching cells / non-null cells", "The shares overlap: every int is a float, and all are strings.",
        "share"),
    _statistic("order", "Order", "ascending, descending, constant value or random, in the file's order.", "",
        "Nulls are skipped and ties allowed. Random only means not sorted."),
    _statistic("samples", "Samples", "Five values, evenly spaced from the first to the last, cut at 200 characters.",
        "", f"{_RAW} For the samples of a measurement, see `launch`."),
    _statistic("sample_size", "Cells", "The cells of a column with its nulls, or the elements of a tensor.",
        "",
        "Always all of them: nothing is sampled.", "count"),
    _statistic("null_count", "Nulls",
        "Cells that are empty, null, None, NaN, NA, N/A, NaT, \\N or a spreadsheet's error; among numbers or "
        "dates, also a dash, a dot or a question mark.", "",
        "Codes such as -999 are values. So is NA among two-letter codes.", "count"),
    _statistic("null_ratio", "Null share", "The share of cells that are null.", "nulls / cells",
        "Codes such as -999 are values.", "share"),
    _statistic("null_types", "Null spellings", "How the nulls are written.", "",
        "A format's own null, and an absent key, are listed as null."),
    _statistic("null_types_index", "Null rows", "For each spelling of null, its rows, from 0.", "",
        "Lists the first 100 rows of each."),
    _statistic("unique_count", "Distinct values", "How many different values there are, nulls aside.", "",
        "Space around a cell is ignored, and accents are composed; letter case counts. In a tensor, only finite "
        "values count.", "count"),
    _statistic("unique_ratio", "Distinct share", "Distinct values as a share of all values.",
        "distinct / non-null values", "Falls as rows are added, so it compares only at like sizes.", "share"),
    _statistic("format", "Date formats", "The strftime patterns of a column's dates.", "",
        "Times are converted to UTC, to the microsecond, and those with no zone are taken as UTC. Two-digit years "
        "are 1970 to 2069. %B also reads Jan."),
    _statistic("categorical", "Categorical", "Whether a column has few distinct values.",
        "distinct ≤ 10, or distinct / non-null values ≤ 0.2", "Every column of a table of ten rows is."),
    _statistic("categories", "Categories", "The distinct values of a categorical column, commonest first.",
        "",
        f"Absent past 10,000. {_RAW}"),
    _statistic("categorical_count", "Category counts", "How often each category occurs.", "",
        f"Absent past 10,000. {_RAW}", "count"),
    _statistic("gini_impurity", "Gini impurity", "The chance that two values drawn with replacement differ.",
        "Σp(1−p)", "Its ceiling, 1 − 1/k, depends on the number of categories k."),
    _statistic("unalikeability", "Unalikeability", "The chance that the values of two different rows differ.",
        "Σp(1−p) · n/(n−1)", "Needs two values."),
]

_NUMBERS = [
    _statistic("min", "Minimum", "The least value, or the earliest date.", "min x", _FINITE),
    _statistic("max", "Maximum", "The greatest value, or the latest date.", "max x", _FINITE),
    _statistic("sum", "Sum", "The exact total, rounded once.", "Σx", f"Absent past 1.8e308. {_FINITE}"),
    _statistic("mean", "Mean", "The average.", "Σx / n", f"One outlier moves it. {_FINITE}"),
    _statistic("variance", "Variance", "The sample variance.", "Σ(x−x̄)² / (n−1)",
        f"Absent for one value, and where a float can't hold it. {_FINITE}"),
    _statistic("stddev", "Standard deviation", "The square root of the sample variance.",
        "√(Σ(x−x̄)² / (n−1))",
        f"Outliers dominate it; median_absolute_deviation resists them. {_FINITE}"),
    _statistic("skewness", "Skewness",
        "Asymmetry, corrected for bias: above 0, the long tail is on the right.",
        "m₃/m₂^1.5 · √(n(n−1))/(n−2), mₖ = Σ(x−x̄)ᵏ/n",
        f"Needs three values that are not all equal. {_FINITE}"),
    _statistic("kurtosis", "Kurtosis",
        "Excess kurtosis, corrected for bias: 0 for a normal distribution, and large where a few values lie "
        "far out, as in tensors that quantize badly.",
        "((n+1)·m₄/m₂² − 3(n−1)) · (n−1)/((n−2)(n−3)), mₖ = Σ(x−x̄)ᵏ/n",
        f"Needs four values that are not all equal, and one outlier can dominate it. {_FINITE}"),
    _statistic("median", "Median", "The middle value, or the mean of the middle two.", "the 0.5 quantile",
        f"Says nothing of the tails. {_FINITE}"),
    _statistic("mode", "Mode", "The commonest values.", "argmax count(x)",
        f"Lists the five smallest of those that tie, so it means little where no value repeats. {_FINITE}"),
    _statistic("median_absolute_deviation", "Median absolute deviation",
        "The median distance from the median.",
        "median(|x − median(x)|)",
        f"Unscaled: times 1.4826, it estimates a normal standard deviation. {_FINITE}"),
    _statistic("quantiles", "Quantiles", "The values at 0.01, 0.02 and so on to 0.99 of the sorted data.",
        "sorted x at position q·(n−1), linear between neighbours",
        f"With few values, the outer ones only restate the extremes. {_FINITE}"),
    _statistic("histogram", "Histogram",
        "Counts in up to 20 bins of equal width, from the minimum to the maximum.",
        "count(edgeᵢ ≤ x < edgeᵢ₊₁), the last bin closed",
        f"One outlier squeezes the rest into one bin. Dates are in microseconds since 1970. {_FINITE}",
        "count"),
    _statistic("num_zeros", "Zeros", "Values that are exactly zero.", "count(x = 0)",
        "Includes -0. A quantized tensor's zero point is not applied.", "count"),
    _statistic("num_negatives", "Negatives", "Finite values below zero.", "count(x < 0)",
        "Leaves out -0 and minus infinity.", "count"),
    _statistic("num_infinities", "Infinities", "Infinite values, of either sign.", "count(|x| = ∞)",
        "They are left out of the moments, extremes and quantiles.", "count"),
    _statistic("precision", "Precision",
        "The least, greatest and mean number of significant digits, and their spread.",
        "digits, less zeros at either end", "Only for numbers read from text. 1.50 and 1500 both have two."),
]

_TEXT = [
    _statistic("empty_line_count", "Empty lines", "Lines with nothing but space.", "",
        "They are left out of the lengths.", "count"),
    _statistic("memory_size", "Text size", "The size of the text in UTF-8.", "",
        "Leaves out line ends, and space around each line.", "bytes"),
    _statistic("vocab", "Characters", "The characters that occur.", "",
        "Code points once composed (NFC), not a tokenizer's vocabulary. Absent for personal columns."),
    _statistic("vocab_count", "Character counts", "How often each character occurs.", "",
        "Code points once composed (NFC): one emoji may be several.", "count"),
    _statistic("total_words", "Words", "Runs of letters, with any apostrophes inside them.", "",
        "Numbers and entities are not words. In a script without spaces, a whole phrase is one.", "count"),
    _statistic("words", "Commonest words", "The 1,000 commonest words, in lower case.", "",
        f"Stop words are kept. {_RAW}"),
    _statistic("word_count", "Word counts", "How often each of the 1,000 commonest words occurs.", "",
        _RAW, "count"),
    _statistic("entity_counts", "Entities", "How often each kind of data_label occurs within the text.", "",
        "Found by rule and checksum. Names and street addresses are not detected.", "count"),
    _statistic("entity_percentages", "Entity shares", "Each kind of entity as a share of words and entities.",
        "entities of a kind / (words + entities)", "From 0 to 1, like every share.", "share"),
    _statistic("token_lengths", "Lengths in tokens",
        "With --tokenizer, the distribution of the lengths of lines or cells in tokens.", "",
        "Includes the special tokens that the tokenizer adds, but no chat template. Its padding and truncation are "
        "switched off."),
]

_TENSORS = [
    _statistic("shape", "Shape", "A tensor's size on each axis.", "",
        "XNNPACK stores the weights of a convolution with channels last."),
    _statistic("dtype", "Element type", "The type that a tensor is stored in.", "",
        "Quantized weights are described as their stored integers, and complex numbers as magnitudes."),
    _statistic("num_nans", "NaNs", "A tensor's values that are not a number.", "count(x ≠ x)",
        "They are left out of the other statistics. In a table, NaN is a null.", "count"),
    _statistic("num_subnormals", "Subnormals", "Values too small for their type's full precision.",
        "count(0 < |x| < smallest normal)", "Some processors are slow on them, and others flush them to 0.",
        "count"),
    _statistic("sparsity", "Sparsity", "The share of elements that are exactly zero.", "zeros / elements",
        "Scattered zeros don't make a dense kernel faster.", "share"),
    _statistic("channel_ranges", "Ranges by channel",
        "The minimum and maximum of each channel, and the narrowest and widest range.",
        "max − min of each channel",
        "Channels are a model's output channels, or else lie on the first axis longer than 1, unless --channel-axis "
        f"says. They aren't listed past 4,096, nor in a record where each has under {SMALL:,} values."),
    *(
        _statistic(f"sqnr_{name}{suffix}", f"Signal to noise, {name}{title}",
            f"What symmetric rounding to {name} would keep, with one scale for {scope}. Each 6 dB is a bit.",
            _SQNR.format(levels), _SQNR_CAVEAT, "dB")
        for suffix, title, scope in (("", "", "the tensor"), ("_per_channel", " by channel", "each channel"))
        for name, levels in (("int8", 127), ("int4", 7))
    ),
    _statistic("quantization_rank", "Quantization rank", "1 for the tensor that would lose most in int8.",
        "by sqnr_int8, lowest first",
        "A scale for each channel may cure it. Takes no account of how much the output depends on the tensor."),
]

_DRIFT = [
    _statistic("psi", "Population stability index",
        "How far a column's distribution moved: under 0.1 is small, and from 0.25 large. Bins are "
        "categories, or the baseline's deciles and either side of its range; one more holds nulls.",
        "Σ(p − q)·ln(p/q)",
        "An empty bin counts as half a value of the smaller side. Small samples inflate it, so the verdict "
        "is unclear unless chi2_test gives p < 0.01. Approximate where the new side is a saved profile, or "
        "where a record withholds figures; absent where what it keeps can't show a change."),
    _statistic("chi2_test", "Chi-square test", "Whether both sides fill the bins of psi alike.",
        "Σ(observed − expected)² / expected",
        "With many rows, a change too small to matter is significant. Where a category expects under one value, "
        "the p-value is that of Fisher's exact test, from 1,000 shuffles, and so is at least 0.001."),
    _statistic("t_test", "Welch's t-test", "Whether the two means differ, without assuming equal variances.",
        "(x̄₂ − x̄₁) / √(s₁²/n₁ + s₂²/n₂)",
        "Assumes independent rows, and is blind to a change of spread or shape."),
    _statistic("new_categories", "New categories", "Categories that the baseline lacks.", "",
        "A small baseline lacks the rare ones by chance. Absent where a record withholds its rare ones.", "count"),
    _statistic("lost_categories", "Lost categories", "Categories that only the baseline has.", "",
        "A small sample lacks the rare ones by chance.", "count"),
]

_WARNINGS = [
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
    _warning("units-row", "Units below the header",
        "The line below the header has words or dashes where the columns hold numbers or dates.",
        "If it is data, give the header's line, such as --header-line 1."),
    _warning("row-names", "A header that is one name short",
        "R and pandas take the first column of such a file for the names of its rows.",
        "If it is the last column that has no name, give the header's line, such as --header-line 1."),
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
    _warning("sheet-chosen", "One of several sheets", "The workbook has other sheets, which were not read.",
        "Give --sheet to read another."),
    _warning("ambiguous-number", "An ambiguous number",
        "Nothing in the file says whether 1,234 is above 1,000.",
        "Give --decimal point or --decimal comma."),
    _warning("ambiguous-date", "An ambiguous date",
        "Nothing in the column says whether 03/04/2026 is in March.",
        "It was left as text. Give --dates dmy or --dates mdy."),
    _warning("serial-dates", "Dates as numbers",
        "A spreadsheet stores a date as a count of days, near 45,000, and nothing tells that from any other number.",
        "They were read as numbers. If they are dates, format the cells as dates, and save the file again."),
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
        "Some of a model's weights can't be read from this file alone, or some tensors hold no numbers.",
        "To see all of a model's weights, profile its checkpoint's .safetensors."),
]
# fmt: on

ENTRIES: list[Entry] = [*_TABLES, *_COLUMNS, *_NUMBERS, *_TEXT, *_TENSORS, *_DRIFT, *_WARNINGS]
