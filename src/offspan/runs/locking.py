"""Letting only one command at a time write to a run folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from offspan.errors import OffspanError, warn
from offspan.runs.folder import RunFolder

# NFS without its lock service answers with the first, and some mounts with the second.
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP)


class RunInUseError(OffspanError):
    """Another command holds the folder."""


@contextmanager
def locked(run: RunFolder) -> Iterator[None]:
    """Hold the folder. The operating system frees it when the process ends, even by SIGKILL."""
    run.root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run.lock, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise RunInUseError(
            f"Another offspan command is writing to {run.root}. Wait until it ends, or choose "
            f"another --run_dir. If none is running on any machine, delete {run.lock}."
        ) from error
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        warn(f"The file system of {run.root} has no locks. Start no second command in that folder.")
    try:
        yield
    finally:
        lock.release()
