"""Scores as torchmetrics, which add up over batches and processes."""
