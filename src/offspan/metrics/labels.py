"""The label scores and the thresholds of a validation or a test, from the model's answers."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, product

from offspan.explain.readings import Probabilities
from offspan.schema import Comment, Task
from offspan.scoring.labels import confusion, label_scores, trivial_answers
from offspan.scoring.operating_points import fit_threshold

Answers = Sequence[tuple[Comment, Probabilities]]


def scores_to_log(tasks: Sequence[Task], answers: Answers) -> dict[str, float]:
    """`label_scores` of the model and of the baselines, each source's, and the thresholds.

    Under `confusion/TASK/GOLD/PREDICTED` is a share of the comments.
    """
    gold = [comment.labels for comment, _ in answers]
    predicted = [{task.name: task.decide(p[task.name]) for task in tasks} for _, p in answers]
    scores = label_scores(tasks, gold, predicted)
    counts = {task.name: Counter(labels.get(task.name) for labels in gold) for task in tasks}
    for baseline, answer in trivial_answers(tasks, counts).items():
        found = label_scores(tasks, gold, [answer] * len(gold))
        scores |= {f"{k}/{baseline}": x for k, x in found.items() if not k.startswith("count/")}
    has_sources = any(comment.source for comment, _ in answers)
    for task in tasks:
        cells = list(chain(*confusion(task, gold, predicted)))
        for (truth, label), count in zip(product(task.labels, repeat=2), cells, strict=True):
            if any(cells):
                scores[f"confusion/{task.name}/{truth}/{label}"] = count / sum(cells)
        if task.threshold is not None:
            scores[f"threshold/{task.name}"] = task.threshold
        if has_sources:
            scores |= _source_scores(task, _labelled_for(task, answers))
    return {key: float(score) for key, score in scores.items()}


def fit_thresholds(
    tasks: Sequence[Task], answers: Answers, false_alarm_rate: float | None, macro: bool
) -> dict[str, float | None]:
    """`fit_threshold` for each task that has a clean label."""
    thresholds = {}
    for task in (task for task in tasks if task.clean):
        known = _labelled_for(task, answers)
        abuse = [task.abuse(probabilities[task.name]) for _, probabilities in known]
        abusive = [task.flags(comment.labels[task.name]) for comment, _ in known]
        thresholds[task.name] = fit_threshold(abuse, abusive, false_alarm_rate, macro)
    return thresholds


def _labelled_for(task: Task, answers: Answers) -> Answers:
    return [(comment, p) for comment, p in answers if task.name in comment.labels]


def _source_scores(task: Task, answers: Answers) -> dict[str, float]:
    """Under keys such as `source/forum/macro_f1/toxic`."""
    scores: dict[str, float] = {}
    for source in dict.fromkeys(comment.source for comment, _ in answers):
        own = [(comment, p[task.name]) for comment, p in answers if comment.source == source]
        gold = [comment.labels for comment, _ in own]
        found = label_scores([task], gold, [{task.name: task.decide(p)} for _, p in own])
        keys = [f"false_alarm_rate/{task.name}", f"detection_rate/{task.name}"]
        shown = {key: found[key] for key in keys if key in found}
        shown[f"comments/{task.name}"] = len(gold)
        counts = Counter(labels[task.name] for labels in gold)
        if len(counts) > 1:  # With one class, F1 says nothing that those two do not.
            key, always = f"macro_f1/{task.name}", {task.name: counts.most_common(1)[0][0]}
            shown[key] = found[key]
            shown[f"{key}/majority"] = label_scores([task], gold, [always] * len(gold))[key]
        scores |= {f"source/{source or 'corpus'}/{key}": x for key, x in shown.items()}
    return scores
