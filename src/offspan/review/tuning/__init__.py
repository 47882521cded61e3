"""Steering a trained model without a refit: `offspan.tune`."""

from offspan.review.tuning.api import TunedPredictor, tune

__all__ = ["TunedPredictor", "tune"]
