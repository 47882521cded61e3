"""What tuning on the Tamil dev file gives on the test set, and what word lists cost."""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

import numpy as np

import offspan
from benchmarks.measuring import print_table, spread
from offspan.corpora.tamil import corpus_splits
from offspan.predictor import Predictor
from offspan.reading.splits import Splits
from offspan.review.tuning import tune
from offspan.scoring.operating_points import Curve
from offspan.scoring.probability_calibration import calibration_error
from offspan.text.cleaning import Cleaning
from offspan.text.word_lists import term_keys

_TARGETS = [
    ("min_precision", 0.7),
    ("min_precision", 0.8),
    ("min_recall", 0.9),
    ("false_alarm_rate", 0.05),
    ("false_alarm_rate", 0.01),
]
_TERMS, _TEXTS_IN_A_ROUND = 100_000, 4096
_METHODS = ("predict_proba", "label", "explain")


def quality(model: Predictor, splits: Splits) -> None:
    """The calibration error on the test set, and whether each target holds there."""
    (task,), dev, test = model.tasks, splits.labelled["val"], splits.labelled["test"]
    truth = np.array([task.flags(comment.labels[task.name]) for comment in test])

    def row(name: str, scores: Sequence[float], threshold: float | None) -> list[str]:
        point = Curve.of(scores, truth).at(threshold or 0.5)
        shares = (point.precision, point.recall, point.false_alarm_rate)
        figures = [calibration_error(scores, truth), float(np.mean((scores - truth) ** 2))]
        return [
            name,
            *(f"{figure:.3f}" for figure in figures),
            *(f"{share.value:.1%}" if share else "-" for share in shares),
        ]

    models = {"Not tuned": model, "No target": tune(model, dev)}
    for name, value in _TARGETS:
        models[f"`--{name} {value}`"] = tune(model, dev, **{name: value})  # type: ignore[arg-type]
    rows = [
        row(name, [result.abuse(task) for result in each.label(test)], each.tasks[0].threshold)
        for name, each in models.items()
    ]
    usual = float(np.mean([task.flags(comment.labels[task.name]) for comment in dev]))
    rows.append(row("Always the dev file's share of abuse", [usual] * len(test), None))
    header = ["", "Calibration error", "Brier score", "Precision", "Recall", "False alarms"]
    print_table(f"Tuned on {len(dev):,} comments, scored on {len(test):,} others", header, rows)


def speed(folder: str, splits: Splits, rounds: int) -> None:
    """Time the model with and without lists. Each round has comments of its own."""
    rng, texts = Random(0), [comment.text for comment in splits.labelled["train"]]
    rng.shuffle(texts)
    folded = Cleaning(fold=True).texts(texts)
    counts = Counter(word for text in folded for word in text.casefold().split())
    words = sorted(word for word in counts if word.isalpha())
    made_up = _made_up_terms(words, rng)
    rare = [word for word in words if counts[word] <= 20]
    plain, rows = offspan.load(folder), []
    for real in (0, 400, 2000):
        given = [*rng.sample(rare, real), *made_up]
        terms = list(dict(zip(term_keys(given), given, strict=True)).values())[:_TERMS]
        started = time.perf_counter()
        listed = offspan.load(folder, always_flag=terms[::2], never_flag=terms[1::2])
        loading = time.perf_counter() - started
        assert listed.steering.lists
        share = len(listed.steering.lists.find(texts)) / len(texts)
        batches = [texts[i * _TEXTS_IN_A_ROUND :][:_TEXTS_IN_A_ROUND] for i in range(rounds)]
        ratios = [
            spread(
                _seconds(getattr(listed, name), batch) / _seconds(getattr(plain, name), batch)
                for batch in batches
            )
            for name in _METHODS
        ]
        rows.append([f"{share:.1%}", f"{loading:.1f} s", *ratios])
    header = ["Comments with a term", "Loading", *(f"`{name}`" for name in _METHODS)]
    print_table(f"The time with {_TERMS:,} terms, as a multiple of that without", header, rows)


def _made_up_terms(words: Sequence[str], rng: Random) -> list[str]:
    """Words made from two real ones, and for each four of them a phrase of real words."""
    terms = [
        " ".join(rng.choices(words, k=rng.randint(2, 3)))
        if place % 5 == 0
        else "".join(rng.choices(words, k=2))
        for place in range(2 * _TERMS)
    ]
    return [term for term in terms if len(term) < 40]


def _seconds(work: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    started = time.perf_counter()
    work(texts)
    return time.perf_counter() - started


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a light model of the Tamil corpus")
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 8))
    options, splits = parser.parse_args(), corpus_splits()
    quality(offspan.load(options.model), splits)
    speed(options.model, splits, options.rounds)


if __name__ == "__main__":
    main()
