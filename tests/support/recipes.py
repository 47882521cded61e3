"""Fits of our recipes that are just long enough to learn the toy corpora."""

from tests.support.commands import offspan, short_fit


def fit_recipe(config, encoder, folder, settings=()):
    defaults = {"data.epoch_rows": 960, "spans.val_count": None, "spans.test_count": None}
    defaults |= {"model.token_learning_rate": 2e-2}
    offspan(*short_fit(config, encoder, folder, defaults | dict(settings)))
    return folder
