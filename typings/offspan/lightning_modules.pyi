from lightning_modules import *  # noqa: F403
