"""Labelling the Tamil comments that `suggest` picks, against random ones. It prints Markdown."""

import argparse
import json
import logging
import random
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve

import offspan
from benchmarks.measuring import print_table, run_python, spread
from offspan.corpora.tamil import corpus_splits
from offspan.explain.protocols import Floats, abuse_of
from offspan.predictor import Predictor
from offspan.reading.splits import Splits
from offspan.review.suggesting import suggest
from offspan.schema import OFFENSIVE, Comment

_SETTINGS = {
    "model.start_from": None,
    "wandb.mode": "disabled",
    "trainer.enable_progress_bar": False,
    "spans.methods": ["token"],
    "spans.val_count": 2,
    "spans.test_count": 2,
}


def fitted(comments: Sequence[Comment]) -> Predictor:
    """A light model, fitted as the guide does it. It holds out its own validation rows."""
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        configs = ["own_data", "overlays/light"]
        return offspan.fit(configs, list(comments), run_dir=folder, settings=_SETTINGS).model


def labelled_in_rounds(pool: Sequence[Comment], step: int, total: int) -> list[Comment]:
    """The pool's first `step` comments, and then those that each new model asks for."""
    by_id, labelled = {comment.id: comment for comment in pool}, list(pool[:step])
    unlabelled = [Comment(comment.id, comment.text) for comment in pool]
    for _ in range(step, total, step):
        found = suggest(fitted(labelled), unlabelled, step, exclude=labelled)
        labelled += [by_id[result.id] for result in found.results]
    return labelled


def scores(labelled: Sequence[Comment], splits: Splits, split: str) -> list[float]:
    """The figures of one row of the table, for a model that learns from these comments."""
    model = fitted(labelled)
    (task,) = model.tasks

    def abuse(comments: Sequence[Comment]) -> Floats:
        return abuse_of(task, model.predict_proba(comments)[task.name])

    dev, scored = splits.labelled["val"], splits.labelled[split]
    precision, recall, thresholds = precision_recall_curve(_is_abusive(dev), abuse(dev))
    best = thresholds[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]
    gold, found = _is_abusive(scored), abuse(scored)
    return [
        average_precision_score(gold, found),
        f1_score(
            gold, [task.flags(r.labels[task.name]) for r in model.label(scored)], average="macro"
        ),
        f1_score(gold, found >= best, average="macro"),
        float(np.mean(_is_abusive(labelled))),
    ]


def simulate(splits: Splits, split: str, seeds: int, step: int) -> None:
    """The corpus's own labels stand in for the person who is asked."""
    figures: dict[str, list[list[float]]] = {}
    for seed in range(seeds):
        pool = random.Random(seed).sample(splits.labelled["train"], len(splits.labelled["train"]))
        choices = {f"{6 * step:,} suggested": labelled_in_rounds(pool, step, 6 * step)}
        choices |= {f"{count:,} at random": pool[:count] for count in (6 * step, 10 * step)}
        for name, labelled in choices.items():
            figures.setdefault(name, []).append(scores(labelled, splits, split))
    rows = [[name, *map(spread, zip(*runs, strict=True))] for name, runs in figures.items()]
    gold = _is_abusive(splits.labelled[split])
    trivial = f"{f1_score(gold, [False] * len(gold), average='macro'):.3f}"
    rows.append(["None: always clean", f"{np.mean(gold):.3f}", trivial, trivial, "-"])
    header = ["Labels", "Average precision", "Macro F1", "With the dev threshold", "Abusive share"]
    print_table(f"On the {split} comments; the median and range of {seeds} seeds", header, rows)


def memory(model: Path, splits: Splits, lines: int) -> None:
    """Run the command on that many lines, and on a tenth as many. No two lines are the same."""
    rows, texts = [], [comment.text for comment in splits.labelled["train"]]
    with TemporaryDirectory() as folder:
        source = Path(folder, "comments.jsonl")
        for size in (lines // 10, lines):
            with source.open("w", encoding="utf-8") as file:
                for row, text in enumerate(islice(cycle(texts), size)):
                    print(json.dumps({"text": f"{text} {row}"}, ensure_ascii=False), file=file)
            command = ["suggest", str(model), str(source), f"--output={folder}/next.csv"]
            usage = run_python(["-m", "offspan", *command], {"OMP_NUM_THREADS": "1"})
            rows.append([f"{size:,}", f"{usage.seconds:.1f}", f"{usage.megabytes:.0f}"])
    print_table("`offspan suggest --count 500`", ["Lines", "Seconds", "Peak MB"], rows)


def _is_abusive(comments: Sequence[Comment]) -> list[bool]:
    return [OFFENSIVE.flags(comment.labels[OFFENSIVE.name]) for comment in comments]


def main() -> None:
    """Run one of the two jobs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["val", "test"], default="val", help="to score on")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--step", type=int, default=500, help="labels in each of six rounds")
    parser.add_argument("--memory", type=Path, metavar="MODEL", help="measure memory instead")
    parser.add_argument("--lines", type=int, default=1_000_000, help="for --memory")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    if options.memory:
        memory(options.memory, corpus_splits(), options.lines)
    else:
        simulate(corpus_splits(), options.split, options.seeds, options.step)


if __name__ == "__main__":
    main()
