"""Judging and adjusting a trained model, without training it again."""
