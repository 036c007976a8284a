from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "samples-left-out",
        "warning",
        "Samples were left out",
        "Some of what `--data` holds can't be used: a file is unreadable or of another kind, or a text, a value or a "
        "label is empty. No figure includes those samples.",
        "If they are harder than the rest, the score is too high.",
        advice="Mend or remove them.",
    ),
    Entry(
        "samples-altered",
        "warning",
        "Samples were changed to fit",
        "Texts or sounds were longer than the model takes and lost their ends, or sounds were padded or resampled.",
        advice="If your app won't do the same, export the model for such inputs.",
    ),
    Entry(
        "samples-assumed",
        "warning",
        "The samples could be read another way",
        "Nothing said which column, array, header or preprocessing was meant, so the likeliest was taken.",
        advice="Check that this is what you meant.",
    ),
    Entry(
        "class-order",
        "warning",
        "The order of the classes was assumed",
        "The model doesn't name its classes, so the labels were numbered in the order that most training code uses. "
        "If the model was trained with another, its score is wrong.",
        advice="List the classes in the model's order, one a line, in a classes.txt beside the samples.",
        leads=True,
    ),
]
