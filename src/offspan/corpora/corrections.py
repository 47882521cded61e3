"""Corrections: comments that always train, and overrule all else that is known of their text."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random

from offspan.corpora.splits import Splits, without
from offspan.errors import require
from offspan.schema import Comment, Task
from offspan.text.fingerprints import fingerprint
from offspan.text.words import word_texts

_MOST_REPEATS = 20
_NGRAM_REPEATS, _ROWS_FOR_EACH_NGRAM_REPEAT = 5, 1500
_ROWS_FOR_EACH_REPEAT = 4
_WORDS_IN_A_PART = (1, 2, 4, 8)


def latest(rows: Iterable[Comment], tasks: Sequence[Task]) -> list[Comment]:
    """One correction for each text. For each task, the last row that speaks of it wins."""
    joined: dict[str, Comment] = {}
    for row in rows:
        earlier = joined.get(key := fingerprint(row.text), row)
        kept = _overruled(earlier, row, tasks)
        if row.spans and row.text != kept.text:  # Offsets hold only in their own spelling.
            kept = replace(kept, text=row.text, spans={})
        joined[key] = replace(kept, spans={**kept.spans, **row.spans})
    return list(joined.values())


def relabelled(
    comments: Iterable[Comment], corrections: Sequence[Comment], tasks: Sequence[Task]
) -> list[Comment]:
    """The comments with their corrected labels, and without the spans that no longer hold."""
    by_text = {fingerprint(correction.text): correction for correction in corrections}
    pairs = ((comment, by_text and by_text.get(fingerprint(comment.text))) for comment in comments)
    return [_overruled(comment, fix, tasks) if fix else comment for comment, fix in pairs]


def corrected(splits: Splits, corrections: Sequence[Comment]) -> Splits:
    """The splits with each corrected text once in training, and nowhere else.

    Args:
        corrections: One for each text, as `latest` gives them.
    """
    if not corrections:
        return splits
    labelled = {split: without(part, corrections) for split, part in splits.labelled.items()}
    require(
        bool(labelled["val"]) or not splits.labelled["val"],
        "Every validation comment is among the corrections, which are never scored. Add other "
        "comments to the data, or pass fewer corrections.",
    )
    gone = {split: len(part) - len(labelled[split]) for split, part in splits.labelled.items()}
    # A correction may answer only some tasks. Its text keeps the older labels of the others.
    older = {fingerprint(c.text): c.labels for part in splits.labelled.values() for c in part}
    for correction in corrections:
        if labels := {**older.get(fingerprint(correction.text), {}), **correction.labels}:
            labelled["train"].append(replace(correction, labels=labels, spans={}))

    def with_spans(comments: Iterable[Comment]) -> list[Comment]:
        return [c for c in relabelled(comments, corrections, splits.tasks) if c.spans]

    summary = (
        f"Corrections, which always train: {len(corrections):,}. They take {gone['val']:,} "
        f"comments out of validation, and {gone['test']:,} out of the test."
    )
    return replace(
        splits,
        labelled=labelled,
        annotated={split: without(part, corrections) for split, part in splits.annotated.items()},
        lexicon_source=with_spans(splits.lexicon_source),
        training_spans=with_spans(splits.training_spans) + [c for c in corrections if c.spans],
        report=[*splits.report, summary],
        corrections=corrections,
    )


def repeated(
    corrections: Sequence[Comment], other_rows: int, most: int = _MOST_REPEATS
) -> list[Comment]:
    """The corrections, often enough to outweigh similar rows but not to drown all the others."""
    affordable = other_rows // (_ROWS_FOR_EACH_REPEAT * max(len(corrections), 1))
    return [*corrections] * max(1, min(affordable, most))


def rows_for_ngrams(
    corrections: Sequence[Comment], tasks: Sequence[Task], other_rows: int, by_parts: bool
) -> list[Comment]:
    """The rows that teach the corrections to an n-gram model, which may judge comments by parts."""
    # Few rows are soon outweighed, and further repeats only harm the answers on other comments.
    enough = max(_NGRAM_REPEATS, other_rows // _ROWS_FOR_EACH_NGRAM_REPEAT)
    rows = repeated(corrections, other_rows, min(enough, _MOST_REPEATS))
    return rows + _clean_parts(corrections, tasks, other_rows) if by_parts else rows


def _clean_parts(
    corrections: Sequence[Comment], tasks: Sequence[Task], other_rows: int
) -> list[Comment]:
    """Runs of words from the corrections, as rows with their clean labels.

    A model that judges a comment by its most abusive part goes on flagging it, however often it is
    told that the whole is clean.
    """
    parts = []
    for comment in corrections:
        words = word_texts(comment.text)
        labels = {t.name: x for t in tasks if (x := comment.labels.get(t.name, "")) in t.clean}
        for size in _WORDS_IN_A_PART if labels else ():
            runs = (words[start : start + size] for start in range(len(words) - size + 1))
            parts += [Comment(comment.id, " ".join(run), labels) for run in runs]
    return Random(0).sample(parts, min(len(parts), other_rows // _ROWS_FOR_EACH_REPEAT))


def _overruled(comment: Comment, correction: Comment, tasks: Sequence[Task]) -> Comment:
    flagged = {
        task.name: task.flags(correction.labels[task.name])
        for task in tasks
        if task.name in correction.labels
    }
    spans = {
        task: marks
        for task, marks in comment.spans.items()
        if task not in correction.spans and flagged.get(task, bool(marks)) == bool(marks)
    }
    return replace(comment, labels={**comment.labels, **correction.labels}, spans=spans)
