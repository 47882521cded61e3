"""Character F1, label scores, and the baselines that stand beside them."""
