"""Comparing runs, and reproducing the tables of a paper. Only training imports torch."""
