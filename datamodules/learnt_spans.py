"""Which gold spans a model trains on."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from offspan.corpora.own import OwnFiles
from offspan.corpora.splits import Splits
from offspan.errors import listing, require
from offspan.schema import Comment

_FEWEST_MARKED_COMMENTS = 40


class LearntSpans:
    """The spans of the tasks that have enough of them, as `data.train_on_spans` asks."""

    def __init__(self, splits: Splits, files: OwnFiles, wanted: bool | Literal["auto"]) -> None:
        self._splits, self._files, self._wanted = splits, files, wanted
        marked = Counter(
            task for c in splits.training_spans for task, spans in c.spans.items() if spans
        )
        fewest = _FEWEST_MARKED_COMMENTS if wanted == "auto" and "train" in files.labels else 1
        self._learnt = {task for task, count in marked.items() if wanted and count >= fewest}
        self._unlearnt = sorted(marked.keys() - self._learnt)

    def only_learnt(self, comment: Comment) -> Comment:
        """The comment without the spans of the other tasks."""
        spans = {task: each for task, each in comment.spans.items() if task in self._learnt}
        return replace(comment, spans=spans)

    def rows(self) -> list[Comment]:
        """The rows that teach spans.

        Their labels are removed, because the labelled rows already have or hold out most of them.
        """
        rows = self._splits.training_spans if self._learnt else ()
        given = [comment for comment in map(self.only_learnt, rows) if comment.spans]
        require(
            bool(given) or self._wanted is not True,
            "There are no spans to train on. Pass --data.span_file FILE, or use --config "
            "spans_zero_shot.",
        )
        return [replace(comment, labels={}) for comment in given]

    def warnings(self) -> list[str]:
        """What to tell a user whose spans do not train."""
        if self._unlearnt and self._wanted:
            fate = "only scored" if self._files.spans else "not learnt"
            return [
                f"warning: Under {_FEWEST_MARKED_COMMENTS} training comments have a span for "
                f"{listing(self._unlearnt)}, so the spans are {fate}. Mark more, or pass "
                "--data.train_on_spans true."
            ]
        if self._unlearnt and any(any(c.spans.values()) for c in self._splits.corrections):
            return [
                "warning: The corrections teach only their labels. To learn their spans too, pass "
                "--data.train_on_spans true."
            ]
        return []
