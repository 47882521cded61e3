"""How much the service takes on, and how it says no."""

from dataclasses import asdict, dataclass

from offspan.errors import OffspanError, require_number


@dataclass(frozen=True)
class Limits:
    """What is refused before any work is done.

    Args:
        max_body_bytes: The size of a request's body.
        max_texts: The texts in a request.
        max_slow_texts: The texts in a request for any method but `token` and `alone`.
        max_slow_characters: The characters of all the texts in such a request.
        max_queue: The work that may wait in each queue, counted in short comments.
    """

    max_body_bytes: int = 2**20
    max_texts: int = 1000
    max_slow_texts: int = 8
    max_slow_characters: int = 2000
    max_queue: int = 1024

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            require_number(name, value, least=1, whole=True)


class RefusedError(OffspanError):
    """A request that is not answered.

    Args:
        reason: The `errorType` that Perspective's clients get.
    """

    def __init__(self, status: int, message: str, reason: str = "INVALID_REQUEST") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason
