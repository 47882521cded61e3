"""Several sources in one fit: agreeing on their tasks, and joining their comments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from offspan.corpora.augmentation import (
    balanced,
    lexicon_copies,
    read_lexicon,
    romanised_copies,
    spanless_copies,
)
from offspan.corpora.sources import naming, with_names
from offspan.errors import excerpt, listing, require
from offspan.reading.corrections import with_corrections
from offspan.reading.inputs import checked_texts, read_comment_table
from offspan.reading.labels import label_key
from offspan.reading.report import ReadingReport
from offspan.reading.source import Source, opened
from offspan.reading.splits import Splits, without
from offspan.reading.splitting import check_splits, clean_splits, own_splits, source_splits
from offspan.reading.training_files import binary_task, span_task
from offspan.schema import Comment, Task
from offspan.text.fingerprints import fingerprint, stable_random

_SCORED = ("val", "test")


def gather(own: Source, sources: Sequence[Source], corpus: Splits | None = None) -> Splits:
    """All the comments of a fit, with the corrections applied.

    Args:
        own: What the `--data.*` flags say. It has no files if there is a `corpus`.
        sources: Those of `--data.sources`.
        corpus: A published corpus. It keeps its tasks, and no row of a source is held out.

    Example:
        gather(Source(), read_sources(Path("sources.yaml"))).labelled["train"]
    """
    excluded = [
        Comment(row.id, row.text)
        for source in sources
        for file in source.excluded
        for row in checked_texts(read_comment_table(opened(file), source.layout, may_be_plain=True))
    ]
    if not sources:
        return with_corrections(corpus, own) if corpus else own_splits(own)
    held_out = 0 if corpus else own.held_out
    sources = [
        replace(source, held_out=held_out, seed=own.seed)
        for source in sources
        if not source.excluded
    ]
    if own.labels or own.spans:
        sources.insert(0, replace(own, corrections=(), exclude_moderators=()))
        own = Source(
            layout=own.layout,
            corrections=own.corrections,
            exclude_moderators=own.exclude_moderators,
        )
    corpus = _unscored(corpus, excluded) if corpus and excluded else corpus
    splits = with_corrections(_mixed(with_names(sources), corpus, excluded), own)
    return (
        splits
        if corpus
        else check_splits(splits, "The sources", "Add a source, or raise a weight.")
    )


def _mixed(sources: Sequence[Source], corpus: Splits | None, excluded: list[Comment]) -> Splits:
    parts, report = dict[str, Splits](), ReadingReport()
    known = list(corpus.tasks if corpus else ())
    # Files of labels come first, so that spans may join the task that those have.
    for source in sorted((s for s in sources if s.labels or s.spans), key=lambda s: not s.labels):
        with naming(f"Source {source.name}"):
            if known and not (source.labels or source.span_task):
                named = [binary_task(name) for name in dict.fromkeys(t.name for t in known)]
                source = replace(source, span_task=span_task(named, None, "span_task").name)
            parts[source.name] = part = source_splits(source)
            known += part.tasks
    require(bool(known), "The sources have no labels. Add one with a train_file or a span_file.")
    tasks = corpus.tasks if corpus else _common_tasks(sources, parts, report)
    for name, part in list(parts.items())[1:] if not corpus else ():
        theirs = {t.name for other in parts.values() if other is not part for t in other.tasks}
        if theirs.isdisjoint(own := [task.name for task in part.tasks]):
            report.add(
                f"warning: Source {name} teaches only {listing(own)}, which no other source has. "
                f"To teach {listing(sorted(theirs))}, name that in its tasks or span_task."
            )
    abusive = [
        c
        for part in (*([corpus] if corpus else ()), *parts.values())
        for rows in (*part.labelled.values(), *part.annotated.values())
        for c in rows
        if any(c.spans.values()) or any(t.flags(c.labels.get(t.name)) for t in part.tasks)
    ]
    for source in (source for source in sources if not source.lexicon):
        with naming(f"Source {source.name}"):
            part = parts.get(source.name) or clean_splits(source, _taught(source, tasks), abusive)
            parts[source.name] = _adapted(part, source, tasks)
    every = [*([corpus] if corpus else ()), *parts.values()]
    scored = excluded + [
        c
        for part in every
        for s in _SCORED
        for c in (*part.labelled[s], *part.annotated.get(s, ()))
    ]
    parts = {name: _unscored(part, scored) for name, part in parts.items()}
    training = [
        c for part in (*every[: bool(corpus)], *parts.values()) for c in part.labelled["train"]
    ]
    everyday = [
        c for source in sources if source.clean for c in parts[source.name].labelled["train"]
    ]
    for source in (source for source in sources if source.lexicon):
        with naming(f"Source {source.name}"):
            part = _lexicon_splits(source, _taught(source, tasks), everyday or training)
            parts[source.name] = _adapted(part, source, tasks)
    for source in sources:
        with naming(f"Source {source.name}"):
            parts[source.name] = _varied(parts[source.name], source, scored)
        _describe(source, parts[source.name], report)
    return _joined(tasks, [parts[source.name] for source in sources], corpus, report.lines)


def _common_tasks(
    sources: Sequence[Source], parts: Mapping[str, Splits], report: ReadingReport
) -> tuple[Task, ...]:
    """A task keeps its labels if all sources can give them. Otherwise it is clean or abusive."""
    read = [
        (source, task)
        for source in sources
        if source.name in parts
        for task in parts[source.name].tasks
    ]
    tasks = []
    for name in dict.fromkeys(task.name for _, task in read):
        versions = [task for source, task in read if task.name == name and source.labels]
        fullest = max(
            versions or (t for _, t in read if t.name == name), key=lambda t: len(t.labels)
        )
        # Spans and word lists say that a comment is abusive, but not in which way.
        lacks_kinds = any(not s.labels and task.name == name for s, task in read) or any(
            s.lexicon and name in (s.tasks or [read[0][1].name]) for s in sources
        )
        kinds = len(fullest.labels) - len(fullest.clean)
        has_sides = bool(fullest.clean and kinds) or not any(s.clean for s in sources)
        if (
            all(_meanings(task) <= _meanings(fullest) for task in versions)
            and fullest.labels[1:]
            and has_sides
            and not (lacks_kinds and (kinds > 1 or not fullest.clean))
        ):
            tasks.append(fullest)
        else:
            tasks.append(binary_task(name))
            report.add(
                f"The sources' labels for {name} differ, so each counts as not_{name} or {name}."
            )
    return tuple(tasks)


def _meanings(task: Task) -> set[tuple[str, bool]]:
    return {(label_key(label), label in task.clean) for label in task.labels}


def _taught(source: Source, tasks: Sequence[Task]) -> list[Task]:
    """Everyday text teaches every task that has a clean label, and a lexicon the first of them."""
    able = {task.name: task for task in tasks if task.clean}
    names = source.tasks or list(able)[: 1 if source.lexicon else None]
    require(
        bool(names) and able.keys() >= set(names),
        f"it can teach only a task that has a clean label: {listing(able) or 'none has'}.",
    )
    return [able[name] for name in names]


def _adapted(part: Splits, source: Source, tasks: Sequence[Task]) -> Splits:
    """A source's comments with its name and weight, and with the tasks and labels of the fit."""
    ours = {task.name: task for task in tasks}
    if len(tasks) == len(part.tasks) == 1 and not source.layout.tasks:
        ours = {part.tasks[0].name: tasks[0]}  # A corpus's only task, under another name.
    require(
        any(task.name in ours for task in part.tasks),
        f"it has the tasks {listing(task.name for task in part.tasks)}, but the corpus has "
        f"{listing(ours)}. Say which it teaches, with tasks or span_task.",
    )
    renames = {
        (task.name, label): _label(label, task, ours[task.name], bool(source.labels))
        for task in part.tasks
        if task.name in ours
        for label in task.labels
    }

    def adapted(comments: Iterable[Comment]) -> list[Comment]:
        rows = []
        for c in comments:
            labels = {
                ours[key[0]].name: new for key in c.labels.items() if (new := renames.get(key))
            }
            spans = {ours[task].name: each for task, each in c.spans.items() if task in ours}
            if labels or spans:
                rows.append(Comment(c.id, c.text, labels, spans, source.weight, source.name))
        return rows

    def trained(comments: Sequence[Comment]) -> list[Comment]:
        if source.max_rows and len(comments) > source.max_rows:
            comments = sorted(comments, key=lambda c: stable_random(c.text, "max_rows"))
        return adapted(comments[: source.max_rows if source.weight else 0])

    unknown = [f"warning: The fit has no task {t.name}." for t in part.tasks if t.name not in ours]
    return replace(
        part,
        tasks=tuple(ours[task.name] for task in part.tasks if task.name in ours),
        labelled={
            s: (trained if s == "train" else adapted)(rows) for s, rows in part.labelled.items()
        },
        annotated={split: adapted(rows) for split, rows in part.annotated.items()},
        lexicon_source=trained(part.lexicon_source),
        report=[*part.report, *unknown],
        training_spans=trained(part.training_spans),
    )


def _varied(part: Splits, source: Source, scored: Sequence[Comment]) -> Splits:
    """A source's comments, with the weights and the training copies that it asks for."""
    rows, marked = part.labelled["train"], part.training_spans
    able = [task for task in part.tasks if task.clean]
    if source.balance:
        require(len(able) == 1, "balance needs exactly one task that has a clean label.")
        rows = balanced(rows, able[0])
    copies = [copy for task in able for copy in spanless_copies(marked, task, source.without_spans)]
    copies += romanised_copies(rows, source.romanised, source.seed)
    rows = rows + without(copies, scored) if copies else rows
    return replace(part, labelled={**part.labelled, "train": rows})


def _label(label: str, theirs: Task, ours: Task, is_given: bool) -> str | None:
    """The fit's label for one of a source's. Spans give none where abuse has several kinds."""
    side = [each for each in ours.labels if (each in ours.clean) == (label in theirs.clean)]
    fitting = [each for each in side if label_key(each) == label_key(label)] or side
    if len(fitting) == 1 or (fitting and label in theirs.clean):
        return fitting[0]
    require(
        not is_given,
        f"{ours.name} has no label {excerpt(label)}, only {listing(ours.labels)}. "
        "Rename it with label_map.",
    )
    return None


def _unscored(part: Splits, scored: Sequence[Comment]) -> Splits:
    """A source without the training rows whose texts any source is scored on."""
    train = without(part.labelled["train"], scored)
    count = len(part.labelled["train"]) - len(train)
    note = [f"  Left out of training, since they are scored: {count:,}."] if count else []
    return replace(
        part,
        labelled={**part.labelled, "train": train},
        lexicon_source=without(part.lexicon_source, scored),
        training_spans=without(part.training_spans, scored),
        report=[*part.report, *note],
    )


def _lexicon_splits(source: Source, tasks: Sequence[Task], training: Sequence[Comment]) -> Splits:
    terms = sorted({term for file in source.lexicon for term in read_lexicon(file)})
    for task in tasks:
        require(
            len(task.labels) - len(task.clean) == 1,
            f"a word list cannot choose between the labels of {task.name}. Name another in tasks.",
        )
    clean = [c for c in training if all(c.labels.get(task.name) in task.clean for task in tasks)]
    require(bool(clean), "its words need clean comments to be put into. Add a clean_file.")
    copies = list(lexicon_copies(clean, terms, tasks, source.seed))
    note = f"{source.lexicon[0]}: {len(terms):,} terms, put into copies of clean comments."
    return Splits(tuple(tasks), {"train": copies, "val": [], "test": []}, {}, [], [note])


def _describe(source: Source, part: Splits, report: ReadingReport) -> None:
    counts = ", ".join(f"{len(rows):,} {split}" for split, rows in part.labelled.items())
    tasks = listing(task.name for task in part.tasks)
    report.add(f"Source {source.name}, weight {source.weight:g}, teaches {tasks}: {counts}.")
    report.lines += part.report
    for task in part.tasks if source.labels or source.spans else ():
        labels = {c.labels.get(task.name) for c in part.labelled["train"]} - {None}
        classes = {label in task.clean if task.clean else label for label in labels}
        if len(classes) == 1:
            report.add(
                f"warning: Source {source.name} has only one class for {task.name}, so the model "
                "may learn its style in place of abuse. Add like comments of the other class."
            )


def _joined(
    tasks: tuple[Task, ...], parts: Sequence[Splits], corpus: Splits | None, report: Sequence[str]
) -> Splits:
    """A source's row takes the place of the corpus's rows with its text, for the tasks it has."""
    labelled = {}
    for split in ("train", *_SCORED):
        rows = [comment for part in parts for comment in part.labelled[split]]
        taken = {(fingerprint(c.text), task) for c in rows if corpus for task in c.labels}
        kept = (
            replace(
                c,
                labels={t: x for t, x in c.labels.items() if (fingerprint(c.text), t) not in taken},
            )
            for c in (corpus.labelled[split] if corpus else ())
        )
        labelled[split] = [comment for comment in kept if comment.labels] + rows
    every = [corpus, *parts] if corpus else parts
    return Splits(
        tasks,
        labelled,
        {s: [c for part in every for c in part.annotated.get(s, ())] for s in _SCORED},
        [comment for part in every for comment in part.lexicon_source],
        report,
        [comment for part in every for comment in part.training_spans],
        has_model_answers=any(part.has_model_answers for part in parts),
    )
