"""Explainers score the words of a comment, and decoders turn the scores into spans."""

from offspan.explain.protocols import Backend, Decoder, Explainer, WordScores

__all__ = ["Backend", "Decoder", "Explainer", "WordScores"]
