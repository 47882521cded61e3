"""`offspan.audit`: where a model goes wrong, and whether it may replace another."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np

from offspan.errors import (
    OffspanError,
    as_names,
    as_path,
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
)
from offspan.inference.pipeline import chosen_tasks
from offspan.output.files import check_output, write_text
from offspan.output.highlights import split_at_spans
from offspan.output.html import template
from offspan.predictor import Predictor, load
from offspan.reading.columns import Column, Layout, task_name
from offspan.reading.gold import Gold, read_gold
from offspan.reading.inputs import Comments
from offspan.reading.labels import LabelRules, label_key
from offspan.reading.options import ReadingArguments, check_type, layout_and_rules
from offspan.reading.term_files import TermSource, read_terms
from offspan.review.audit_checks import (
    CHECK_NAMES,
    OUTCOME_NAMES,
    CaseResults,
    Findings,
    WrongCase,
    checks,
    findings,
    gate_reasons,
    verdict,
)
from offspan.review.audit_gate import changes, lost_words
from offspan.review.audit_measures import Answers, Ask, Cases, answers_of
from offspan.review.audit_weaknesses import MOST_TERMS
from offspan.review.tuning import without_training_rows
from offspan.schema import Span, Task
from offspan.scoring.intervals import ENOUGH_COMMENTS
from offspan.tables import fold_name
from offspan.tables.formats import workbook_of

Model: TypeAlias = Predictor | str | os.PathLike[str]

SAMPLE = 500
_TERMS_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Audit:
    """What an audit found.

    Attributes:
        report: Every figure of the page, as `audit --json` prints them.
        inputs: The files and folders that were read, which `save` will not replace.
    """

    report: dict[str, Any]
    inputs: Sequence[Path] = ()

    @property
    def passed(self) -> bool:
        """Whether the new model may replace the old one. `report["gate"]` says why not."""
        require(bool(self.report["gate"]), "This audit has no gate. Pass against= and gate=True.")
        return bool(self.report["gate"]["passed"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, as one HTML file that has no script and needs no other file."""
        check_page(target := as_path(path), self.inputs)
        report, comments = self.report, self.report["comments"]
        source = "" if report["source"] == "comments" else f" of {report['source']}"  # from Python
        page = template("audit.html.jinja").render(
            title="May I ship this model?",
            notes=[f"An audit on {comments:,} comment{'s' * (comments != 1)}{source}."],
            report=report,
            verdict=verdict(report),
            check_names=CHECK_NAMES,
            outcome_names=OUTCOME_NAMES,
            pieces=lambda x: split_at_spans(x["text"], [Span(**mark) for mark in x["marks"]]),
            enough_comments=ENOUGH_COMMENTS,
        )
        write_text(target, page)


@naming_missing_libraries()
@reporting_file_errors()
def audit(
    model: Model,
    comments: Comments,
    *,
    terms: str | os.PathLike[str] | Sequence[str] | None = None,
    against: Model | None = None,
    cases: Comments | None = None,
    by: Column | None = None,
    gate: bool = False,
    task: str | Collection[str] | None = None,
    sample: int = SAMPLE,
    progress: Callable[[int], object] = lambda texts: None,
    **reading: Unpack[ReadingArguments],
) -> Audit:
    """Measure where a model goes wrong, and whether it may replace an old one.

    Args:
        model: A model, or its folder.
        comments: A path, a list of Comments, or a pandas, polars or Arrow table. With `against`
            or `terms` they need no labels, and may be a list of strings. Labelled ones that either
            model has trained on are left out.
        terms: Names or identity terms of one kind, as a file or a list, to compare.
        against: An old model, to find where the two differ.
        cases: Labelled comments that must each get their label, in any form of `comments`.
        by: Also measure each group of rows that share a value in this column.
        gate: Decide whether `model` may replace `against`. It may not if a case gets the wrong
            label, if recall or false alarms are clearly worse overall or in a group, if a word
            has stopped counting, or if the comments are too few to tell.
        task: Audit only this task, or these. A single column of labels is a single task's.
        sample: The most comments that are altered and read again for each measurement.
        progress: Is given the number of texts that have been read, after each.
        reading: How to read the comments, as with the flags `--text_column` and so on.

    Returns:
        An `Audit`, with every figure in `report`, the gate's answer in `passed`, and `save`.

    Example:
        >>> found = offspan.audit("models/new", "held_out.csv", against="models/live", gate=True)
        >>> found.passed, found.report["gate"]["reasons"]
        (False, ['These words have stopped counting: loosu.'])
        >>> found.save("audit.html")
    """
    require_number("The sample", sample, least=ENOUGH_COMMENTS, whole=True)
    check_type("progress", progress, Callable, "a function")
    check_type("gate", gate, bool, "True or False")
    require(against is not None or not gate, "A gate needs the old model. Name it with --against.")
    layout, rules = layout_and_rules(reading)
    new, old = _loaded(model), None if against is None else _loaded(against)
    wanted = chosen_tasks(new.tasks, task, "audit", "--model_clean_labels")
    names = [] if terms is None else _read_terms(terms, wanted)
    gold = read_gold(comments, wanted, layout, rules, gate or not (old or names), by)
    models = (new, old) if old else (new,)
    fresh, left_out = without_training_rows(gold, *models) if gold.abusive else (gold, None)
    tasks = [each for each in wanted if fresh.abusive is None or fresh.abusive.get(each.name)]
    require(bool(tasks), f"{gold.source} has no labelled comment that the model has not learnt.")
    known = None if cases is None else _read_cases(cases, tasks, layout, rules)
    old_tasks = _counterparts(old, tasks) if old else {}
    texts, done = [comment.text for comment in gold.comments], count(1)

    def answers(model: Predictor, texts: Sequence[str], *tasks: Task) -> dict[str, Answers]:
        return answers_of(model, texts, tasks, lambda: progress(next(done)))

    def asking(model: Predictor, task: Task) -> Ask:
        return lambda texts: answers(model, texts, task)[task.name]

    now = answers(new, texts, *tasks)
    before = answers(old, texts, *old_tasks.values()) if old else {}

    def measured(task: Task) -> Findings:
        own, ask = _comments_of(task, gold, now[task.name], fresh), asking(new, task)
        results, cleared = _case_results(new, task, known) if known else (None, set())
        theirs = compared = None
        if old:
            other = old_tasks[task.name]
            earlier = _comments_of(task, gold, before[other.name], fresh)
            theirs = Answers(earlier.scores, earlier.flagged)
            # Training rows count here: the comments that made a model drop a word are among them.
            lost = lost_words(
                _comments_of(task, gold, before[other.name]),
                _comments_of(task, gold, now[task.name]),
                asking(old, other),
                ask,
                _lists(old, other).get("always_flag", ()),
            )
            unwanted = [each for each in lost if each.word.lower() not in cleared]
            compared = changes(own, theirs, other, unwanted, len(tasks))
        found = findings(own, ask, new.classifier.cleaning, sample, names, theirs)
        return replace(found, cases=results, against=compared)

    found = {each.name: measured(each) for each in tasks}
    dropped = [x for x in old.tasks if x.clean and x not in old_tasks.values()] if old else []
    unchecked = [x.name for x in wanted if x not in tasks] + [x.name for x in dropped if not task]
    reasons = list(_gate_reasons(found, unchecked, gold.groups.keys() - fresh.groups.keys()))
    report = {
        "model": new.fingerprint,
        "folder": new.folder and str(new.folder),
        "old_model": old and old.fingerprint,
        "old_folder": old and old.folder and str(old.folder),
        "source": Path(gold.source).name,
        "comments": len(fresh.comments),
        "by": by,
        "reading": [*gold.notes, *(known.notes if known else ())],
        "training_rows": left_out,
        "gate": {"passed": not reasons, "reasons": reasons} if gate else None,
        "tasks": {
            each.name: {
                "threshold": each.threshold,
                "lists": _summary(_lists(new, each)),
                "old_lists": old and _summary(_lists(old, old_tasks[each.name])),
                "checks": list(map(asdict, checks(found[each.name]))),
                **asdict(found[each.name]),
            }
            for each in tasks
        },
    }
    return Audit(report, input_paths(model, comments, terms, against, cases))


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


def _comments_of(task: Task, gold: Gold, answers: Answers, among: Gold | None = None) -> Cases:
    """The comments that count for a task, with a model's answers."""
    labels = None if gold.abusive is None else gold.abusive[task.name]
    texts = {comment.text for comment in (among or gold).comments}
    places = range(len(gold.comments)) if labels is None else labels
    rows = [row for row in places if gold.comments[row].text in texts]
    groups = {name: np.isin(rows, members) for name, members in gold.groups.items()}
    return Cases(
        [gold.comments[row] for row in rows],
        answers.scores[rows],
        answers.flagged[rows],
        None if labels is None else np.array([labels[row] for row in rows]),
        {name: members for name, members in groups.items() if members.any()},
    )


def _read_cases(source: Comments, tasks: Sequence[Task], layout: Layout, rules: LabelRules) -> Gold:
    """The flags describe the other file. Cases that do not fit them are read without."""
    try:
        return read_gold(source, tasks, layout, rules, needs_labels=True)
    except OffspanError:
        if (layout, rules) == (Layout(), LabelRules()):
            raise
        return read_gold(source, tasks, Layout(), LabelRules(), needs_labels=True)


def _case_results(model: Predictor, task: Task, cases: Gold) -> tuple[CaseResults | None, set[str]]:
    """How the cases fare, and the texts of the clean ones in lower case.

    A case with one of the model's own labels must get that one, and any other the right side.
    """
    truths, own = (cases.abusive or {}).get(task.name, {}), {label_key(x): x for x in task.labels}
    comments, wrong = [cases.comments[row] for row in truths], []
    results = model.iter_label([comment.text for comment in comments])
    for comment, is_abusive, result in zip(comments, truths.values(), results, strict=True):
        label, given = result.labels[task.name], comment.labels[task_name(task.name)]
        exact = own.get(label_key(given))
        is_exact = exact is not None and task.flags(exact) == is_abusive
        if label != exact if is_exact else task.flags(label) != is_abusive:
            wrong.append(WrongCase(comment.id, comment.text, given, label))
    clean = {cases.comments[row].text.strip().lower() for row in truths if not truths[row]}
    return CaseResults(len(truths), wrong) if truths else None, clean


def _gate_reasons(
    found: Mapping[str, Findings], unchecked: Sequence[str], learnt_groups: Collection[str]
) -> Iterator[str]:
    """Each task's reasons, and then the tasks and groups that could not be compared."""
    for name, each in found.items():
        yield from (f"{name}: {x}" if len(found) > 1 else x for x in gate_reasons(each))
    if unchecked:
        yield (
            f"Nothing shows how the new model does on {listing(dict.fromkeys(unchecked))}. Give "
            "labels for each task, or name those that matter with --task."
        )
    if learnt_groups:
        yield f"These groups hold only training comments: {listing(sorted(learnt_groups))}."


def _lists(model: Predictor, task: Task) -> dict[str, list[str]]:
    """The model's word lists that bear on a task, unless they are empty."""
    terms = model.steering.terms
    lists = {
        "always_flag": [term for term, tasks in terms.items() if task.name in tasks],
        "never_flag": [term for term, tasks in terms.items() if not tasks],
    }
    return {name: sorted(own) for name, own in lists.items() if own}


def _summary(lists: Mapping[str, Sequence[str]]) -> dict[str, dict[str, Any]]:
    return {name: {"terms": len(own), "first": own[:_TERMS_SHOWN]} for name, own in lists.items()}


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
