"""How many threads to run. The libraries count a host's cores, and overlook a container's quota."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_SYSTEM = Path("/")
_THREADS = "OMP_NUM_THREADS"  # torch, OpenBLAS, MKL and Arrow all read it
_set_here: dict[str, str] = {}


def thread_count(processes: int = 1) -> int:
    """The threads for each of so many processes: `OMP_NUM_THREADS`, or a share of the usable cores.

    Example:
        thread_count(2)  # 2 under `docker run --cpus 4`, however many cores the host has
    """
    wanted = os.environ.get(_THREADS, "").partition(",")[0].strip()
    if wanted.isdecimal() and int(wanted) and wanted != _set_here.get(_THREADS):
        return int(wanted)
    return max(1, min([_cores(), *_quotas()]) // processes)


def follow_cpu_quota() -> None:
    """Hold torch, BLAS and the tokenizers to this process's CPU quota, if it has one.

    A user who sets `OMP_NUM_THREADS` gets that many threads instead.
    """
    if min(_quotas(), default=math.inf) >= _cores():
        return
    count = thread_count()
    os.environ.setdefault("RAYON_NUM_THREADS", str(count))  # for the tokenizers
    if os.environ.get(_THREADS):
        return
    os.environ[_THREADS] = _set_here[_THREADS] = str(count)
    # A library reads the variable only as it is loaded.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(min(count, torch.get_num_threads()))
    if "numpy" in sys.modules:
        from threadpoolctl import ThreadpoolController

        for library in ThreadpoolController().select(user_api="blas").lib_controllers:
            library.set_num_threads(min(count, library.num_threads))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _quotas() -> Iterator[int]:
    """In whole cores, the quotas of this process's control group and of the groups around it."""
    groups = _SYSTEM / "proc/self/cgroup"
    for line in groups.read_text(errors="replace").splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            root, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):  # version 1 of control groups
            root, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # With no quota, there is no file, or `max`, or -1.
                content = " ".join((_SYSTEM / root / group / name).read_text() for name in files)
                quota, period = map(int, content.split())
                if quota > 0:
                    yield math.ceil(quota / period)
