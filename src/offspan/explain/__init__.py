"""Explainers score the words of a comment, and decoders turn the scores into spans."""
