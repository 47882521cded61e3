"""How many corrections the light model learns on the Tamil corpus, and what they cost the test.

The corrections are validation comments that the model gets wrong, with their published labels.
"""

import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

import offspan
from benchmarks.measuring import print_table
from offspan.corpora.tamil_splits import corpus_splits
from offspan.predictor import Predictor
from offspan.schema import Comment

COUNT = 43


def main() -> None:
    """Print a row for each set of corrections."""
    splits = corpus_splits()
    with tempfile.TemporaryDirectory() as folder:
        before = _fit(Path(folder, "before"), [])
        validation = splits.labelled["val"]
        pairs = zip(validation, before.label(validation), strict=True)
        doubts = [(r.scores["offensive"][c.labels["offensive"]], c, r) for c, r in pairs]
        wrong = [c for _, c, r in sorted(doubts, key=lambda d: d[0]) if c.labels != r.labels]
        choices = {
            f"{COUNT} mistakes at random": random.Random(0).sample(wrong, COUNT),
            f"the {COUNT} most confident": wrong[:COUNT],
            "the 200 most confident": wrong[:200],
        }
        test = splits.labelled["test"]
        rows = [["none", "", f"{_macro_f1(before, test):.3f}"]]
        for name, corrections in choices.items():
            model = _fit(Path(folder, name), corrections)
            pairs = zip(corrections, model.label(corrections), strict=True)
            learnt = sum(comment.labels == result.labels for comment, result in pairs)
            rows.append([name, str(learnt), f"{_macro_f1(model, test):.3f}"])
    print_table("The light model", ["Corrections", "Learnt", "Test macro F1"], rows)


def _fit(folder: Path, corrections: Sequence[Comment]) -> Predictor:
    file = folder.with_suffix(".jsonl")
    rows = ({"text": comment.text, "labels": comment.labels} for comment in corrections)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = {"data.corrections": file, "spans.val_count": 0, "wandb.mode": "disabled"}
    return offspan.fit(
        ["spans_zero_shot", "overlays/light"], run_dir=folder, settings=settings
    ).model


def _macro_f1(model: Predictor, comments: Sequence[Comment]) -> float:
    return float(offspan.score(comments, model.label(comments))["macro_f1"])


if __name__ == "__main__":
    main()
