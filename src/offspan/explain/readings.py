"""A classifier's pass over comments, which labels them and is the start of explaining them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from statistics import fmean

from offspan.explain.protocols import WordScores
from offspan.explain.token_scores import label_and_score
from offspan.models.classifier import Classifier
from offspan.models.inference import Probabilities, label_probabilities
from offspan.models.tokenizer import Passage, WordTokenizer
from offspan.schema import Comment, Result, Task
from offspan.text.words import sentences

LONG_COMMENT_WORDS = 100


@dataclass(frozen=True)
class Window:
    """As much of a comment as the model reads at once, and its answer there.

    Attributes:
        word_scores: The token head's, by task, if they were asked for.
    """

    passage: Passage
    probabilities: Probabilities
    word_scores: Mapping[str, WordScores] = field(default_factory=dict)

    def abuse(self, task: Task) -> float:
        return task.abuse(self.probabilities[task.name])

    def is_flagged(self, task: Task) -> bool:
        return task.flags(task.decide(self.probabilities[task.name]))


@dataclass(frozen=True)
class Reading:
    """A comment's windows. Most comments have one.

    Attributes:
        tasks: The classifier's tasks, with the thresholds that apply.
    """

    comment: Comment
    windows: tuple[Window, ...]
    tasks: tuple[Task, ...]

    def worst(self, task: Task) -> Window:
        """The window that speaks for the comment: abuse anywhere makes it abusive."""
        return max(self.windows, key=lambda window: (window.is_flagged(task), window.abuse(task)))

    def result(self) -> Result:
        """The comment's labels and scores."""
        probabilities = {task.name: self._probabilities(task) for task in self.tasks}
        return labelled(self.comment, self.tasks, probabilities)

    def _probabilities(self, task: Task) -> list[float]:
        if task.clean:
            return self.worst(task).probabilities[task.name]
        rows = (window.probabilities[task.name] for window in self.windows)
        return [fmean(column) for column in zip(*rows, strict=True)]


def read(
    classifier: Classifier,
    comments: Sequence[Comment],
    tasks: tuple[Task, ...] = (),
    token_scores: bool = False,
) -> list[Reading]:
    """Classify every window of every comment.

    Args:
        tasks: The classifier's, with other thresholds.
        token_scores: Keep the token head's word scores, which saves a second pass.
    """
    tokenizer = classifier.tokenizer
    texts = [comment.text for comment in comments]
    passages = list(map(partial(_windows, tokenizer), texts, tokenizer.passages(texts)))
    flat = [passage for group in passages for passage in group]
    windows: Iterator[Window]
    if token_scores:
        answers = zip(flat, label_and_score(classifier, flat), strict=True)
        windows = (Window(passage, *answer) for passage, answer in answers)
    else:
        windows = map(Window, flat, label_probabilities(classifier, [p.ids for p in flat]))
    return [
        Reading(comment, tuple(islice(windows, len(group))), tasks or classifier.tasks)
        for comment, group in zip(comments, passages, strict=True)
    ]


def _windows(tokenizer: WordTokenizer, text: str, whole: Passage) -> list[Passage]:
    windows = tokenizer.windows(whole)
    if len(whole) > LONG_COMMENT_WORDS:
        # A model that has learnt from short comments overlooks one rude line in a full window.
        parts = (Passage(whole.words[at], whole.tokens[at]) for at in sentences(text, whole.words))
        windows += [part for part in parts if len(part.ids) <= tokenizer.room]
    return list(dict.fromkeys(windows))


def labelled(
    comment: Comment, tasks: Sequence[Task], probabilities: Mapping[str, Sequence[float]]
) -> Result:
    """The result, without spans, that each task's label probabilities give."""
    return Result(
        id=comment.id,
        text=comment.text,
        labels={task.name: task.decide(probabilities[task.name]) for task in tasks},
        scores={t.name: dict(zip(t.labels, probabilities[t.name], strict=True)) for t in tasks},
    )
