"""The shipped configs: one for each experiment."""
