"""Measures of offspan's speed. They are not installed; run them from a checkout."""
