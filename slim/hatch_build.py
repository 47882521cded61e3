"""Leaves onnxruntime out on Alpine, where it has no wheel. No marker tells musl from glibc."""

import platform
import sys
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class Dependencies(MetadataHookInterface):
    """Takes the dependencies from this hook's table in pyproject.toml."""

    def update(self, metadata: dict[str, Any]) -> None:
        is_musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
        metadata["dependencies"] = [
            each for each in self.config["dependencies"] if not (is_musl and "onnxruntime" in each)
        ]
