"""Listening on an address, and running the application there until a signal stops it."""

import ipaddress
import os
import socket
import sys
from collections.abc import Mapping
from functools import partial

from offspan.errors import OffspanError, excerpt, require, require_number
from offspan.predictor import Predictor, load
from offspan.serving.access import KEY_VARIABLE, checked_key
from offspan.serving.attributes import map_attributes
from offspan.serving.feedback import checked_feedback
from offspan.serving.limits import Limits
from offspan.serving.workers import Worker, run_workers

_BACKLOG = 2048


def serve(
    model: Predictor | str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    attributes: Mapping[str, str] | None = None,
    feedback: str | os.PathLike[str] | None = None,
    key: str | None = None,
    no_key: bool = False,
    limits: Limits | None = None,
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl+C, and then finish those that were accepted.

    Args:
        model: A loaded model, or what `offspan.load` opens.
        port: 0 takes a free one. The address is printed on standard error.
        workers: The number of processes. With more than one, a script must call this under
            `if __name__ == "__main__"`.
        attributes: A task's name under each of Perspective's or OpenAI's names that it answers.
        feedback: A JSON Lines file, to which `comments:suggestscore` adds rows.
        key: What clients must send. The default is the variable `OFFSPAN_API_KEY`.
        no_key: Go without a key on an address that other machines can reach.
    """
    require_number("workers", workers, least=1, whole=True)
    key = checked_key(key)
    require(not (key and no_key), f"There is a key. Unset {KEY_VARIABLE}, or leave out --no_key.")
    with _listen(host, port, may_be_public=bool(key) or no_key) as listener:
        loaded = model if isinstance(model, Predictor) else load(model)
        answered = map_attributes(loaded.tasks, attributes)
        path = None if feedback is None else checked_feedback(feedback)
        names = {name: task.name for name, task in answered.items()}
        address, port = listener.getsockname()[:2]
        mapped = ", ".join(f"{name}: {task}" for name, task in names.items())
        ready = (
            f"Serving the model {loaded.fingerprint} at "
            f"http://{f'[{address}]' if ':' in address else address}:{port}\n"
            f"Perspective's and OpenAI's names: {mapped or 'none. --attributes maps them.'}"
        )
        worker = Worker(loaded, names, path, key, limits)
        on_ready = partial(print, ready, file=sys.stderr, flush=True)
        if workers == 1:
            worker.run(listener, on_ready)
        else:
            run_workers(worker, workers, listener, on_ready)


def _listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    require_number("port", port, 0, 65535, whole=True)
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        require(
            may_be_public or ipaddress.ip_address(address[0]).is_loopback,
            f"Other machines can reach {address[0]}, so the service needs a key. Set "
            f"{KEY_VARIABLE}, or pass --no_key if something else guards it.",
        )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or "It is not a host name").partition(" (")[0]
        raise OffspanError(
            f"Cannot listen on {excerpt(host)}, port {port}: {cause}. Check --host and --port."
        ) from error
    # A reply is two writes, and the second would wait 40 ms. Connections inherit this setting.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
