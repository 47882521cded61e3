"""What every backend with an encoder does around it: batching, word scores and the n-grams."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from safetensors.numpy import save_file

from offspan.encoder.tokenizing import (
    BaseTokenizer,
    BatchLimits,
    TokenArrays,
    WordArrays,
    like_length_batches,
)
from offspan.errors import require, require_number
from offspan.explain.integrated_gradients import Attributions
from offspan.explain.protocols import Floats, LearnsFrom, Predictions, WordScores, abuse_of
from offspan.explain.storage import SavedModel, checking_settings, named_arrays, read_arrays
from offspan.explain.token_scores import NO_TOKEN_HEAD, SPAN_CERTAINTY, span_probabilities
from offspan.light.format_2 import TfidfNgrams
from offspan.light.label_model import (
    NGRAMS_FILE,
    LabelModel,
    Ngrams,
    PartsModel,
    attribute_words,
    ngrams_from,
)
from offspan.light.word_scores import WordRows
from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from offspan.text.passages import Passage, Tokens

EncoderInput = tuple[TokenArrays, WordArrays | None]
MOST_VOTES = 100


class EncoderOutput(NamedTuple):
    """The encoder's answer for one batch, by task.

    Attributes:
        word_logits: The token head's (rows, words, scorers) logits, if words were given.
    """

    probabilities: Mapping[str, Floats]
    thirds: Mapping[str, Floats]
    word_logits: Mapping[str, Floats]


class EncoderBackend(ABC):
    """A `Backend` whose probabilities are an encoder's, averaged with an n-gram model's.

    Attributes:
        learns_from: The tasks that a token head scores words for, and what taught it each.
        ngram_weight: The n-gram model's share of the probabilities.
        encoder_votes: How often the encoder counts in the mean of a word's span probabilities.
    """

    tasks: tuple[Task, ...]
    tokenizer: BaseTokenizer
    learns_from: Mapping[str, LearnsFrom] = {}
    ngrams: Ngrams | None = None
    ngram_weight = 0.0
    span_certainty = SPAN_CERTAINTY
    encoder_votes = 1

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
    @abstractmethod
    def batch_limits(self) -> BatchLimits:
        """How large a batch suits what runs the encoder."""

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
            words = self.tokenizer.words([passages[i] for i in indices]) if word_scores else None
            return tokens, words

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
        yield [self.cleaning.to_dict(), asdict(tokenizer.special), self.room, tokenizer.space_first]
        yield [dict(self.learns_from), float(self.ngram_weight), float(self.span_certainty)]
        if self.encoder_votes > 1:  # Older folders keep their fingerprints.
            yield self.encoder_votes
        yield from named_arrays(self.ngrams.arrays() if self.ngrams else {})

    def write_ngrams(self, folder: Path) -> None:
        if self.ngrams:
            save_file(dict(self.ngrams.arrays()), folder / NGRAMS_FILE)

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
            votes = [1, self.encoder_votes, 1, 1][: logits.shape[1]]  # spelling, encoder, n-grams
            return span_probabilities(logits.repeat(votes, axis=1), abuse, self.span_certainty)
        return WordScores(tuple(logits.mean(axis=1).tolist()), "log_odds")


def blends(
    ngrams: Ngrams, weight: float, tasks: Sequence[Task], texts: Sequence[str]
) -> Iterator[tuple[Task, Floats, Floats]]:
    """Each task, a (texts, 1) factor for the encoder's probabilities, and what to add to them.

    The two are averaged. If the n-grams then find a part that is more abusive than the whole text,
    the probability of being clean falls by the factor by which it falls for them. An average would
    let the encoder, which reads only the whole, hide that part again.
    """
    worst = of_whole = ngrams.probabilities(ngrams.logits(texts))
    if isinstance(ngrams, PartsModel):
        of_whole = ngrams.probabilities(ngrams.whole.logits(texts))
    for task in tasks:
        scale = np.full((len(texts), 1), 1 - weight)
        added = weight * of_whole[task.name].astype(np.float64)
        if worst is not of_whole and task.clean:
            flags = np.array(task.flagging)
            before, after = (each[task.name] @ ~flags for each in (of_whole, worst))
            factor, abuse = (after / before)[:, None], worst[task.name] * flags
            scale *= factor
            added = factor * added + (1 - factor) * abuse / abuse.sum(axis=1, keepdims=True)
        yield task, scale, added


def blended_attributions(
    ngrams: Ngrams, weight: float, task: Task, words: Sequence[str], abuse: Callable[[], float]
) -> tuple[Floats, float]:
    """What the n-grams add to each word's attribution, and to the change that these explain.

    Args:
        abuse: Gives the whole model's probability of abuse for these words.
    """
    by_word, change = attribute_words(ngrams, words, task)
    if not isinstance(ngrams, PartsModel):
        return weight * by_word, weight * change
    of_whole, whole_change = attribute_words(ngrams.whole, words, task)
    worst = ngrams.probabilities(ngrams.logits([" ".join(words)]))[task.name][0]
    # A part raises the model's probability by this multiple of what it adds to the n-grams'.
    lift = (1 - abuse()) / sum(worst[task.labels.index(label)] for label in task.clean)
    return (
        weight * of_whole + lift * (by_word - of_whole),
        weight * whole_change + lift * (change - whole_change),
    )


def stored_ngrams(saved: SavedModel) -> Ngrams | None:
    """A model folder's n-grams, once the settings that every encoder has are checked."""
    settings, tasks = saved.settings, saved.tasks
    with checking_settings(saved.folder):
        require_number("max_tokens", settings["max_tokens"], least=1, whole=True)
        require_number("encoder_votes", settings["encoder_votes"], 1, MOST_VOTES, whole=True)
        for share in ("ngram_weight", "span_certainty"):
            require_number(share, settings[share], 0, 1)
        require(
            list(settings["token_head"]) in ([], [task.name for task in tasks if task.clean])
            and set(settings["token_head"].values()) <= set(get_args(LearnsFrom)),
            "Its token_head does not fit its tasks",
        )
    has_ngrams = settings["ngram_weight"]
    return ngrams_from(tasks, read_arrays(saved.folder / NGRAMS_FILE)) if has_ngrams else None
