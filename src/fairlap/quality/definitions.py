"""What the scores mean."""

from functools import partial

from fairlap.catalog.entry import Entry

_score = partial(Entry, kind="metric", score=True, compared_by="difference", better="higher")

ENTRIES: list[Entry] = [
    _score(
        "accuracy",
        title="Accuracy",
        definition="The share of samples whose label is the class with the highest output. A lone output means the "
        "second class above 0.5 if all its values lie from 0 to 1, and otherwise above 0. The interval is Wilson's.",
        caveat="A tie goes to the first class, and an output with NaN is wrong. Where one class is rare, see `f1`.",
        unit="share",
    ),
    _score(
        "top5_accuracy",
        title="Top-5 accuracy",
        definition="The share of samples whose label is among the five highest outputs.",
        caveat="Absent with five classes or fewer.",
        unit="share",
        shown_as=("top5",),
    ),
    _score(
        "f1",
        title="F1",
        definition="The harmonic mean of precision and recall. With two classes it is that of the second. With more "
        "it is the mean over the classes that occur as a label or an answer, which is called macro F1.",
        caveat="With only a few samples a class it tends to be too low, which its interval doesn't allow for.",
        unit="share",
    ),
    _score(
        "roc_auc",
        title="ROC AUC",
        definition="The chance that a sample of a class gets a higher probability of it than a sample of another "
        "class does. With more than two classes it is the mean over those that occur, and needs `--metric roc_auc`.",
        caveat="It ignores the threshold, so it can stay the same while answers change.",
        unit="share",
        shown_as=("auc",),
    ),
    _score(
        "mean_absolute_error",
        title="Mean absolute error",
        definition="The mean distance of an output from its label, in the label's unit.",
        better="lower",
        shown_as=("mae",),
    ),
    _score(
        "root_mean_squared_error",
        title="Root mean squared error",
        definition="The root of the mean squared distance of an output from its label, in the label's unit.",
        caveat="A few large errors can decide it.",
        better="lower",
        shown_as=("rmse",),
    ),
    _score(
        "pearson_correlation",
        title="Pearson correlation",
        definition="How closely outputs and labels lie on a straight line, from -1 to 1.",
        caveat="It ignores an offset or a wrong scale. Absent where a label has several numbers.",
        shown_as=("pearson",),
    ),
    _score(
        "mean_iou",
        title="Mean IoU",
        definition="For each class, the pixels that both the mask and the answer give it, over those that either "
        "does, counted over all samples. Then the mean over the classes that occur.",
        caveat="Pixels that are labelled 255 are left out, unless the model has such a class.",
        unit="share",
        shown_as=("miou",),
    ),
    _score(
        "agreement",
        title="Agreement",
        definition="The share of samples on which a model's highest output is in the same place as the first model's. "
        "It needs no labels, and is given where a model's one output is a row of values.",
        caveat="It counts every changed answer, also a wrong one that became right, so it falls further than accuracy "
        "does. For a row that is no classes' scores, such as an embedding, see `variance_kept`.",
        unit="share",
    ),
    _score(
        "variance_kept",
        title="Variance kept",
        definition="How much of the way in which the first model's output varies from sample to sample another model "
        "reproduces. It needs no labels. Of several outputs, each sample's worst counts.",
        caveat="An output's large values outweigh its small ones. Of an output with over 65,536 values, that many are "
        "drawn. 99% is a signal-to-noise ratio of 20 dB.",
        unit="share",
        formula="1 − mean((new − first)²) / variance(first), where no sample counts as less than 0",
    ),
    _score(
        "custom_score",
        title="Your score",
        definition="What the function in `--metric` returns for the labels and the outputs, where higher is better.",
    ),
    _score(
        "custom_loss",
        title="Your loss",
        definition="What the function in `--metric` returns for the labels and the outputs, where lower is better.",
        better="lower",
    ),
    Entry(
        "flips",
        "term",
        "Flips",
        "The samples that one of two models answers right and the other wrong. They alone decide the difference in "
        "accuracy, whose interval is Tango's score interval with a continuity correction of a quarter of a flip.",
    ),
    Entry(
        "unanswered-samples",
        "warning",
        "Samples without an answer",
        "The model's output held NaN for some samples, and they count as wrong.",
        advice="Look for an overflow, as in a float16 model, or for NaN in those samples.",
    ),
    Entry(
        "score-by-chance",
        "warning",
        "Hardly better than guessing",
        "A classifier's answers fit the labels little or no better than they would in another order: Cohen's kappa is "
        "at most 0.05, on 30 samples or more.",
        "Such a baseline has nothing to lose, so any model may pass `--max-drop` against it.",
        advice="Check the preprocessing, and that the labels number the classes as the model does.",
        leads=True,
    ),
    Entry(
        "score-assumed",
        "warning",
        "An assumption behind the score",
        "fairlap had to choose which output to score, or which way the user's function is better.",
        advice="If that is wrong, give `--metric file.py:function`, and set `function.lower_is_better` in the file.",
    ),
    Entry(
        "not-scored",
        "warning",
        "The labels were not used",
        "The samples have labels that don't fit the model, so `compare` took only their inputs.",
        advice="If the labels aren't meant for this model, there is nothing to do.",
    ),
    Entry(
        "scores-unpaired",
        "warning",
        "Scores are not compared",
        "Two cases were scored on different samples or by different functions, so their difference means nothing.",
        advice="Give both models to one `fairlap eval`.",
    ),
]
