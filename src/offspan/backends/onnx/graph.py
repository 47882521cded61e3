"""An ONNX graph that can be run, saved, pickled and used after a fork."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from offspan.backends.folder import damaged
from offspan.errors import OffspanError, first_line

Arrays = Mapping[str, NDArray[Any]]
_FATAL_ERRORS_ONLY = 4

onnxruntime.disable_telemetry_events()  # in case the caller imported it first


class Graph:
    """One ONNX file, held in memory. It runs in the thread that calls it, and several may do so.

    Args:
        name: That of its file.
        folder: The model folder that it was read from, if any, for messages.
    """

    def __init__(self, content: bytes, name: str, folder: Path | None = None) -> None:
        self.content, self.name, self.folder = content, name, folder
        with self._reporting_errors():
            self._session = onnxruntime.InferenceSession(
                content,
                _options(),
                ["CPUExecutionProvider"],
                enable_fallback=False,
                # On a CPU that fused operator takes three times as long as its two parts.
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    @classmethod
    def read(cls, path: Path) -> "Graph":
        return cls(path.read_bytes(), path.name, path.parent)

    def write(self, folder: Path) -> None:
        (folder / self.name).write_bytes(self.content)

    def __call__(self, inputs: Arrays) -> Arrays:
        """Every output by its name. An input that the graph does not take is left out."""
        with self._reporting_errors():
            outputs = self._session.run(None, {name: inputs[name] for name in self._inputs})
        return dict(zip(self._outputs, outputs, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.content, self.name, self.folder)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no common base class
            cause = f"{self.name}: {first_line(error):.200}"
            if self.folder:
                raise damaged(self.folder, ValueError(cause)) from error
            raise OffspanError(
                f"onnxruntime cannot run {cause}\nUse the model without exporting it."
            ) from error


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    # A session that has no threads of its own still works in a forked child.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    options.log_severity_level = _FATAL_ERRORS_ONLY  # the others are raised as well
    # A graph may name other files that hold its weights. No file lies under this path.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    return options
