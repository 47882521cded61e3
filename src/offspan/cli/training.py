"""`offspan fit`, `validate`, `test` and `predict`, on LightningCLI."""

from offspan.training.command import main

__all__ = ["main"]
