"""What a run was started from, so that a resume can tell whether that has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field

from offspan.errors import OffspanError
from offspan.output.files import write_text
from offspan.runs.folder import RunFolder
from offspan.schema import Comment


@dataclass(frozen=True)
class RunInputs:
    """The content of a run's `inputs.json`. Runs of format versions 1 and 2 have no such file.

    Attributes:
        configs: The names of the shipped configs, or `None` if they are not known.
        digests: The digest of the comments under `train`, `val` and `test`.
    """

    configs: list[str] | None = None
    digests: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, run: RunFolder) -> "RunInputs":
        if not run.inputs.exists():
            return cls()
        try:
            match json.loads(run.inputs.read_bytes()):
                case {"configs": list() | None as configs, "digests": dict(digests)}:
                    return cls(configs, digests)
        except ValueError:
            pass
        raise OffspanError(f"{run.inputs} is damaged. Restore it, or delete it.")

    def write(self, run: RunFolder) -> None:
        write_text(run.inputs, json.dumps(asdict(self), indent=2) + "\n")


def digest(comments: Iterable[Comment]) -> str:
    """A hash of the texts, labels and spans, in their order. IDs do not affect a model."""
    result = hashlib.sha256()
    for comment in comments:
        spans = {task: [(s.start, s.end) for s in each] for task, each in comment.spans.items()}
        content = [comment.text, sorted(comment.labels.items()), sorted(spans.items())]
        result.update(json.dumps(content).encode())
    return result.hexdigest()
