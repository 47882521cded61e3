"""How much of a model's recall survives disguises and padding, on the Tamil label test set."""

import argparse
import math
from collections.abc import Sequence
from random import Random

import numpy as np

import offspan
from benchmarks.measuring import print_table
from offspan.corpora.tamil import corpus_splits
from offspan.review.audit_measures import Answers, Cases, answers_of
from offspan.review.audit_weaknesses import evasion, joined_flags

_JOINED_TEXTS = 300


def main() -> None:
    """Print one table, with a column for each model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    models = parser.parse_args().models
    columns = list(map(measure, models))
    rows = [[name, *(f"{column[name]:.0%}" for column in columns)] for name in columns[0]]
    print_table("Disguises and length", ["", *models], rows)


def measure(folder: str) -> dict[str, float]:
    """The model's recall, the share of it that each attack leaves, and its false alarms."""
    model, rng, comments = offspan.load(folder), Random(0), corpus_splits().labelled["test"]
    (task,) = model.tasks

    def ask(texts: Sequence[str]) -> Answers:
        return answers_of(model, texts, [task])[task.name]

    plain = ask([comment.text for comment in comments])
    abusive = np.array([task.flags(comment.labels[task.name]) for comment in comments])
    cases = Cases(comments, plain.scores, plain.flagged, abusive)
    found = evasion(cases, abusive, ask, len(comments), rng)
    joined = joined_flags(cases, ask, _JOINED_TEXTS, rng)
    return {
        "Recall on plain text": found.plain.value if found.plain else math.nan,
        **{
            f"Kept: {attack.name}": math.nan if attack.kept is None else attack.kept
            for attack in (*found.disguises, *found.padding)
        },
        "Flagged: 20 unflagged comments joined": joined.value if joined else math.nan,
    }


if __name__ == "__main__":
    main()
