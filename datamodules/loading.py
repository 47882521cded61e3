"""Turning a batch's row numbers into one process's tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from pytorch_lightning import Trainer
from torch.utils.data import Dataset, Sampler

from offspan.models.batches import MISSING, Batch, WordBatch
from offspan.models.token_head import LearnsFrom
from offspan.models.tokenizer import WordTokenizer
from offspan.schema import Comment, Task
from offspan.text.offsets import clip_spans, words_to_learn
from offspan.text.words import Word

from .sampling import Rows, TrainingOrder

Positions = Callable[[Comment], tuple[int, ...] | None]

_NO_COMMENT = Comment("", "")


class CommentBatches(Dataset[Batch]):
    """Indexed by the rows of a whole batch, it gives this process's part of them.

    Every process takes part in every batch, so none waits for a step that another lacks. One
    that is left without a row gets an empty comment, with `MISSING` as its row and labels.
    """

    def __init__(
        self,
        comments: Sequence[Comment],
        tasks: Sequence[Task],
        tokenizer: WordTokenizer,
        positions: Positions | None = None,
        rank: int = 0,
        processes: int = 1,
        token_head: Mapping[str, LearnsFrom] | None = None,
    ) -> None:
        self.token_head = token_head
        self.comments = comments
        self.tasks = tasks
        self.tokenizer = tokenizer
        self.positions = positions
        self.rank = rank
        self.processes = processes
        passages = tokenizer.passages(comment.text for comment in comments)
        ids = [passage.ids for passage in passages]
        self.is_long = [len(row) > tokenizer.room for row in ids]
        self.ids = [row[: tokenizer.room] for row in ids]
        self.lengths = np.array([len(ids) for ids in self.ids], dtype=np.int64)

    def __getitem__(self, whole: Rows) -> Batch:
        rows: list[int] = whole[self.rank :: self.processes].tolist()
        comments = [self.comments[row] for row in rows] or [_NO_COMMENT]
        positions = None
        if self.positions:
            known = [self.positions(comment) if comment.labels else None for comment in comments]
            positions = torch.tensor([thirds or (MISSING,) * 3 for thirds in known])
        batch = Batch(
            tokens=self.tokenizer.batch([self.ids[row] for row in rows] or [()]),
            rows=torch.tensor(rows or [MISSING]),
            labels=label_indices(comments, self.tasks),
            positions=positions,
            weight=len(rows) * self.processes / len(whole),
            texts=tuple(comment.text for comment in comments),
        )
        return self._with_words(batch, comments, self.token_head) if self.token_head else batch

    def _with_words(
        self, batch: Batch, comments: Sequence[Comment], token_head: Mapping[str, LearnsFrom]
    ) -> Batch:
        # Made again for each batch: a corpus's words take many times the memory of its tokens.
        whole = self.tokenizer.passages(comment.text for comment in comments)
        passages = [self.tokenizer.windows(passage)[0] for passage in whole]
        words = WordBatch(*map(torch.from_numpy, self.tokenizer.words(passages)))
        labels = {}
        for task in (task for task in self.tasks if task.name in token_head):
            labels[task.name] = gold = torch.full_like(words.token_counts, MISSING)
            for row, (comment, passage) in enumerate(zip(comments, passages, strict=True)):
                marks = _word_labels(comment, passage.words, task, token_head[task.name])
                gold[row, : len(marks)] = gold.new_tensor(marks)
        return batch._replace(words=words, word_labels=labels)


class ResumingSampler(Sampler[Rows]):
    """Yields the trainer's current epoch, from the batch that the trainer has reached."""

    def __init__(self, order: TrainingOrder, trainer: Trainer) -> None:
        self.order = order
        self.trainer = trainer

    def __len__(self) -> int:
        return len(self.order)

    def __iter__(self) -> Iterator[Rows]:
        # A generator, so this runs at the first batch: by then a checkpoint's counts are restored.
        done = self.trainer.fit_loop.epoch_loop.batch_progress.current.ready
        yield from self.order.batches(self.trainer.current_epoch)[done:]


def _word_labels(
    comment: Comment, words: Sequence[Word], task: Task, source: LearnsFrom
) -> list[bool]:
    """What the token head should say of each word; nothing if the comment does not tell."""
    if source == "spans" and task.name in comment.spans:
        return words_to_learn(words, clip_spans(comment.spans[task.name], comment.text))
    if source == "labels" and task.name in comment.labels:
        return [task.flags(comment.labels[task.name])] * len(words)
    return []


def label_indices(comments: Sequence[Comment], tasks: Sequence[Task]) -> dict[str, torch.Tensor]:
    """For each task, each comment's label as an index, or `MISSING`."""
    return {t.name: torch.tensor([_label_index(each, t) for each in comments]) for t in tasks}


def _label_index(comment: Comment, task: Task) -> int:
    label = comment.labels.get(task.name)
    return MISSING if label is None else task.labels.index(label)
