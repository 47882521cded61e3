"""The light model, which reads character n-grams and needs no torch."""
