"""Scoring one method's spans, and the trivial baselines, on the same comments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from offspan.explain.extraction import Explanation, explain
from offspan.explain.faithfulness import Faithfulness, measure_faithfulness
from offspan.explain.methods import Method
from offspan.explain.protocols import Backend
from offspan.explain.readings import read
from offspan.schema import Comment, Result, Task
from offspan.scoring.reports import score_spans
from offspan.scoring.spans import SpanPair


@dataclass(frozen=True)
class Finding:
    """A comment's explanation, and its faithfulness for each task that was explained."""

    comment: Comment
    explanation: Explanation
    faithfulness: Mapping[str, Faithfulness]

    @property
    def result(self) -> Result:
        return self.explanation.result


def examine(classifier: Backend, method: Method, trust_gold: bool, comment: Comment) -> Finding:
    """Explain a comment.

    With `trust_gold`, a comment that has gold spans is explained even if it is predicted clean.
    """
    (reading,) = read(classifier, [comment], token_scores=method.uses_token_head)
    known = trust_gold and any(comment.spans.values())
    explanation = explain(
        classifier, method, reading, all_spans=known, words=any(comment.spans.values())
    )
    result = explanation.result
    faithfulness = {
        task.name: measure_faithfulness(classifier, reading, task, result.spans_of(task.name))
        for task in classifier.tasks
        if (known and task.name in comment.spans) or task.flags(result.labels[task.name])
    }
    return Finding(comment, explanation, faithfulness)


def span_scores(
    method: str,
    findings: Sequence[Finding],
    clean: Sequence[Finding],
    tasks: Sequence[Task],
    lexicon: frozenset[str],
) -> dict[str, float]:
    """Scores under `MEASURE[/TASK]/METHOD[/BASELINE]`. The task is named if there are several.

    Args:
        clean: Findings on clean comments, which should have no span.
    """
    scores = {f"comments/{method}": float(len(findings))}
    for task in (task for task in tasks if task.clean):
        system = f"{task.name}/{method}" if len(tasks) > 1 else method
        for baseline, measures in _task_scores(task, findings, clean, lexicon).items():
            end = f"{system}/{baseline}" if baseline else system
            scores |= {f"{measure}/{end}": score for measure, score in measures.items()}
    return scores


def _task_scores(
    task: Task, findings: Sequence[Finding], clean: Sequence[Finding], lexicon: frozenset[str]
) -> dict[str | None, dict[str, float]]:
    """The scores of the model, under `None`, and of each baseline."""
    scores: dict[str | None, dict[str, float]] = {None: {}}
    annotated = [each for each in findings if task.name in each.comment.spans]
    if annotated:
        scores = _report_scores(
            [SpanPair.of(x.comment, x.result, task) for x in annotated], lexicon
        )
    # This measure is taken on the comments with a clean label, which every corpus has.
    unmarked = [
        SpanPair.of(replace(x.comment, spans={task.name: ()}), x.result, task) for x in clean
    ]
    on_clean = _report_scores(unmarked, lexicon) if unmarked else {}
    for system, own in scores.items():
        own.pop("clean_marked_share", None)
        if on_clean:
            own["clean_marked_share"] = on_clean[system]["clean_marked_share"]
    if drops := [x.faithfulness[task.name] for x in findings if task.name in x.faithfulness]:
        scores[None]["explained"] = len(drops) / len(findings)
        scores[None]["comprehensiveness"] = fmean(drop.spans for drop in drops)
        scores.setdefault("random", {})["comprehensiveness"] = fmean(drop.random for drop in drops)
    errors = [e for x in findings for e in x.explanation.completeness_errors.get(task.name, ())]
    if errors:
        scores[None]["completeness_error"] = fmean(errors)
    return scores


def _report_scores(
    pairs: Sequence[SpanPair], lexicon: frozenset[str]
) -> dict[str | None, dict[str, float]]:
    report = score_spans({"model": pairs}, resamples=0, lexicon=lexicon)
    gain = {"gain_over_strongest": report.gain_over_strongest("model")}
    systems = [(None, {**report.systems["model"].scores, **gain}), *report.baselines.items()]
    return {name: dict(scores) for name, scores in systems}
