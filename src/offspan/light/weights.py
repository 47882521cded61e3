"""A table of n-gram weights, and the logits that it gives to texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from offspan.explain.protocols import Floats
from offspan.text.ngrams import (
    LONGEST_NGRAM,
    NO_NGRAM,
    Characters,
    Hashes,
    Integers,
    count_words,
    in_chunks,
)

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
        pairs: The sorted hashes of the word pairs that have a weight too. Most tables have none.
        pair_steps: (outputs, pairs) Those weights.
    """

    steps: NDArray[np.int16]
    step: Floats
    bias: Floats
    pairs: Hashes = field(default_factory=lambda: np.empty(0, np.uint32))
    pair_steps: NDArray[np.int32] = field(default_factory=lambda: np.empty((0, 0), np.int32))

    def __post_init__(self) -> None:
        outputs, buckets = self.steps.shape
        if not (
            self.steps.dtype == np.int16
            and buckets.bit_count() == 1
            and self.step.shape == self.bias.shape == (outputs,)
            and np.isfinite([self.step, self.bias]).all()
            and not self.steps[:, NO_NGRAM].any()
            and (not self.pairs.size or self.pair_steps.shape == (outputs, *self.pairs.shape))
            and self.pairs.dtype == np.uint32
            and self.pair_steps.dtype == np.int32
            and np.array_equal(self.pairs, np.sort(self.pairs, axis=None))
        ):
            raise ValueError("its n-gram weights are not a table that offspan wrote")

    @classmethod
    def rounded(cls, weights: Floats, bias: Floats) -> Self:
        """The table that is nearest to (outputs, buckets) weights."""
        step = np.abs(weights).max(axis=1).clip(min=1e-12) / _MOST_STEPS
        return cls((weights / step[:, None]).round().astype(np.int16), step, bias)

    def with_pairs(self, pairs: Hashes, weights: Floats) -> Self:
        """The same table, with (outputs, pairs) weights for these sorted pairs."""
        steps = (weights / self.step[:, None]).round().clip(-(2**30), 2**30)
        return replace(self, pairs=pairs, pair_steps=steps.astype(np.int32))

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str = "") -> Self:
        """The table that `arrays` saved."""
        names = [each.name for each in fields(cls)][: 5 if f"{prefix}pairs" in arrays else 3]
        return cls(*(arrays[prefix + name] for name in names))

    def arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        """All that is saved."""
        return {f"{prefix}{name}": array for name, array in vars(self).items() if array.size}

    def widened(self, buckets: int) -> Floats:
        """(outputs, buckets) weights that give the same logits in a table as wide or wider."""
        # A bucket is the first bits of a hash, so each one divides into neighbours.
        weights: Floats = self.steps * self.step[:, None]
        return weights.repeat(buckets // weights.shape[1], axis=1)

    def logits(self, texts: Sequence[str]) -> Floats:
        """(texts, outputs) logits."""
        sums = np.empty((len(texts), len(self.steps)), np.int64)
        lengths = np.empty(len(texts), np.int64)
        for rows, characters in in_chunks(texts):
            sums[rows] = characters.sum_by_text(self.by_character(characters)).T
            lengths[rows] = characters.lengths()
        logits: Floats = sums * self.step / text_norms(lengths)[:, None] + self.bias
        return logits

    def word_logits(self, words: Sequence[str]) -> Floats:
        """Each word's (words, outputs) share in the logits of the text that they form."""
        ((_, characters),) = in_chunks([" ".join(words)])
        steps, lengths, _ = characters.running_sums(self.by_character(characters))
        edges = np.cumsum([0, *count_words(words)])  # Cleaning may divide a word.
        shares: Floats = np.diff(steps[:, edges]).T * self.step / text_norms(lengths[-1:])
        return shares

    def by_character(self, characters: Characters) -> NDArray[np.integer]:
        """The (outputs, characters) steps that start at each. A pair's go to its second word."""
        outputs, bucket_count = self.steps.shape
        totals = np.zeros((outputs, len(characters)), np.int16)
        for buckets in characters.buckets(bucket_count):
            for total, steps in zip(totals, self.steps, strict=True):
                total += steps.take(buckets, mode="wrap")  # the fastest mode; none wraps
        if not self.pairs.size:
            return totals
        places, hashes = characters.pairs()
        found = self.pairs.searchsorted(hashes).clip(max=len(self.pairs) - 1)
        known, wide = self.pairs[found] == hashes, totals.astype(np.int32)
        wide[:, places[known]] += self.pair_steps[:, found[known]]
        return wide


def text_norms(lengths: Integers) -> Floats:
    """What the weights of a text with this many characters are divided by."""
    norms: Floats = np.sqrt(np.maximum(lengths, 1))
    return norms
