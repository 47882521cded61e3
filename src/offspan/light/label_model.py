"""The n-gram model of a comment's labels, which works alone or beside an encoder."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offspan.explain.protocols import Floats, abuse_of
from offspan.light.format_2 import TfidfNgrams
from offspan.light.weights import Arrays, NgramWeights, text_norms
from offspan.light.word_scores import WordModels
from offspan.schema import Task
from offspan.text.ngrams import Integers, count_words, in_chunks

NGRAMS_FILE = "ngrams.safetensors"
PENALTY = "part_penalty"
_WORDS_IN_A_PART = (1, 2, 4, 8, 16)
_ADDED_LENGTH = 20  # so that one short word needs strong evidence to flag a comment
_PATH_POINTS, _NUDGE = 64, 1e-2  # of Integrated Gradients


class LabelModel:
    """One logistic regression for each of `output_labels`, against the task's other labels.

    Attributes:
        words: The models that score words, which are saved with it.
    """

    def __init__(self, tasks: Sequence[Task], arrays: Arrays) -> None:
        self.weights = NgramWeights.from_arrays(arrays)
        self.bias = self.weights.bias
        self.words = WordModels(tasks, arrays)
        self._columns, start = {}, 0
        for task in tasks:
            self._columns[task.name] = slice(start, start := start + len(output_labels(task)))
        if len(self.bias) != start:
            raise ValueError("its n-gram weights do not fit its tasks")
        self._two_labels = {task.name for task in tasks if len(task.labels) == 2}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return self.weights.arrays() | self.words.arrays()

    def logits(self, texts: Sequence[str]) -> Floats:
        """(texts, outputs) logits."""
        return self.weights.logits(texts)

    def word_logits(self, words: Sequence[str]) -> Floats:
        """Each word's (words, outputs) share in the logits of the text that they form."""
        return self.weights.word_logits(words)

    def probabilities(self, logits: Floats) -> dict[str, Floats]:
        """Each task's (rows, labels) probabilities."""
        found = {}
        for task, columns in self._columns.items():
            own = logits[:, columns]
            if task in self._two_labels:
                found[task] = _sigmoid(np.hstack([-own, own]))
            else:
                each = _sigmoid(own)
                found[task] = each / each.sum(axis=1, keepdims=True)
        return found


def output_labels(task: Task) -> tuple[str, ...]:
    """The labels that have an output. Of two labels, the second says all."""
    return task.labels[1:] if len(task.labels) == 2 else task.labels


def _sigmoid(logits: Floats) -> Floats:
    """Probabilities that never overflow, and are never 0."""
    probabilities: Floats = 1 / (1 + np.exp(np.minimum(-logits, 700)))
    return probabilities


class PartsModel(LabelModel):
    """Each logit is that of the whole text, or that of a run of its words if that is more abusive.

    A run pays a penalty, since among many runs one would look abusive by chance.

    Attributes:
        whole: The same model, reading only whole texts.
    """

    def __init__(self, tasks: Sequence[Task], arrays: Arrays) -> None:
        super().__init__(tasks, arrays)
        self.whole = LabelModel(tasks, arrays)
        self.penalty = float(arrays[PENALTY].item())
        if not 0 <= self.penalty < np.inf:
            raise ValueError("its part penalty is not a number from 0 up")
        # For each output, 1 if a high logit means abuse, -1 if a low one does, and else 0.
        self._signs = np.array(
            [t.flags(label) - (label in t.clean) for t in tasks for label in output_labels(t)]
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        return super().arrays() | {PENALTY: np.array([self.penalty])}

    def logits(self, texts: Sequence[str]) -> Floats:
        weights, found = self.weights, np.empty((len(self.bias), len(texts)))
        for rows, characters in in_chunks(texts):
            steps, lengths, edges = characters.running_sums(weights.by_character(characters))
            whole = np.diff(steps[:, edges]) / text_norms(np.diff(lengths[edges]))
            best, counts = np.full_like(whole, -np.inf), np.diff(edges)
            if edges[-1]:
                runs = self._runs(steps, lengths, edges[1:].repeat(counts))
                by_word = np.max([scores for scores, _ in runs], axis=0)
                best[:, counts > 0] = np.maximum.reduceat(by_word, edges[:-1][counts > 0], axis=1)
            found[:, rows] = self._worse(whole.T * weights.step, best.T).T
        logits: Floats = found.T + self.bias
        return logits

    def word_logits(self, words: Sequence[str]) -> Floats:
        """Where a run wins, only its words have a share, but all words share its penalty."""
        shares = super().word_logits(words)
        ((_, characters),) = in_chunks([" ".join(words)])
        steps, lengths, (_, count) = characters.running_sums(self.weights.by_character(characters))
        if not count:
            return shares
        runs = list(self._runs(steps, lengths, np.full(count, count)))
        scores, ends = (np.concatenate(each, axis=-1) for each in zip(*runs, strict=True))
        whole = shares.sum(axis=0)
        owners = np.arange(len(words)).repeat(count_words(words))  # Cleaning may divide a word.
        for output in np.flatnonzero(self._worse(whole, scores.max(axis=1)) != whole):
            start, end = (run := scores[output].argmax()) % count, ends[run]
            inside = np.diff(steps[output, start : end + 1]) * self.weights.step[output]
            inside /= np.sqrt(lengths[end] - lengths[start] + _ADDED_LENGTH)
            shares[:, output] = np.bincount(owners[start:end], inside, len(words))
            shares[:, output] -= self._signs[output] * self.penalty / len(words)
        return shares

    def _runs(
        self, steps: Integers, lengths: Integers, text_ends: Integers
    ) -> Iterator[tuple[Floats, Integers]]:
        """For each size of run, the (outputs, words) abuse of the one at each word, and its end."""
        steps, starts = steps * self._signs[:, None], np.arange(len(text_ends))
        for size in _WORDS_IN_A_PART:
            ends = np.minimum(starts + size, text_ends)
            norms = np.sqrt(lengths[ends] - lengths[:-1] + _ADDED_LENGTH)
            yield (steps.take(ends, axis=1) - steps[:, :-1]) / norms, ends

    def _worse(self, whole: Floats, best_run: Floats) -> Floats:
        """From (..., outputs) logits without their bias, and the scores of the best runs."""
        run = best_run * self.weights.step - self.penalty
        worse = np.maximum(whole * self._signs, run) * self._signs
        return np.where(self._signs, worse, whole)


def label_model(tasks: Sequence[Task], arrays: Arrays) -> LabelModel:
    """The model that saved these arrays."""
    return (PartsModel if PENALTY in arrays else LabelModel)(tasks, arrays)


Ngrams = LabelModel | TfidfNgrams
"""A model whose logits are a bias plus one share for each word."""


def ngrams_from(tasks: Sequence[Task], arrays: Arrays) -> Ngrams:
    """As `label_model`, for the n-grams beside an encoder, which may be of format 2."""
    return TfidfNgrams(tasks, arrays) if "idf" in arrays else label_model(tasks, arrays)


def attribute_words(ngrams: Ngrams, words: Sequence[str], task: Task) -> tuple[Floats, float]:
    """Each word's Integrated Gradients from a text with no words, and the change they explain."""

    def abuse(logits: Floats) -> Floats:
        return abuse_of(task, ngrams.probabilities(logits)[task.name])

    shares = ngrams.word_logits(words).astype(np.float64)
    whole = shares.sum(axis=0)
    path = ngrams.bias + (np.arange(_PATH_POINTS)[:, None] + 0.5) / _PATH_POINTS * whole
    # The logits are linear in each word's presence, so one mean gradient serves every word.
    nudges = _NUDGE * np.eye(len(whole))
    gradient = [(abuse(path + each) - abuse(path - each)).mean() / (2 * _NUDGE) for each in nudges]
    before, after = abuse(np.stack([ngrams.bias, ngrams.bias + whole]))
    return shares @ gradient, float(after - before)
