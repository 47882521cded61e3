"""Tables with one annotator's answer on each row, and joining the rows of each comment."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from offspan.corpora.annotations.span_columns import texts_of
from offspan.corpora.annotations.votes import Answer, Tally
from offspan.corpora.columns import CommentTable


@dataclass(frozen=True)
class AnswerRows:
    """A table with one annotator's answer on each row. One row of a file may give several.

    Attributes:
        ids: The ID of each row of the file.
        origins: For each row of the table, the place of the file's row that it comes from.
        ground_truths: The places of the table's rows that overrule the other annotators.
    """

    table: CommentTable
    ids: Sequence[str]
    origins: Sequence[int]
    ground_truths: Collection[int] = ()


def decide_between_rows(
    files: Sequence[AnswerRows],
    answers: Sequence[Sequence[Mapping[str, Answer]]],
    majority: Callable[[Sequence[Answer]], Answer | None],
    text_key: Callable[[str], str] | None,
    tally: Tally,
) -> list[dict[int, Mapping[str, Answer]]]:
    """For each file, the answers for each comment under the place of the comment's first row.

    Args:
        answers: For each file, what each row says.
        text_key: Rows whose texts have the same key are one comment, in whichever file.
    """
    if text_key is None and all(len(file.origins) == len(file.ids) for file in files):
        return [dict(enumerate(each)) for each in answers]
    comments: dict[Hashable, list[tuple[int, int]]] = {}
    for number, file in enumerate(files):
        for row, (origin, text) in enumerate(zip(file.origins, texts_of(file.table), strict=True)):
            key: Hashable = (number, origin)
            if text_key and text.strip():
                key = text_key(text)
            elif text_key and not file.table.has_text():
                key = file.ids[origin]
            comments.setdefault(key, []).append((number, row))
    decided: list[dict[int, Mapping[str, Answer]]] = [{} for _ in files]
    for places in comments.values():
        votes = [answers[number][row] for number, row in places]
        truths = [answers[n][row] for n, row in places if row in files[n].ground_truths]
        number, row = places[0]
        decided[number][row] = tally.decide(votes, majority, truths)
    return decided


def count_disputed_texts(file: AnswerRows, answers: Mapping[int, Mapping[str, Answer]]) -> int:
    """How many texts are on several rows that answer differently."""
    first: dict[str, Mapping[str, Answer]] = {}
    texts, disputed = texts_of(file.table), set()
    for row, answer in answers.items():
        if answer and first.setdefault(texts[row], answer) != answer and texts[row].strip():
            disputed.add(texts[row])
    return len(disputed)
