"""Running an audit, and saving its page."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np

from offspan.corpora.scored.sources import Source
from offspan.corpora.term_files import TermSource, read_terms
from offspan.errors import (
    as_names,
    as_path,
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
)
from offspan.explain.steering import Steering
from offspan.explain.tasks import chosen_tasks
from offspan.output.audit_page import audit_page
from offspan.output.files import check_output, write_text
from offspan.predictor import Predictor, load
from offspan.review.arguments import ReadingArguments, check_type, layout_and_rules
from offspan.review.auditing.answers import Answers, Cases, answers_of
from offspan.review.auditing.checks import checks
from offspan.review.auditing.findings import findings
from offspan.review.auditing.terms import MOST_TERMS
from offspan.review.gold import Gold, read_gold
from offspan.review.leaks import Outcomes, warn_of_training_rows
from offspan.schema import Task
from offspan.scoring.intervals import ENOUGH_COMMENTS
from offspan.tables import fold_name
from offspan.tables.reading import workbook_of

Model: TypeAlias = Predictor | str | os.PathLike[str]

SAMPLE = 500


@dataclass(frozen=True, repr=False)
class Audit:
    """What an audit found.

    Attributes:
        report: Every figure of the page, as `audit --json` prints them.
        inputs: The files and folders that were read, which `save` will not replace.
    """

    report: dict[str, Any]
    inputs: Sequence[Path] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, as one HTML file that needs no other."""
        check_page(target := as_path(path), self.inputs)
        write_text(target, audit_page(self.report))


@naming_missing_libraries()
@reporting_file_errors()
def audit(
    model: Model,
    comments: Source,
    *,
    terms: str | os.PathLike[str] | Sequence[str] | None = None,
    against: Model | None = None,
    task: str | Collection[str] | None = None,
    sample: int = SAMPLE,
    progress: Callable[[int], object] = lambda texts: None,
    **reading: Unpack[ReadingArguments],
) -> Audit:
    """Measure where a model goes wrong, on comments that it has not trained on.

    Args:
        model: A model, or its folder.
        comments: A path, a list of Comments, or a pandas, polars or Arrow table. With `against`
            or `terms` they need no labels, and may be a list of strings.
        terms: Names or identity terms of one kind, as a file or a list, to compare.
        against: An old model, to find where the two differ.
        task: Audit only this task, or these. A single column of labels is a single task's.
        sample: The most comments that are altered and read again for each measurement.
        progress: Is given the number of texts that have been read, after each.
        reading: How to read the comments, as with the flags `--text_column` and so on.
    """
    require_number("The sample", sample, least=ENOUGH_COMMENTS, whole=True)
    check_type("progress", progress, Callable, "a function")
    layout, rules = layout_and_rules(reading)
    new, old = _loaded(model), None if against is None else _loaded(against)
    tasks = chosen_tasks(new.tasks, task, "audit", "--model_clean_labels")
    names = [] if terms is None else _read_terms(terms, tasks)
    gold = read_gold(comments, tasks, layout, rules, needs_labels=not (old or names))
    tasks = [each for each in tasks if gold.abusive is None or each.name in gold.abusive]
    old_tasks = _counterparts(old, tasks) if old else {}
    texts, done = [comment.text for comment in gold.comments], count(1)

    def answers(model: Predictor, texts: Sequence[str], *tasks: Task) -> dict[str, Answers]:
        return answers_of(model, texts, tasks, lambda: progress(next(done)))

    now = answers(new, texts, *tasks)
    leak = gold.abusive and warn_of_training_rows(new, gold.source, _outcomes(new, gold, now))
    before = answers(old, texts, *old_tasks.values()) if old else {}

    def report_on(task: Task) -> dict[str, Any]:
        labels = None if gold.abusive is None else gold.abusive[task.name]
        rows = list(range(len(texts)) if labels is None else labels)
        cases = Cases(
            [gold.comments[row] for row in rows],
            now[task.name].scores[rows],
            now[task.name].flagged[rows],
            None if labels is None else np.array(list(labels.values())),
        )
        earlier = None
        if other := old_tasks.get(task.name):
            theirs = before[other.name]
            earlier = Answers(theirs.scores[rows], theirs.flagged[rows]), other.name
        found = findings(
            cases,
            lambda texts: answers(new, texts, task)[task.name],
            new.classifier.cleaning,
            sample,
            names,
            earlier,
        )
        verdict = list(map(asdict, checks(found)))
        return {"threshold": task.threshold, "checks": verdict, **asdict(found)}

    report = {
        "model": new.fingerprint,
        "old_model": old.fingerprint if old else None,
        "source": Path(gold.source).name,
        "comments": len(texts),
        "reading": list(gold.notes),
        "training_rows": leak,
        "tasks": {each.name: report_on(each) for each in tasks},
    }
    return Audit(report, input_paths(model, comments, terms, against))


def input_paths(*given: object) -> list[Path]:
    """The files and folders among some arguments."""
    return [workbook_of(as_path(x))[0] for x in given if isinstance(x, str | os.PathLike)]


def check_page(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse a place for the page that would destroy an input, or that names another format."""
    check_output(path, inputs)
    require(
        path.suffix.lower() in ("", ".html", ".htm") and not path.is_dir(),
        f"The audit is a page, so it cannot be written to {path}. Name a file such as audit.html.",
    )


def _loaded(model: Model) -> Predictor:
    return model if isinstance(model, Predictor) else load(model)


def _read_terms(given: TermSource, tasks: Sequence[Task]) -> list[str]:
    check_type("terms", given, str | os.PathLike | list | tuple, "a file or a list of strings")
    source = given if isinstance(given, str | os.PathLike) else as_names("terms", given)
    terms = list(read_terms(tasks, source, None)) if source else []
    require(
        0 < len(terms) <= MOST_TERMS,
        f"There are {len(terms):,} terms. Give from 1 to {MOST_TERMS:,}, one on each line.",
    )
    return terms


def _outcomes(model: Predictor, gold: Gold, answers: Mapping[str, Answers]) -> Outcomes:
    """Only the flags of a model that is still as its run left it compare with its validation."""
    if model.tasks != model.classifier.tasks or model.steering != Steering():
        return {}
    return {
        task: (answers[task].flagged[list(labels)], np.array(list(labels.values())))
        for task, labels in (gold.abusive or {}).items()
    }


def _counterparts(old: Predictor, tasks: Sequence[Task]) -> dict[str, Task]:
    """The old model's task of the same name for each. One task on each side is a pair too."""
    theirs = {fold_name(task.name): task for task in old.tasks if task.clean}
    if len(theirs) == len(tasks) == 1:
        return {tasks[0].name: next(iter(theirs.values()))}
    require(
        all(fold_name(task.name) in theirs for task in tasks),
        f"The old model flags for {listing(theirs) or 'no task'}, and the new one for "
        f"{listing(task.name for task in tasks)}. Choose with --task one that can be compared.",
    )
    return {task.name: theirs[fold_name(task.name)] for task in tasks}
