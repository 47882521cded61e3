"""Dividing a source's comments, and holding some out where no file does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from offspan.errors import excerpt, listing, path_listing, require
from offspan.reading.corrections import corrected, read_corrections, relabelled
from offspan.reading.inputs import checked_texts, read_comment_table
from offspan.reading.report import ReadingReport
from offspan.reading.source import FLAGS, Source, opened
from offspan.reading.splits import Splits, without
from offspan.reading.training_files import (
    SourceReader,
    binary_task,
    span_task,
    without_unused_labels,
)
from offspan.schema import OFFENSIVE, Comment, Task
from offspan.text.fingerprints import fingerprint, stable_random

BY_SPANS = "span_file"
"""The source of the training rows whose labels are only implied by a file of spans."""

Parts = dict[str, list[Comment]]

_HELD_OUT = ("val", "test")
_NAMES = {"train": "training", "val": "validation", "test": "test"}
_TOO_FEW_TO_TRUST = 10


def own_splits(source: Source) -> Splits:
    """Read the only source of a fit, and return its training, validation and test comments.

    Example:
        own_splits(Source.of({"train_file": "comments.csv"})).labelled["val"]
    """
    require(
        bool(source.training_files),
        f"There is nothing to train on. Pass {FLAGS}train_file FILE or {FLAGS}span_file FILE.",
    )
    fix = f"It needs comments with spans and without, or labels from {FLAGS}train_file."
    return check_splits(
        source_splits(source, is_alone=True),
        path_listing(source.training_files),
        "Add comments with another." if "train" in source.labels else fix,
    )


def source_splits(source: Source, is_alone: bool = False) -> Splits:
    """As `own_splits`, unchecked. Beside other sources, one may have a single class."""
    tasks: tuple[Task, ...] = ()
    if "train" not in source.labels:
        name = source.span_task or OFFENSIVE.name
        tasks = (OFFENSIVE if name == OFFENSIVE.name else binary_task(name),)
    reader = SourceReader(source, tasks)
    given, corrections = reader.label_files(is_alone), read_corrections(reader)
    report, tasks = reader.report, reader.tasks
    if (train := given.pop("train", None)) is not None:
        train = relabelled(train, corrections, tasks)
        used = [*train, *corrections, *(comment for part in given.values() for comment in part)]
        tasks = tuple(without_unused_labels(task, used) for task in tasks)
    annotated = _annotated(source, tasks, reader)
    reader.finish(tasks, strict=True)
    by_spans = {part: [replace(c, spans={}) for c in each] for part, each in annotated.items()}
    if train is None:
        labelled = by_spans | given
    else:
        labelled = _divide(train, given, source)
        drawn = [c for split in _HELD_OUT if split not in source.spans for c in annotated[split]]
        kept = without(labelled["train"], drawn)
        if count := len(labelled["train"]) - len(kept):
            report.add(f"Left out of training, since their spans are scored: {count:,}.")
        labelled["train"] = kept
        _rescue_rare_labels(labelled, [s for s in _HELD_OUT if s not in given], tasks, report)
        _add_implied_labels(labelled, by_spans, report)
    lexicon_source = without(annotated.pop("train"), labelled["val"] + labelled["test"])
    training_spans = without(lexicon_source, annotated["val"] + annotated["test"])
    splits = Splits(tasks, labelled, annotated, lexicon_source, report.lines, training_spans)
    return corrected(replace(splits, has_model_answers=reader.has_read_answers), corrections)


def clean_splits(source: Source, tasks: Sequence[Task], abusive: Sequence[Comment]) -> Splits:
    """A source's everyday text as clean for these tasks, but for what others label as abusive."""
    labels, report, comments = {task.name: task.clean[0] for task in tasks}, ReadingReport(), []
    for file in source.clean:
        rows = checked_texts(read_comment_table(opened(file), source.layout, may_be_plain=True))
        comments += [replace(row, labels=labels) for row in rows if row.text.strip()]
        report.add(f"{file}: {len(rows):,} rows, all clean.")
    kept = without(comments, abusive)
    if count := len(comments) - len(kept):
        report.add(f"warning: Left out, since another source labels them as abusive: {count:,}.")
    return Splits(tuple(tasks), _divide(report.distinct(kept), {}, source), {}, [], report.lines)


def check_splits(splits: Splits, files: str, fix: str) -> Splits:
    """The splits, with label counts and warnings in their report, unless they cannot be trained on.

    Args:
        files: What messages call their files.
        fix: What to do about a task with one label.
    """
    report, labelled = ReadingReport(), splits.labelled
    for task in splits.tasks:
        report.label_counts(task, labelled)
        labels = {comment.labels.get(task.name) for comment in labelled["train"]} - {None}
        has = (
            f"only the label {excerpt(str(*labels))}" if len(labels) == 1 else "no row to train on"
        )
        require(len(labels) > 1, f"{files}: {task.name} has {has}. {fix}")
    require(
        bool(labelled["val"]),
        f"{files} has too few comments to hold any out: {len(labelled['train'])}. "
        f"Add more, or pass {FLAGS}val_file.",
    )
    for task in splits.tasks:
        given = [comment.labels.get(task.name) for comment in labelled["val"]]
        if few := [label for label in task.labels if given.count(label) < _TOO_FEW_TO_TRUST]:
            report.add(
                f"warning: Validation has under {_TOO_FEW_TO_TRUST} comments with the {task.name} "
                f"label {listing(few)}, so its scores and threshold are rough."
            )
    _warn_of_overlap(labelled, splits.annotated, report)
    return replace(splits, report=[*splits.report, *report.lines])


def _annotated(source: Source, tasks: Sequence[Task], reader: SourceReader) -> Parts:
    if not source.spans:
        return {split: [] for split in _NAMES}
    task = span_task(tasks, source.span_task, f"{source.rules.flags}span_task")
    given = {split: reader.span_files(split, task) for split in source.spans}
    parts = _divide(reader.report.distinct(given.pop("train", [])), given, source)
    counts = ", ".join(f"{len(part):,} for {_NAMES[split]}" for split, part in parts.items())
    reader.report.add(f"Comments with gold spans for {task.name}: {counts}.")
    return parts


def _divide(comments: Iterable[Comment], given: Parts, source: Source) -> Parts:
    """A comment's part depends on its text alone, so adding rows or files moves none."""
    parts: Parts = {split: list(given.get(split, ())) for split in _NAMES}
    drawn = {band: split for band, split in enumerate(_HELD_OUT) if split not in given}
    for comment in comments:
        place = stable_random(comment.text, f"split {source.seed}")
        split = drawn.get(int(place / source.held_out)) if source.held_out else None
        parts[split or "train"].append(comment)
    return parts


def _add_implied_labels(labelled: Parts, by_spans: Parts, report: ReadingReport) -> None:
    """A comment that only the files of spans have teaches its label too."""
    if not by_spans["train"]:
        return
    others = [c for part in (*labelled.values(), by_spans["val"], by_spans["test"]) for c in part]
    if rows := [
        replace(c, source=BY_SPANS) for c in without(by_spans["train"], others) if c.labels
    ]:
        labelled["train"] += rows
        report.add(f"Training comments whose labels come from their spans: {len(rows):,}.")


def _rescue_rare_labels(
    labelled: Parts, drawn: Sequence[str], tasks: Sequence[Task], report: ReadingReport
) -> None:
    """A label whose few rows were all held out could not be learnt."""
    for task in tasks:
        learnt = {None, *(comment.labels.get(task.name) for comment in labelled["train"])}
        for split in drawn:
            rare = [c for c in labelled[split] if c.labels.get(task.name) not in learnt]
            if rare:
                labelled["train"] += rare
                labelled[split] = without(labelled[split], rare)
                report.add(f"Kept for training, which lacked their label: {len(rare):,}.")


def _warn_of_overlap(
    labelled: Parts, annotated: Mapping[str, Sequence[Comment]], report: ReadingReport
) -> None:
    texts = {split: {fingerprint(c.text) for c in part} for split, part in labelled.items()}
    pairs = [(_NAMES[b], texts[b], a) for a, b in combinations(texts, 2)]
    for split in _HELD_OUT:
        scored = {fingerprint(comment.text) for comment in annotated[split]}
        pairs.append((f"{_NAMES[split]} span", scored - texts[split], "train"))
    for name, own, other in pairs:
        if shared := len(own & texts[other]):
            report.add(
                f"warning: {shared:,} {name} comments are in the {_NAMES[other]} set too, "
                "which flatters their scores."
            )
