"""A table of n-gram weights, and the logits that it gives to texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from offspan.explain.protocols import Floats
from offspan.text.ngrams import LONGEST_NGRAM, NO_NGRAM, Characters, Integers, in_chunks

Arrays = Mapping[str, NDArray[Any]]

# The weights of the n-grams that start at one character are added as 16-bit integers.
_MOST_STEPS = np.iinfo(np.int16).max // LONGEST_NGRAM


@dataclass(frozen=True, eq=False)
class NgramWeights:
    """A logit is a bias, plus the weights of a text's n-grams over the root of its length.

    Weights are whole multiples of a step. Their sums are therefore exact, and do not depend on
    the other texts in a batch.

    Attributes:
        steps: (outputs, buckets) Each weight, as a number of steps.
        step: (outputs,) The size of a step.
        bias: (outputs,) The logits of a text with no words.
    """

    steps: NDArray[np.int16]
    step: Floats
    bias: Floats

    def __post_init__(self) -> None:
        outputs, buckets = self.steps.shape
        if not (
            self.steps.dtype == np.int16
            and buckets.bit_count() == 1
            and self.step.shape == self.bias.shape == (outputs,)
            and np.isfinite([self.step, self.bias]).all()
            and not self.steps[:, NO_NGRAM].any()
        ):
            raise ValueError("its n-gram weights are not a table that offspan wrote")

    @classmethod
    def rounded(cls, weights: Floats, bias: Floats) -> Self:
        """The table that is nearest to (outputs, buckets) weights."""
        step = np.abs(weights).max(axis=1).clip(min=1e-12) / _MOST_STEPS
        return cls((weights / step[:, None]).round().astype(np.int16), step, bias)

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str = "") -> Self:
        """The table that `arrays` saved."""
        return cls(arrays[f"{prefix}steps"], arrays[f"{prefix}step"], arrays[f"{prefix}bias"])

    def arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return {f"{prefix}{name}": array for name, array in vars(self).items()}

    def widened(self, buckets: int) -> Floats:
        """(outputs, buckets) weights that give the same logits in a table as wide or wider."""
        # A bucket is the first bits of a hash, so each one divides into neighbours.
        weights: Floats = self.steps * self.step[:, None]
        return weights.repeat(buckets // weights.shape[1], axis=1)

    def logits(self, texts: Sequence[str]) -> Floats:
        """(texts, outputs) logits."""
        sums, lengths = self._sums(texts)
        logits: Floats = sums * self.step / text_norms(lengths)[:, None] + self.bias
        return logits

    def word_logits(self, words: Sequence[str]) -> Floats:
        """Each word's (words, outputs) share in the logits of the text that they form."""
        sums, lengths = self._sums(words)
        shares: Floats = sums * self.step / text_norms(lengths.sum(keepdims=True))
        return shares

    def by_character(self, characters: Characters) -> NDArray[np.int16]:
        """The (outputs, characters) steps of the n-grams that start at each character."""
        outputs, bucket_count = self.steps.shape
        totals = np.zeros((outputs, len(characters)), np.int16)
        for buckets in characters.buckets(bucket_count):
            for total, steps in zip(totals, self.steps, strict=True):
                total += steps.take(buckets, mode="wrap")  # the fastest mode; none wraps
        return totals

    def _sums(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """Each text's (texts, outputs) steps, and its length."""
        sums = np.empty((len(texts), len(self.steps)), np.int64)
        lengths = np.empty(len(texts), np.int64)
        for rows, characters in in_chunks(texts):
            sums[rows] = characters.sum_by_text(self.by_character(characters)).T
            lengths[rows] = characters.lengths()
        return sums, lengths


def text_norms(lengths: Integers) -> Floats:
    """What the weights of a text with this many characters are divided by."""
    norms: Floats = np.sqrt(np.maximum(lengths, 1))
    return norms
