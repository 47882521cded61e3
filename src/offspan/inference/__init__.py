"""Opening a model folder, and the way from texts to results."""
