"""Judging one method's spans, and the trivial baselines, on the same comments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from offspan.explain.extraction import Explanation, explain
from offspan.explain.faithfulness import Faithfulness, measure_faithfulness
from offspan.explain.methods import Method
from offspan.explain.readings import read
from offspan.metrics.spans import CharF1
from offspan.models.classifier import Classifier
from offspan.schema import Comment, Result, Span, Task
from offspan.scoring.baselines import mark_at_random, mark_everything, mark_lexicon


@dataclass(frozen=True)
class Finding:
    """A comment's explanation, and its faithfulness for each task that was explained."""

    comment: Comment
    explanation: Explanation
    faithfulness: Mapping[str, Faithfulness]

    @property
    def result(self) -> Result:
        return self.explanation.result


def examine(classifier: Classifier, method: Method, trust_gold: bool, comment: Comment) -> Finding:
    """Explain a comment. With `trust_gold`, one with gold spans is, whatever the model says."""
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
        for measure, baseline, score in _task_scores(task.name, findings, clean, lexicon):
            scores["/".join(filter(None, (measure, system, baseline)))] = score
    return scores


def _task_scores(
    task: str, findings: Sequence[Finding], clean: Sequence[Finding], lexicon: frozenset[str]
) -> Iterator[tuple[str, str | None, float]]:
    annotated = [finding for finding in findings if task in finding.comment.spans]
    for baseline, mark in _markers(task, lexicon, bool(annotated)).items():
        # Every process already holds every finding.
        metric = CharF1(sync_on_compute=False)
        for finding in annotated:
            scored = None if baseline else finding.result.words
            words = None if scored is None else [word.scores[task] for word in scored]
            metric.update(finding.comment.text, finding.comment.spans[task], mark(finding), words)
        if annotated:
            yield from ((name, baseline, score.item()) for name, score in metric.compute().items())
        if clean:
            yield "clean_marked_share", baseline, fmean(bool(mark(each)) for each in clean)
    if falls := [each.faithfulness[task] for each in findings if task in each.faithfulness]:
        yield "explained", None, len(falls) / len(findings)
        yield "comprehensiveness", None, fmean(fall.spans for fall in falls)
        yield "comprehensiveness", "random", fmean(fall.random for fall in falls)
    errors = [e for each in findings for e in each.explanation.completeness_errors.get(task, ())]
    if errors:
        yield "completeness_error", None, fmean(errors)


def _markers(
    task: str, lexicon: frozenset[str], with_baselines: bool
) -> dict[str | None, Callable[[Finding], Sequence[Span]]]:
    """What the model (under `None`) and each baseline mark in a comment."""

    def on_text(mark: Callable[[str], Sequence[Span]]) -> Callable[[Finding], Sequence[Span]]:
        return lambda finding: mark(finding.comment.text)

    baselines: dict[str | None, Callable[[Finding], Sequence[Span]]] = {
        "mark_everything": on_text(mark_everything),
        "random": on_text(mark_at_random),
        "lexicon": on_text(partial(mark_lexicon, lexicon=lexicon)),
    }
    return {None: lambda finding: finding.result.spans_of(task)} | (
        baselines if with_baselines else {}
    )
