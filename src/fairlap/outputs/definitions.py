from fairlap.catalog.entry import Entry

ENTRIES: list[Entry] = [
    Entry(
        "max_abs_error",
        "statistic",
        "Largest error",
        "The largest difference between an output's value and the right one, over all samples.",
        formula="max |actual − right|",
    ),
    Entry(
        "sqnr_db",
        "statistic",
        "Signal-to-noise ratio",
        "How far the error lies below the right values, over all samples. Every 20 dB is one more correct "
        "digit: float32 against float32 gives over 90 dB, and sound int8 about 15 to 40.",
        "Absent where the values are identical, or the right ones are all zero. Masked scores, which are equal on "
        "both sides and at most −10,000, are left out. It is not task accuracy.",
        unit="dB",
        formula="10 log₁₀(Σ right² / Σ (actual − right)²)",
        shown_as=("dB",),
    ),
    Entry(
        "cosine",
        "statistic",
        "Cosine",
        "The cosine of the angle between an output and the right values, as flat vectors. 1 is parallel.",
        "Blind to a wrong scale.",
        formula="Σ actual × right / √(Σ actual² × Σ right²)",
    ),
    Entry(
        "equal_share",
        "statistic",
        "Equal values",
        "For an output of whole numbers or booleans, the share of its values that are exactly right.",
        unit="share",
    ),
    Entry(
        "top1_agreement",
        "statistic",
        "Top-1 agreement",
        "For an output shaped [rows, classes], the share of rows whose highest score is the right class's.",
        "It means something only where the columns are classes, and only over many real samples.",
        unit="share",
        shown_as=("top-1",),
    ),
    Entry(
        "top5_agreement",
        "statistic",
        "Top-5 agreement",
        "For an output shaped [rows, classes], the share of rows that have the right class among their five "
        "highest scores.",
        "Absent up to five classes.",
        unit="share",
        shown_as=("top-5",),
    ),
    Entry(
        "non-finite-outputs",
        "warning",
        "Non-finite outputs",
        "An output holds NaN or infinity. The inputs may be outside what the model expects, and such "
        "values can change the speed.",
        advice="Give real inputs with --input. If it stays, the export is at fault.",
    ),
    Entry(
        "outputs-differ",
        "warning",
        "Outputs differ",
        "An output is further from the expected values, or from the baseline's, than the tolerance allows.",
        advice="Check the inputs and the export. If the difference is meant, set --tolerance DB or `off`.",
    ),
    Entry(
        "tolerance_db",
        "statistic",
        "Tolerance",
        "The least signal-to-noise ratio that an output must keep: 80 dB between float32 models, 30 dB when "
        "a side has 16-bit floats, 15 dB when a side is quantized. Whole numbers must all be equal between "
        "float32 models, and 90% of them otherwise.",
        "On generated inputs, a result from 10 dB under the tolerance to 3 dB over it is undecided.",
        unit="dB",
    ),
    Entry(
        "outputs-borderline",
        "warning",
        "Borderline outputs",
        "An output is near the tolerance on generated inputs, which can lie far from what a model was "
        "trained or calibrated on.",
        advice="Give real samples with --input FOLDER.",
        shown_as=("borderline",),
    ),
    Entry(
        "outputs-unchecked",
        "warning",
        "Outputs not compared",
        "The two sides didn't run on the same inputs, or a record doesn't hold its outputs. A gate can't "
        "pass without that check.",
        advice="Compare the models themselves on one --input, or waive the check with --tolerance off.",
    ),
]
