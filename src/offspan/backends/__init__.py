"""What runs a trained model. A backend is imported only when a model folder needs it."""
