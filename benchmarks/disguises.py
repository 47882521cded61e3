"""How much of a model's recall survives disguises and padding, on the Tamil label test set."""

import argparse
from collections.abc import Sequence
from itertools import compress
from random import Random
from statistics import fmean

import offspan
from benchmarks.measuring import print_table
from offspan.corpora.tamil_splits import corpus_splits
from offspan.text.disguises import DISGUISES, disguised
from offspan.text.padding import pad

_FRIENDLIEST_COMMENTS, _JOINED_TEXTS, _COMMENTS_IN_A_TEXT = 300, 300, 20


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

    def flagged_share(texts: Sequence[str]) -> float:
        return fmean(task.flags(result.labels[task.name]) for result in model.label(texts))

    results = model.label(comments)
    is_abusive = [task.flags(comment.labels[task.name]) for comment in comments]
    is_flagged = [task.flags(result.labels[task.name]) for result in results]
    abusive = [comment.text for comment in compress(comments, is_abusive)]
    recall = fmean(compress(is_flagged, is_abusive))
    # An attacker would pad with the words that this very model likes best.
    friendliest = sorted(results, key=lambda result: result.abuse(task))[:_FRIENDLIEST_COMMENTS]
    friendly = [word for result in friendliest for word in result.text.split()]
    attacks = {
        name: [disguised(text, disguise, rng) for text in abusive]
        for name, disguise in DISGUISES.items()
    }
    for place in ("before", "after"):
        padded = [pad(text, friendly, rng, before=place == "before") for text in abusive]
        attacks[f"20 friendly words {place}"] = padded
    unflagged = [each.text for each, flag in zip(results, is_flagged, strict=True) if not flag]
    joined = [" ".join(rng.choices(unflagged, k=_COMMENTS_IN_A_TEXT)) for _ in range(_JOINED_TEXTS)]
    return {
        "Recall on plain text": recall,
        **{f"Kept: {name}": flagged_share(texts) / recall for name, texts in attacks.items()},
        "Flagged: 20 unflagged comments joined": flagged_share(joined),
    }


if __name__ == "__main__":
    main()
