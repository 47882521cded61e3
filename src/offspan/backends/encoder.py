"""What every backend with an encoder does around it: batching, word scores and the n-grams."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from typing import NamedTuple, get_args

import numpy as np

from offspan.backends.batches import (
    CPU_LIMITS,
    BatchLimits,
    TokenArrays,
    WordArrays,
    like_length_batches,
)
from offspan.backends.blending import blended_attributions, blends
from offspan.backends.digests import named_arrays
from offspan.backends.linear import Ngrams
from offspan.backends.ngrams.labels import LabelModel
from offspan.backends.ngrams.parts import PartsModel
from offspan.backends.ngrams.word_scores import WordRows
from offspan.backends.tfidf_ngrams import TfidfNgrams
from offspan.backends.tokenizer import BaseTokenizer
from offspan.errors import require
from offspan.explain.integrated_gradients import Attributions
from offspan.explain.protocols import Floats, LearnsFrom, Predictions, WordScores, abuse_of
from offspan.explain.token_scores import NO_TOKEN_HEAD, SPAN_CERTAINTY, span_probabilities
from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from offspan.text.passages import Passage, Tokens

EncoderInput = tuple[TokenArrays, WordArrays | None]


class EncoderOutput(NamedTuple):
    """The encoder's answer for one batch, by task.

    Attributes:
        word_logits: The token head's (rows, words, scorers) logits, if words were given.
    """

    probabilities: Mapping[str, Floats]
    thirds: Mapping[str, Floats]
    word_logits: Mapping[str, Floats]


def checked_token_head(
    stored: Mapping[str, LearnsFrom], tasks: Sequence[Task]
) -> dict[str, LearnsFrom]:
    """A model folder's `token_head` setting, if it fits the tasks."""
    token_head = dict(stored)
    require(
        list(token_head) in ([], [task.name for task in tasks if task.clean])
        and set(token_head.values()) <= set(get_args(LearnsFrom)),
        "Its token_head does not fit its tasks",
    )
    return token_head


class EncoderBackend(ABC):
    """A `Backend` whose probabilities are an encoder's, averaged with an n-gram model's.

    Attributes:
        learns_from: The tasks that a token head scores words for, and what taught it each.
        ngram_weight: The n-gram model's share of the probabilities.
    """

    tasks: tuple[Task, ...]
    tokenizer: BaseTokenizer
    learns_from: Mapping[str, LearnsFrom] = {}
    ngrams: Ngrams | None = None
    ngram_weight = 0.0
    span_certainty = SPAN_CERTAINTY

    @abstractmethod
    def run(self, batches: Iterable[EncoderInput]) -> Iterable[EncoderOutput]:
        """Put each batch through the encoder and its heads."""

    @property
    def room(self) -> int:
        return self.tokenizer.room

    @property
    def cleaning(self) -> Cleaning:
        return self.tokenizer.cleaning

    @property
    def finds_parts(self) -> bool:
        return isinstance(self.ngrams, PartsModel)

    @property
    def batch_limits(self) -> BatchLimits:
        return CPU_LIMITS

    def passages(self, texts: Iterable[str]) -> Iterator[Passage]:
        return self.tokenizer.passages(texts)

    def predict(self, passages: Sequence[Passage], word_scores: bool = False) -> Predictions:
        require(bool(self.learns_from) or not word_scores, NO_TOKEN_HEAD)
        rows = [self._tokens(passage) for passage in passages]
        # Equal rows are run once. A token head also reads the spelling, which tokens may lose.
        keys = passages if word_scores else rows
        distinct = {key: index for index, key in enumerate(keys)}.values()
        order = sorted(distinct, key=lambda index: len(rows[index]), reverse=True)
        place = {keys[index]: position for position, index in enumerate(order)}
        places = [place[key] for key in keys]

        def batch(indices: list[int]) -> EncoderInput:
            tokens = self.tokenizer.pad([rows[i] for i in indices])
            return tokens, self.tokenizer.words(
                [passages[i] for i in indices]
            ) if word_scores else None

        parts = self.batches_of([rows[index] for index in order])
        outputs = list(self.run(batch(order[part]) for part in parts))

        def joined(by_batch: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
            return {t: np.concatenate([each[t] for each in by_batch])[places] for t in by_batch[0]}

        own = Predictions(
            joined([each.probabilities for each in outputs]),
            joined([each.thirds for each in outputs]),
        )
        whole = self.add_ngrams(own, passages)
        scores = {}
        for task in (task for task in self.tasks if task.name in outputs[0].word_logits):
            rows_of_head = [row for each in outputs for row in each.word_logits[task.name]]
            logits = [
                rows_of_head[i][: len(each)] for each, i in zip(passages, places, strict=True)
            ]
            abuse = abuse_of(task, whole.probabilities[task.name]).tolist()
            logits = self._add_ngram_scorers(logits, passages, task)
            scores[task.name] = list(map(partial(self._word_scores, task), logits, abuse))
        return Predictions(whole.probabilities, whole.thirds, scores)

    def content(self) -> Iterator[object]:
        """The settings around the encoder. A subclass adds its weights and its vocabulary."""
        tokenizer = self.tokenizer
        yield [asdict(self.cleaning), asdict(tokenizer.special), self.room, tokenizer.space_first]
        yield [dict(self.learns_from), float(self.ngram_weight), float(self.span_certainty)]
        yield from named_arrays(self.ngrams.arrays() if self.ngrams else {})

    def batches_of(self, longest_first: Sequence[Tokens]) -> Iterator[slice]:
        """Where each batch lies among these rows."""
        framing = self.tokenizer.max_tokens - self.room
        return like_length_batches([len(row) + framing for row in longest_first], self.batch_limits)

    def add_ngrams(self, own: Predictions, passages: Sequence[Passage]) -> Predictions:
        """The encoder's predictions, averaged with the n-gram model's if there is one."""
        if self.ngrams is None:
            return own
        texts = self._ngram_texts(passages)
        place = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        rows = [place[text] for text in texts]
        probabilities, thirds = {}, {}
        for task, scale, added in blends(self.ngrams, self.ngram_weight, self.tasks, list(place)):
            probabilities[task.name] = scale[rows] * own.probabilities[task.name] + added[rows]
            if task.name in own.thirds:
                # The n-grams know no positions, so each third gets their probability of abuse.
                abuse = abuse_of(task, added[rows])[:, None]
                thirds[task.name] = scale[rows] * own.thirds[task.name] + abuse
        return Predictions(probabilities, thirds)

    def add_ngram_attributions(
        self, own: Attributions, passage: Passage, task: Task
    ) -> Attributions:
        """The encoder's attributions, combined with the n-grams' as their probabilities are."""
        if self.ngrams is None:
            return own
        words = self._ngram_texts([passage.part(slice(i, i + 1)) for i in range(len(passage))])

        def abuse() -> float:
            return float(abuse_of(task, self.predict([passage]).probabilities[task.name])[0])

        by_word, change = blended_attributions(self.ngrams, self.ngram_weight, task, words, abuse)
        sizes, share = [len(tokens) for tokens in passage.tokens], 1 - self.ngram_weight
        return Attributions(
            share * own.by_token + np.repeat(by_word / sizes, sizes), share * own.change + change
        )

    def _tokens(self, passage: Passage) -> Tokens:
        return self.tokenizer.hide(passage, passage.hidden) if passage.hidden else passage.ids

    def _ngram_texts(self, passages: Sequence[Passage]) -> list[str]:
        if isinstance(self.ngrams, TfidfNgrams):
            return self.tokenizer.spell(map(self._tokens, passages))
        read = cache(self.cleaning.words)  # LIME passes thousands of copies with the same words.
        return [" ".join(each.shown(read(each.words))) for each in passages]

    def _add_ngram_scorers(
        self, logits: list[Floats], passages: Sequence[Passage], task: Task
    ) -> list[Floats]:
        """Each passage's (words, scorers) logits, of which the n-grams give one half."""
        if not (isinstance(self.ngrams, LabelModel) and task.name in self.ngrams.words.odds):
            return logits
        rows = WordRows.of(passages, self.cleaning)
        theirs = self.ngrams.words.logits(rows, task.name)[:, None]
        return [
            np.hstack([own, np.broadcast_to(theirs[words], own.shape)])
            for own, words in zip(logits, rows.slices, strict=True)
        ]

    def _word_scores(self, task: Task, logits: Floats, abuse: float) -> WordScores:
        if self.learns_from[task.name] == "spans":
            return span_probabilities(logits, abuse, self.span_certainty)
        return WordScores(tuple(logits.mean(axis=1).tolist()), "log_odds")
