"""Training a model, and scoring the run. torch is imported only when a run starts."""
