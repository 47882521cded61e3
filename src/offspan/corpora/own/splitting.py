"""Joining a user's files, and holding comments out where no file does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from offspan.corpora.annotations import AnnotationReader
from offspan.corpora.corrections import corrected, latest, relabelled
from offspan.corpora.own.correction_files import read_corrections
from offspan.corpora.own.files import FLAGS, OwnFiles
from offspan.corpora.own.label_files import LabelFiles, without_unused_labels
from offspan.corpora.own.reading_report import ReadingReport
from offspan.corpora.own.span_reading import read_spans, span_task
from offspan.corpora.splits import Splits, without
from offspan.corpora.tamil import OFFENSIVE
from offspan.errors import OffspanError, excerpt, listing, path_listing, require
from offspan.schema import Comment, Task
from offspan.tables import open_table_file
from offspan.text.fingerprints import fingerprint, stable_random

Parts = dict[str, list[Comment]]

_HELD_OUT = ("val", "test")
_NAMES = {"train": "training", "val": "validation", "test": "test"}
_TOO_FEW_TO_TRUST = 10


def own_splits(files: OwnFiles) -> Splits:
    """Read every file, and divide the comments."""
    require(
        "train" in files.labels or "train" in files.spans,
        f"There is nothing to train on. Pass {FLAGS}train_file FILE or {FLAGS}span_file FILE.",
    )
    tasks: tuple[Task, ...] = () if "train" in files.labels else (OFFENSIVE,)
    reader, report = AnnotationReader(files.rules, tasks), ReadingReport()
    label_files = LabelFiles(files, reader, report)
    train, changed = None, list[Comment]()
    if "train" in files.labels:
        train, changed, tasks = label_files.read_training(files.labels["train"])
    corrections = latest(read_corrections(files, tasks, reader, report), tasks)
    if train is not None:
        train = relabelled(train, corrections, tasks)
        tasks = tuple(without_unused_labels(task, train + corrections) for task in tasks)
    given = {
        split: label_files.read(files.labels[split], tasks)
        for split in _HELD_OUT
        if split in files.labels
    }
    if problem := reader.unused_rename(tasks):
        raise OffspanError(problem)
    annotated = _annotated(files, tasks, reader, report)
    reader.finish(tasks)
    if train is None:
        labelled = {part: [replace(c, spans={}) for c in each] for part, each in annotated.items()}
        labelled |= given
    else:
        labelled = _divide(train, given, files)
        drawn = [c for split in _HELD_OUT if split not in files.spans for c in annotated[split]]
        _hold_out(labelled, drawn, report)
        _rescue_rare_labels(labelled, [s for s in _HELD_OUT if s not in given], tasks, report)
    lexicon_source = without(annotated.pop("train"), labelled["val"] + labelled["test"])
    training_spans = without(lexicon_source, annotated["val"] + annotated["test"])
    splits = Splits(tasks, labelled, annotated, lexicon_source, (), training_spans)
    # A later file that changes every validation label is a new annotation, and not a correction.
    if changed and without(labelled["val"], changed):
        corrections = latest([*changed, *corrections], tasks)
    splits = corrected(splits, corrections)
    report.lines += splits.report
    for task in tasks:
        report.label_counts(task, splits.labelled)
    _check(splits.labelled, tasks, files, report)
    _warn_of_overlap(splits.labelled, splits.annotated, report)
    return replace(splits, report=report.lines)


def _annotated(
    files: OwnFiles, tasks: Sequence[Task], reader: AnnotationReader, report: ReadingReport
) -> Parts:
    if not files.spans:
        return {split: [] for split in _NAMES}
    task = span_task(tasks, files.span_task)
    given = {
        split: read_spans(map(open_table_file, paths), task, files, reader, report)
        for split, paths in files.spans.items()
    }
    parts = _divide(report.distinct(given.pop("train", [])), given, files)
    counts = ", ".join(f"{len(part):,} for {_NAMES[split]}" for split, part in parts.items())
    report.add(f"Comments with gold spans for {task.name}: {counts}.")
    return parts


def _divide(comments: Iterable[Comment], given: Parts, files: OwnFiles) -> Parts:
    """A comment's part depends on its text alone, so adding rows or files moves none."""
    parts: Parts = {split: list(given.get(split, ())) for split in _NAMES}
    drawn = {band: split for band, split in enumerate(_HELD_OUT) if split not in given}
    for comment in comments:
        band = int(stable_random(comment.text, f"split {files.seed}") / files.held_out)
        parts[drawn.get(band, "train")].append(comment)
    return parts


def _hold_out(labelled: Parts, scored: Sequence[Comment], report: ReadingReport) -> None:
    kept = without(labelled["train"], scored) if scored else labelled["train"]
    if count := len(labelled["train"]) - len(kept):
        report.add(f"Left out of training, since their spans are scored: {count:,}.")
    labelled["train"] = kept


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


def _check(labelled: Parts, tasks: Sequence[Task], files: OwnFiles, report: ReadingReport) -> None:
    source = path_listing(files.labels.get("train") or files.spans["train"])
    for task in tasks:
        labels = {comment.labels.get(task.name) for comment in labelled["train"]} - {None}
        fix = (
            "Add comments with another."
            if "train" in files.labels
            else (f"It needs comments with spans and without, or labels from {FLAGS}train_file.")
        )
        only = excerpt(next(filter(None, labels), ""))
        require(len(labels) > 1, f"{source}: {task.name} has only the label {only}. {fix}")
    require(
        bool(labelled["val"]),
        f"{source} has too few comments to hold any out: {len(labelled['train'])}. "
        f"Add more, or pass {FLAGS}val_file.",
    )
    for task in tasks:
        given = [comment.labels.get(task.name) for comment in labelled["val"]]
        if few := [label for label in task.labels if given.count(label) < _TOO_FEW_TO_TRUST]:
            report.add(
                f"warning: Validation has under {_TOO_FEW_TO_TRUST} comments with the {task.name} "
                f"label {listing(few)}, so its scores and threshold are rough."
            )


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
