"""Applying word lists: what the model is shown, and what then becomes of its answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import regex

from offspan.explain.extraction import scored_words
from offspan.explain.protocols import Floats
from offspan.schema import FoundSpan, ListName, Result, Span, Task
from offspan.text.offsets import offsets_of, spans_from_offsets
from offspan.text.word_lists import Matches, WordLists
from offspan.text.words import Word, fine_words

_SCORE_OF_A_TERM = 1.0
_CONTENT = regex.compile(r"[^\s\p{P}\p{C}]")
_VISIBLE = regex.compile(r"(?s)\S(?:.*\S)?")


@dataclass(frozen=True)
class WordListMatches:
    """Some texts, and the terms that they hold.

    Attributes:
        shown: The texts with spaces in place of each `never_flag` term, so that offsets stay.
        matches: Under the place of each text that has any.

    Example:
        >>> WordListMatches.find(["hi Ravi!"], WordLists({"ravi": ()})).shown
        ['hi      ']
    """

    texts: Sequence[str]
    shown: Sequence[str]
    matches: Mapping[int, Matches]

    @classmethod
    def find(cls, texts: Sequence[str], lists: WordLists | None) -> "WordListMatches":
        """Search the texts. With no lists, nothing matches."""
        matches, shown = lists.find(texts) if lists else {}, list(texts)
        for row, own in matches.items():
            shown[row] = _blanked(texts[row], own.hidden)
        return cls(texts, shown, matches)

    def overrides_model(self, row: int, task: Task) -> bool:
        """Whether the model has no say, since a term flags the text or all of it is hidden."""
        if not (task.clean and row in self.matches):
            return False
        return task.name in self.matches[row].flagged or self._is_emptied(row)

    def probabilities(self, found: dict[str, Floats], tasks: Sequence[Task]) -> dict[str, Floats]:
        """The model's probabilities for the shown texts, changed in place where a list decides."""
        for row in self.matches:
            for task in tasks:
                if label := self._ruling(row, task, found[task.name][row].tolist()):
                    found[task.name][row] = [each == label for each in task.labels]
        return found

    def results(
        self,
        found: Iterable[Result],
        tasks: Sequence[Task],
        probabilities_of: Callable[[Sequence[str]], Mapping[str, Floats]],
        explained: Sequence[Task] = (),
        split: Callable[[str], list[Word]] = fine_words,
    ) -> Iterator[Result]:
        """The model's results for the shown texts, as results for the texts themselves.

        Args:
            probabilities_of: Asks the model about whole texts, to learn what hiding has changed.
            explained: The tasks that get spans.
            split: The model's way to find words.
        """
        if not self.matches:
            return iter(found)
        rows = [row for row, matches in self.matches.items() if matches.hidden]
        whole = probabilities_of([self.texts[row] for row in rows]) if rows else {}
        unhidden = {
            row: {task.name: task.decide(whole[task.name][place].tolist()) for task in tasks}
            for place, row in enumerate(rows)
        }

        def finished(row: int, result: Result) -> Result:
            result = self._labelled(row, result, tasks, unhidden.get(row))
            if result.spans is not None:
                spans = [span for task in explained for span in self._spans(row, result, task)]
                result = replace(result, spans=spans)
            if result.words is not None and row in unhidden:
                scores = {
                    task.name: {Word(w.start, w.end, ""): w.scores[task.name] for w in result.words}
                    for task in explained
                }
                result = replace(result, words=scored_words(split(result.text), scores))
            return result

        return (finished(row, r) if row in self.matches else r for row, r in enumerate(found))

    def _ruling(self, row: int, task: Task, probabilities: Sequence[float]) -> str | None:
        """The label that a list makes certain. The model chooses among several that would fit."""
        if not self.overrides_model(row, task):
            return None
        return task.decide(probabilities, flagged=task.name in self.matches[row].flagged)

    def _is_emptied(self, row: int) -> bool:
        return bool(self.matches[row].hidden) and not _CONTENT.search(self.shown[row])

    def _labelled(
        self, row: int, result: Result, tasks: Sequence[Task], unhidden: Mapping[str, str] | None
    ) -> Result:
        labels, scores = dict(result.labels), dict(result.scores)
        decided_by: dict[str, ListName] = {}
        for task in tasks:
            name = task.name
            if label := self._ruling(row, task, list(scores[name].values())):
                labels[name], scores[name] = label, {x: float(x == label) for x in task.labels}
            if name in self.matches[row].flagged:
                decided_by[name] = "always_flag"
            elif unhidden and task.flags(unhidden[name]) != task.flags(labels[name]):
                decided_by[name] = "never_flag"
        text, spans, words = self.texts[row], result.spans, result.words
        return Result(result.id, text, labels, scores, spans, words, None, decided_by or None)

    def _spans(self, row: int, result: Result, task: Task) -> list[FoundSpan]:
        """The model's spans without the hidden terms, joined with the terms that flag."""
        matches, text = self.matches[row], self.texts[row]
        own = () if self._is_emptied(row) else result.spans or ()
        hidden = offsets_of(matches.hidden)
        scores = {
            offset: span.score
            for span in own
            if span.task == task.name
            for offset in range(span.start, span.end)
            if offset not in hidden
        }
        for offset in offsets_of(matches.flagged.get(task.name, ())):
            scores[offset] = max(scores.get(offset, _SCORE_OF_A_TERM), _SCORE_OF_A_TERM)
        return [
            FoundSpan(task.name, *part.span(), part[0], max(scores[i] for i in range(*part.span())))
            for span in spans_from_offsets(scores)
            if (part := _VISIBLE.search(text, span.start, span.end))
        ]


def _blanked(text: str, hidden: Iterable[Span]) -> str:
    pieces, end = [], 0
    for span in hidden:
        pieces += [text[end : span.start], " " * (span.end - span.start)]
        end = span.end
    return "".join([*pieces, text[end:]])
