"""Reading run folders, and grouping their scores. Nothing here imports torch."""
