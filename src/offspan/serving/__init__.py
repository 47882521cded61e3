"""The HTTP service: offspan's own routes, and the formats that other programs already speak."""

from offspan.serving.app import create_app
from offspan.serving.server import serve
from offspan.serving.service import Limits

__all__ = ["Limits", "create_app", "serve"]
