"""How often the intervals of `eval` hold the true difference between two models' scores, by simulation.

`python benchmarks/score_coverage.py` takes about two minutes, and needs no quiet machine.
"""

from functools import cache

import numpy as np

from fairlap.quality import scores
from fairlap.quality.custom import OwnFunction
from fairlap.quality.intervals import Flips, paired, score_bounds

TARGET = 0.94
SIZES = (50, 200, 1000, 5000, 50_000)
POPULATION = 400_000
# The share of samples that the second model gets badly wrong, and the noise that it adds to all the others.
CHANGES = {"rare faults": (0.01, 0), "slight noise": (0, 0.1), "much noise": (0.05, 0.7)}


@cache
def flip_bounds(lost: int, gained: int, samples: int) -> tuple[float, float]:
    return Flips(lost, gained, samples).bounds()


def flip_coverage(samples: int, random: np.random.Generator) -> float:
    """Returns the lowest coverage for accuracy, from half a lost answer in all to 50, and up to as many gained."""
    found = []
    for expected in (0.5, 1, 2, 3, 4, 6, 10, 20, 50):
        for gains in (0, 0.1, 0.3, 1):
            lost = min(expected / samples, 0.4)
            draws = random.multinomial(samples, [lost, lost * gains, 1 - lost - lost * gains], 20_000)
            tables, counts = np.unique(draws[:, :2], axis=0, return_counts=True)
            bounds = np.array([flip_bounds(*table, samples) for table in tables.tolist()])
            truth = lost * gains - lost
            found.append(counts[(bounds[:, 0] <= truth) & (truth <= bounds[:, 1])].sum() / counts.sum())
    return min(found)


def population(classes: int, change: tuple[float, float], random: np.random.Generator) -> list[np.ndarray]:
    """Returns labels and two models' outputs. With no classes, they are numbers with heavy-tailed errors."""
    if classes:
        labels = random.choice(classes, POPULATION, p=(odds := np.linspace(2, 1, classes)) / odds.sum())
        base = random.normal(size=(POPULATION, classes)) + 2.2 * np.eye(classes)[labels]
    else:
        labels = random.normal(size=POPULATION)
        base = (labels + 0.4 * random.standard_t(5, POPULATION))[:, None]
    faulty = random.random((POPULATION, 1)) < change[0]
    return [labels, base, np.where(faulty, -base, base + change[1] * random.normal(size=base.shape))]


def mean_iou(labels: np.ndarray, outputs: np.ndarray) -> scores.Score:
    """Each mask is all of one class, which makes its pixels as dependent as they can be."""
    mask, answer = np.eye(5)[labels], np.eye(5)[outputs.argmax(axis=1)]
    groups = min(len(labels), 1000)
    shared, either = (each.reshape(-1, groups, 5).sum(axis=0) for each in (mask * answer, np.maximum(mask, answer)))
    return scores.mean_iou(shared, either)


def own(labels: np.ndarray, outputs: np.ndarray) -> scores.Score:
    function = OwnFunction(lambda labels, answers: answers[labels == 1].mean(), lower_is_better=False)
    return function.score({"label": labels, "0": outputs.argmax(axis=1)}).scores["custom_score"]


SCORES = {
    "F1, 2 classes": (2, lambda labels, outputs: scores.f1(labels, outputs.argmax(axis=1), 2)),
    "F1, 5 classes": (5, lambda labels, outputs: scores.f1(labels, outputs.argmax(axis=1), 5)),
    "ROC AUC": (2, lambda labels, outputs: scores.roc_auc(labels, outputs[:, 1:] - outputs[:, :1])),
    "Mean IoU": (5, mean_iou),
    "Mean absolute error": (0, lambda labels, outputs: scores.mean_of(abs(outputs[:, 0] - labels))),
    "Root mean squared error": (0, lambda labels, outputs: scores.root_mean((outputs[:, 0] - labels) ** 2)),
    "Correlation": (0, lambda labels, outputs: scores.correlation(labels, outputs[:, 0])),
    "A user's function (recall)": (2, own),
}


def coverage(name: str, samples: int, trials: int, random: np.random.Generator) -> tuple[float, float]:
    """Returns the lowest coverage of the difference over the kinds of change, and that of one model's score."""
    score, differences, singles = SCORES[name][1], [], []
    for labels, sides, truths in worlds(name):
        held = 0
        for _ in range(trials):
            drawn = random.integers(POPULATION, size=samples)
            base, new = (score(labels[drawn], outputs[drawn]) for outputs in sides)
            low, high = paired(new.value - base.value, base.values, new.values, samples).bounds()
            held += low <= truths[1] - truths[0] <= high
            low, high = score_bounds(base.value, base.values, samples)
            singles.append(low <= truths[0] <= high)
        differences.append(held / trials)
    return min(differences), float(np.mean(singles))


@cache
def worlds(name: str) -> list[tuple[np.ndarray, list[np.ndarray], list[float]]]:
    classes, score = SCORES[name]
    made = [population(classes, change, np.random.default_rng(1)) for change in CHANGES.values()]
    return [(labels, sides, [score(labels, outputs).value for outputs in sides]) for labels, *sides in made]


def main() -> None:
    random = np.random.default_rng(0)
    print(f"Lowest coverage of the difference (and that of one score). The target is {TARGET:.0%}.")
    print(f"{'Samples':28}", *(f"{size:>15,}" for size in SIZES))
    print(f"{'Accuracy':28}", *(f"{flip_coverage(size, random):15.1%}" for size in SIZES), flush=True)
    for name in SCORES:
        # So many trials tell 95% from 93%, and larger sets would take minutes for each score.
        sizes = SIZES[:3] if SCORES[name][1] is own else SIZES[:4]
        found = (coverage(name, size, 500 if SCORES[name][1] is own else 2000, random) for size in sizes)
        print(f"{name:28}", *(f"{both:7.1%} ({one:.1%})" for both, one in found), flush=True)
        worlds.cache_clear()


if __name__ == "__main__":
    main()
