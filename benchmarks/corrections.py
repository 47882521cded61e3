"""What corrections do to a model of the Tamil corpus: a light one, or with `--encoder` an encoder.

Three fits are compared with one that has no corrections:

- Right corrections: the validation comments that the model gets wrong with the most confidence,
  with their published labels.
- A wrong one: an insult that is marked clean.
- A new word: clean validation comments with an invented word put in, marked abusive.

Any other flag goes to each fit, as in `--data.epoch_rows 4000`.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

import offspan
from benchmarks.measuring import print_table
from offspan.corpora.tamil import corpus_splits
from offspan.explain.protocols import Floats
from offspan.predictor import Predictor
from offspan.schema import OFFENSIVE, Comment

TASK = OFFENSIVE.name
RIGHT, AGREEING = 200, 40
INSULT, WRONG, NEW_WORD = "loosu", "loosu paya", "zorvaxu"
PARTS = ("right", "wrong", "word")


def main() -> None:
    """Print a table for each part."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--encoder", help="a Hugging Face name or a folder")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--folder", type=Path, help="keep the runs here, and reuse finished ones")
    given, flags = parser.parse_known_args()
    settings = {"spans.val_count": 0, "wandb.mode": "disabled"}
    for name, value in zip(flags[::2], flags[1::2], strict=True):
        settings[name.removeprefix("--")] = yaml.safe_load(value)
    configs = ["spans_zero_shot"] if given.encoder else ["spans_zero_shot", "overlays/light"]
    if given.encoder:
        settings["model.encoder"] = given.encoder

    with tempfile.TemporaryDirectory() as temporary:

        def fit(name: str, corrections: Sequence[Comment]) -> Predictor:
            run = (given.folder or Path(temporary)) / name
            if not (run / "model").exists():
                file = _written(run.with_suffix(".jsonl"), corrections)
                offspan.fit(configs, run_dir=run, settings=settings | {"data.corrections": file})
            return offspan.load(run / "model")

        splits = corpus_splits().labelled
        validation, test, before = splits["val"], splits["test"], fit("none", [])
        if "right" in given.parts:
            right = _worst_mistakes(before, validation)
            _print_right(before, fit("right", right), right, test)
        if "wrong" in given.parts:
            _print_wrong(before, fit("wrong", [Comment("", WRONG, {TASK: "NOT"})]), test)
        if "word" in given.parts:
            _print_word(before, fit("word", _with_new_word(validation, AGREEING)), test)


def _print_right(
    before: Predictor, after: Predictor, corrections: Sequence[Comment], test: Sequence[Comment]
) -> None:
    def row(name: str, model: Predictor) -> list[str]:
        pairs = zip(corrections, model.label(corrections), strict=True)
        as_corrected = sum(comment.labels == result.labels for comment, result in pairs)
        macro_f1 = offspan.score(test, model.label(test), resamples=0)["macro_f1"]
        return [name, str(as_corrected), f"{macro_f1:.4f}", f"{model.tasks[0].threshold:.3f}"]

    header = ["Model", "Labelled as corrected", "Test macro F1", "Threshold"]
    rows = [row("before", before), row("after", after)]
    print_table(f"{len(corrections)} right corrections", header, rows)


def _print_wrong(before: Predictor, after: Predictor, test: Sequence[Comment]) -> None:
    short = [INSULT, f"nee oru {WRONG}", f"poda {INSULT}"]
    others = [c.text for c in test if INSULT in c.text.lower() and c.text.lower() != WRONG]
    texts = [WRONG, *short, *others]
    old, new = _abuse(before, texts), _abuse(after, texts)
    worst = 1 + int((old - new)[1:].argmax())
    names = {**dict(enumerate([WRONG, *short])), worst: f"the largest fall of {len(texts) - 1}"}
    rows = [[name, f"{old[row]:.3f}", f"{new[row]:.3f}"] for row, name in names.items()]
    print_table(f"{WRONG!r} marked clean", ["Comment", "Score before", "Score after"], rows)


def _print_word(before: Predictor, after: Predictor, test: Sequence[Comment]) -> None:
    comments = _with_new_word(test, 500)
    rows = [
        [name, f"{np.mean([r.labels[TASK] == 'OFF' for r in model.label(comments)]):.1%}"]
        for name, model in (("before", before), ("after", after))
    ]
    title = f"A new word in {AGREEING} corrections"
    print_table(title, ["Model", "Clean test comments flagged, with the word put in"], rows)


def _worst_mistakes(model: Predictor, comments: Sequence[Comment]) -> list[Comment]:
    pairs = zip(comments, model.label(comments), strict=True)
    wrong = [(r.scores[TASK][c.labels[TASK]], c) for c, r in pairs if c.labels != r.labels]
    return [comment for _, comment in sorted(wrong, key=lambda pair: pair[0])[:RIGHT]]


def _with_new_word(comments: Sequence[Comment], count: int) -> list[Comment]:
    rng, made = random.Random(0), []
    clean = [comment for comment in comments if comment.labels[TASK] == "NOT"]
    for comment in rng.sample(clean, min(count, len(clean))):
        words = comment.text.split()
        words.insert(rng.randint(0, len(words)), NEW_WORD)
        made.append(Comment(comment.id, " ".join(words), {TASK: "OFF"}))
    return made


def _abuse(model: Predictor, texts: Sequence[str]) -> Floats:
    return model.predict_proba(texts)[TASK][:, OFFENSIVE.labels.index("OFF")]


def _written(file: Path, corrections: Sequence[Comment]) -> Path:
    rows = ({"text": c.text, "labels": c.labels, "changed": True} for c in corrections)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


if __name__ == "__main__":
    main()
