"""Turning a batch's row numbers into one process's tensors."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import Trainer
from torch.utils.data import Dataset

from offspan.encoder.tensors import MISSING, Batch, TextBatch, WordBatch, WordTokenizer
from offspan.explain.protocols import LearnsFrom
from offspan.schema import Comment, Task
from offspan.text.offsets import clip_spans, words_to_learn
from offspan.text.words import Word

Rows = NDArray[np.int64]

_BATCHES_SORTED_TOGETHER = 50
_BATCHES_AHEAD = 8
_MOST_REPEATS = 10
_SPAN_ROW_REPEATS = 3


@dataclass(frozen=True)
class TrainingOrder:
    """Shuffled batches, each of rows of about the same length.

    Attributes:
        lengths: Each row's number of tokens.
        epoch_rows: How many rows an epoch draws.
        shares: Each row's share of the draws. Without them no row comes twice before every
            row has come once, even where that takes several epochs.
    """

    lengths: Rows
    batch_size: int
    epoch_rows: int
    seed: int
    shares: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return -(-self.epoch_rows // self.batch_size)

    def batches(self, epoch: int) -> list[Rows]:
        rng = np.random.default_rng([self.seed, epoch, 0])
        rows = self._next_rows(epoch) if self.shares is None else self._draw(self.shares, rng)
        batches = [
            group[batch]
            for group in _cut(rows, self.batch_size * _BATCHES_SORTED_TOGETHER)
            for batch in batches_by_length(self.lengths[group], self.batch_size)
        ]
        return [batches[index] for index in rng.permutation(len(batches))]

    def _next_rows(self, epoch: int) -> Rows:
        total = len(self.lengths)
        first_pass, start = divmod(epoch * self.epoch_rows, total)
        numbers = range(first_pass, first_pass + 1 + (start + self.epoch_rows) // total)
        passes = [np.random.default_rng([self.seed, n, 1]).permutation(total) for n in numbers]
        return np.concatenate(passes)[start : start + self.epoch_rows]

    def _draw(self, shares: NDArray[np.float64], rng: np.random.Generator) -> Rows:
        # Evenly spaced draws give each row its expected count to within one, so fewer rows go
        # unseen than with independent draws.
        order = rng.permutation(len(shares))
        points = (np.arange(self.epoch_rows) + rng.random()) / self.epoch_rows
        edges = np.cumsum(shares[order])
        return rng.permutation(order[np.searchsorted(edges[:-1], points * edges[-1], "right")])


def batches_by_length(lengths: Rows, batch_size: int) -> list[Rows]:
    """Every row once, from the longest to the shortest."""
    return _cut(np.argsort(-lengths, kind="stable"), batch_size)


def training_shares(
    comments: Sequence[Comment], tasks: Sequence[Task], balance: bool
) -> NDArray[np.float64] | None:
    """Each comment's probability in a draw, or `None` if all are equal.

    It is in proportion to the comment's weight. Rows that have spans but no labels are few, so
    they are drawn more often, up to half the time.
    """
    weights = np.array([comment.weight for comment in comments], np.float64)
    for_spans = np.array([bool(comment.spans) and not comment.labels for comment in comments])
    if not (balance or for_spans.any() or np.ptp(weights)):
        return None
    shares = class_uniform_shares(comments, tasks) if balance else ~for_spans / (~for_spans).sum()
    if for_spans.any():
        part = min(0.5, _SPAN_ROW_REPEATS * for_spans.mean())
        shares = (1 - part) * shares + part * for_spans / for_spans.sum()
    weighted: NDArray[np.float64] = shares * weights / (shares @ weights)
    return weighted if np.ptp(weights) else shares


def class_uniform_shares(comments: Sequence[Comment], tasks: Sequence[Task]) -> NDArray[np.float64]:
    """Each comment's probability if a draw picks a task, one of its labels, then a comment.

    A very rare label is drawn less often than that, or the model would memorise its few comments.
    """
    shares = np.zeros(len(comments))
    for task in tasks:
        labels = [comment.labels.get(task.name) for comment in comments]
        counts = Counter(label for label in labels if label is not None)
        most = _MOST_REPEATS / max(counts.total(), 1)
        each = {label: min(1 / (len(counts) * count), most) for label, count in counts.items()}
        shares += [0 if label is None else each[label] for label in labels]
    normalised: NDArray[np.float64] = shares / shares.sum()
    return normalised


def _cut(rows: Rows, size: int) -> list[Rows]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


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


class TrainingBatches:
    """The trainer's current epoch, from the batch that the trainer has reached.

    A thread builds the next batches while a step runs. A DataLoader's processes would die of the
    signal with which a scheduler asks the job to save.
    """

    def __init__(self, batches: CommentBatches, order: TrainingOrder, trainer: Trainer) -> None:
        self.batches = batches
        self.order = order
        self.trainer = trainer

    def __len__(self) -> int:
        return len(self.order)

    def __iter__(self) -> Iterator[Batch]:
        # A generator, so this runs at the first batch: by then a checkpoint's counts are restored.
        done = self.trainer.fit_loop.epoch_loop.batch_progress.current.ready
        groups = self.order.batches(self.trainer.current_epoch)[done:]
        # Several at a time, since each turn of the thread takes Python's lock from the step.
        turns = [groups[i : i + _BATCHES_AHEAD] for i in range(0, len(groups), _BATCHES_AHEAD)]
        with ThreadPoolExecutor(1, "offspan-batches") as builder:
            ready: list[Batch] = []
            for turn in turns:
                coming = builder.submit(self._build, turn)
                yield from ready
                ready = coming.result()
            yield from ready

    def _build(self, groups: Sequence[Rows]) -> list[Batch]:
        built, device = [self.batches[rows] for rows in groups], self.trainer.strategy.root_device
        if device.type != "cuda":
            return built
        with torch.cuda.device(device):  # A new thread would otherwise take memory on GPU 0.
            return [batch.pin_memory() for batch in built]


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


class TextBatches(Dataset[TextBatch]):
    """Indexed by the rows of a batch, it gives the comments themselves, for the light model."""

    def __init__(
        self,
        comments: Sequence[Comment],
        tasks: Sequence[Task],
        balance: bool = False,
        validation: Sequence[Comment] = (),
    ) -> None:
        self.comments, self.tasks, self.balance = comments, tasks, balance
        self.validation = validation
        self.lengths = np.array([len(comment.text) for comment in comments], dtype=np.int64)

    def __getitem__(self, rows: Rows) -> TextBatch:
        comments = [self.comments[row] for row in rows.tolist()]
        labels = label_indices(comments, self.tasks)
        batch = TextBatch(comments, torch.tensor(rows), labels, self.balance)
        batch.validation = self.validation
        return batch
