"""The HTTP service: offspan's own routes, and those of Perspective and of OpenAI's moderations."""

from offspan.serving.app import create_app
from offspan.serving.limits import Limits
from offspan.serving.server import serve

__all__ = ["Limits", "create_app", "serve"]
