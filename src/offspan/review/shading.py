"""Word scores for the review page, which shades the marked words by them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from offspan.schema import Comment, Result

if TYPE_CHECKING:
    from offspan.predictor import Predictor


def with_word_scores(
    model: "Predictor", explain: Callable[..., Iterator[Result]], all_spans: bool = False
) -> Callable[[list[Comment]], Iterator[Result]]:
    """`explain`, with word scores for the comments that may have spans.

    `words=True` alone would explain the clean comments too, which can take many times as long.

    Args:
        explain: The model's `iter_explain`, with its options set.
        all_spans: Whether those options ask for spans in clean comments too.
    """

    def is_explained(result: Result) -> bool:
        return all_spans or any(task.flags(result.labels[task.name]) for task in model.tasks)

    def predict(comments: list[Comment]) -> Iterator[Result]:
        labelled = model.label(comments)
        explained = explain(
            [Comment(r.id, r.text) for r in labelled if is_explained(r)], words=True
        )
        return (next(explained) if is_explained(r) else replace(r, spans=[]) for r in labelled)

    return predict
