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
        "both sides and at most −10,000, are left out, and so are the tokens that an attention mask marks as padding. "
        "It is not task accuracy.",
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
        "For an output of labels, the share of its values that are exactly right. Whole numbers, booleans and texts "
        "are labels, and so are 16 or more floats that are all whole.",
        "Floats and integers of up to 16 bits are levels, as pixels are, and are judged as real numbers, if they span "
        "32 or more and a sample has over 32 distinct values, or over one for every two places outside its "
        "background. A text is compared by its CRC-32, a map by its values in the order of their keys, and a "
        "sequence as one tensor.",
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
        "a side has 16-bit floats, 15 dB when a side is quantized. Labels must all be equal between "
        "float32 models, and 90% of them otherwise. That is over all samples; `centered_db`, `pieces` and "
        "`decisions` are the rest of the rule.",
        "On generated inputs, a result from 10 dB under the tolerance to 3 dB over it is undecided. So is a "
        "broken sample, part or decision under a tolerance below 30 dB, unless the error exceeds the spread. So is a "
        "quantized model up to 10 dB under its usual tolerance on fewer than 20 samples or 200 values, "
        "if nothing else broke.",
        unit="dB",
    ),
    Entry(
        "centered_db",
        "statistic",
        "Ratio without the offset",
        "The signal-to-noise ratio over all samples, with the right values' mean taken out of the signal, so that a "
        "constant offset hides no error. It must reach two thirds of the tolerance. Where scores share a tensor with "
        "far larger values, such as boxes, the scores' own ratio counts if it is lower.",
        "Probabilities that sum to 1 are taken as log(p + 1/256). A spread of n values is raised by 30 / (n − 1) dB, "
        "since few values can lie close together by chance. A top class that stands out on both sides counts as a "
        "spread of its lead / 3.5, "
        "which raises the variance of a part among over 128 at most 2 + 40 / n times.",
        unit="dB",
        formula="10 log₁₀(Σ (right − mean)² / Σ (actual − right)²)",
    ),
    Entry(
        "pieces",
        "term",
        "Samples and parts",
        "Each sample, and each index along each axis of an output, must keep a third of the tolerance without its "
        "offset, rounded down: 5 dB when a side is quantized. A sample is also judged with each part on that part's "
        "own scale. For labels, half of each sample's foreground and of each label's places must stay.",
        "A sample of scores from 0 to 1, or of fewer than 8 values, is given at least the usual sample's spread, "
        "and one of 2 to 7 values 4 dB more. A "
        "part of such scores is given half the variance of the liveliest one, and any other part that of the "
        "lowest quarter of the parts. A label is given at least 0.2% of the places. Along an axis of up to "
        "128 parts, a spread of n values is raised by only 30 / (n − 1)² dB.",
    ),
    Entry(
        "decisions",
        "term",
        "Decisions",
        "Answers may change only where they were close. Beyond two changes, an output fails when others change in "
        "over 5% of its top classes, a quarter of one class's wins, 10% of its scores over one half, 10% of its values "
        "of the rarer sign, or a third of its boxes. Labels fail when a third of those outside the background change, "
        "or over half of them in 10% of the samples that have 16 or more. "
        "It also fails when over 0.1% of top classes give way to a class "
        "that was 80% of the lead behind.",
        "The lead is the top class's over the mean of the others, or the usual lead if that is more. Close is within "
        "15% of it, within 0.1 of one half, or within half a standard deviation of zero. A box may move by half its "
        "size, or by 1% of the largest coordinate, and smaller ones aren't judged. "
        "Boxes are the first four of 4 to 7 columns, or four in pixels "
        "before scores, if 90% of them make sense as corners or as a centre and a size. A tolerance under 10 dB "
        "waives this check. It is not accuracy, which needs labels.",
    ),
    Entry(
        "outputs-constant",
        "warning",
        "Constant outputs",
        "An output is empty or holds one value throughout, no output changes from sample to sample, or the generated "
        "ids are all ones. A broken model could give the same, so agreement proves nothing.",
        "A fixed table, or fewer than 16 values, may be constant beside an output that varies and holds real numbers "
        "or at least 16 labels.",
        advice="Give real samples with --input FOLDER, on which the model finds something.",
    ),
    Entry(
        "outputs-random",
        "warning",
        "Random outputs",
        "Two inferences on the first sample gave other shapes, or values that keep less than the tolerance plus "
        "6 dB or than 36 dB, which "
        "rounding doesn't explain. Against a random baseline a gate is undecided, unless the error is 20 dB over "
        "that of its own two runs. A model that is random where its baseline isn't fails.",
        "It isn't looked for with --keep-state.",
        advice="Fix the model's seed or set its noise to zero, or waive the check with --tolerance off.",
    ),
    Entry(
        "outputs-borderline",
        "warning",
        "Borderline outputs",
        "An output is near the tolerance on generated inputs, which can lie far from what a model was "
        "trained or calibrated on, or on too few samples to tell. Or entries of a ranked or filtered list moved, "
        "came or went, as close calls make them do under a tolerance below 80 dB.",
        "A list that loses over a quarter of its entries, beyond two, fails.",
        advice="Give real samples with --input FOLDER. For a list, compare the models without the step that ranks or "
        "filters.",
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
