"""What `offspan teach` gets for its questions, against random ones. It prints Markdown."""

import argparse
import logging
import random
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

import offspan
from benchmarks.measuring import print_table
from offspan.corpora.comma import Language, read_comma
from offspan.corpora.sources import read_sources
from offspan.inference.fast_paths import comment_probabilities
from offspan.light.starting import Start
from offspan.reading.splitting import source_splits
from offspan.schema import Comment, InputRow, Task
from offspan.text.fingerprints import stable_random
from offspan.training import teaching
from offspan.training.questions import Questions
from offspan.training.teachers import ABUSE, Answer

_LANGUAGES: tuple[Language, ...] = ("hindi", "bangla", "meitei")
_CLEAN = {"aggression": "NAG", "gender": "NGEN", "communal": "NCOM"}
_SCORED_SHARE = 0.2
_CLASSIFIER, _SHORT, _SCORED_COMMENTS = "unitary/toxic-bert", 100, 1000


class StandIn:
    """Answers with people's labels, of which a share is turned into the other label."""

    name = "people"
    tasks: Sequence[Task] = (ABUSE,)

    def __init__(self, truth: Mapping[str, bool], wrong: float, seed: int) -> None:
        self.identity: Mapping[str, object] = {}
        self._truth, self._wrong, self._seed = truth, wrong, seed

    def ask(self, text: str, is_first: bool = False) -> Answer:
        is_wrong = stable_random(text, f"wrong {self._seed}") < self._wrong
        return Answer("labelled", {ABUSE.name: ABUSE.labels[self._truth[text] != is_wrong]})

    def preview(self, texts: Sequence[str], questions: int) -> str:
        return self.name


def trial(
    truth: Mapping[str, bool], wrong: float, seed: int, budget: int, start: Start | None
) -> list[float]:
    """The average precision of each column of the table, on a random fifth of the comments."""
    texts = [row.text for row in teaching.shuffled_pool(_rows(list(truth)), len(truth))]
    random.Random(seed).shuffle(texts)
    cut = round(_SCORED_SHARE * len(texts))
    scored, pool, teacher = texts[:cut], _rows(texts[cut:]), StandIn(truth, wrong, seed)
    gold = [truth[text] for text in scored]

    def score(comments: Sequence[Comment]) -> float:
        model = teaching.student([ABUSE], comments, start)
        found = comment_probabilities(model, scored, model.tasks)[ABUSE.name]
        return float(average_precision_score(gold, found[:, 1]))

    with TemporaryDirectory() as folder:
        questions = Questions(Path(folder, "answers.jsonl"), teacher, budget)
        picked, _ = teaching.ask_in_rounds(questions, pool, start)
    at_random = [Comment(row.id, row.text, teacher.ask(row.text).labels) for row in pool]
    # `fit` holds out a fifth of a file's labels.
    counts = [round(budget * more * used) for more in (1, 1.5) for used in (0.8, 1)]
    return [score(teaching.divide(picked)[0]), *(score(at_random[:n]) for n in counts), fmean(gold)]


def people(budget: int, seeds: int, task: str, shares: Sequence[float]) -> None:
    """ComMA's labels stand in for the teacher. `base` has not seen its comments."""
    more, start = round(1.5 * budget), teaching.start_of("base", [ABUSE])
    header = ["Comments", f"`teach`, {budget:,}"]
    header += [f"{n:,} random{how}" for n in (budget, more) for how in (", `fit`", ", all train")]
    for wrong in shares:
        rows = []
        for language in _LANGUAGES:
            comments = [c for part in ("train", "val", "test") for c in read_comma(language, part)]
            truth = {c.text: c.labels[task] != _CLEAN[task] for c in comments}
            found = [trial(truth, wrong, seed, budget, start) for seed in range(seeds)]
            rows.append([language, *(f"{x:.3f}" for x in np.mean(found, axis=0))])
        title = f"Average precision with {wrong:.0%} wrong answers; the mean of {seeds} seeds"
        print_table(title, [*header, "Constant"], rows)


def classifier(budget: int, run_dir: Path) -> None:
    """A real teacher on short English comments. `base` has seen them, so the fit starts anew."""
    sources = read_sources([{"corpus": "convabuse"}, {"corpus": "wikipedia-talk"}])
    parts = (part for source in sources for part in source_splits(source).labelled.values())
    texts = [comment.text for part in parts for comment in part if len(comment.text) <= _SHORT]
    rows = teaching.shuffled_pool(_rows(texts), len(texts))
    scored, pool = rows[-_SCORED_COMMENTS:], [row.text for row in rows[:-_SCORED_COMMENTS]]
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        offspan.teach(pool, teacher=_CLASSIFIER, budget=budget, run_dir=run_dir, start_from=None)

    def flags(name: str | Path) -> list[bool]:
        results = (model := offspan.load(name)).label([row.text for row in scored])
        return [any(task.flags(x.labels[task.name]) for task in model.tasks) for x in results]

    gold = flags(_CLASSIFIER)
    answers = {"`teach`": flags(run_dir / "model"), "Always clean": [False] * len(gold)}
    table = [
        [name, f"{np.equal(gold, own).mean():.1%}", f"{f1_score(gold, own):.3f}"]
        for name, own in answers.items()
    ]
    title = f"{budget:,} questions among {len(pool):,} comments, scored on {len(gold):,} others"
    print_table(title, ["Answers", f"Agreement with `{_CLASSIFIER}`", "F1 of its flags"], table)


def _rows(texts: Sequence[str]) -> list[InputRow]:
    return [InputRow(str(number), text) for number, text in enumerate(texts)]


def main() -> None:
    """Run one of the two jobs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["people", "classifier"])
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3, help="for people")
    parser.add_argument("--task", choices=_CLEAN, default="aggression", help="for people")
    parser.add_argument("--wrong", type=float, nargs="+", default=[0, 0.1], help="for people")
    parser.add_argument("--run_dir", type=Path, default="runs/bench-teach", help="for classifier")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    if options.job == "people":
        people(options.budget, options.seeds, options.task, options.wrong)
    else:
        classifier(options.budget, options.run_dir)


if __name__ == "__main__":
    main()
