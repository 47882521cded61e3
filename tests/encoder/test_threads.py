import os
import subprocess
import sys
from pathlib import Path

import pytest

from offspan.encoder import threads

V1 = "4:memory:/x\n3:cpu,cpuacct:/docker/a\n"


def system(groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return Path.cwd()


@pytest.mark.parametrize(
    ("groups", "files", "count"),
    [
        ("0::/\n", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/\n", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/\n", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/pod/a\n", {"pod/cpu.max": "250000 100000", "pod/a/cpu.max": "max 100000"}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ("", {}, 64),
    ],
)
def test_threads_follow_the_quota_unless_the_user_sets_them(monkeypatch, groups, files, count):
    monkeypatch.setattr(threads, "_SYSTEM", system(groups, files))
    monkeypatch.setattr(threads, "_cores", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (threads.thread_count(), threads.thread_count(2)) == (count, max(1, count // 2))
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert threads.thread_count(2) == 7


@pytest.mark.slow
@pytest.mark.parametrize("early", ["numpy, torch", "os"])
def test_the_libraries_keep_to_the_quota_whenever_they_are_imported(early):
    if threads._cores() < 2:
        pytest.skip("needs two cores")
    system("0::/\n", {"cpu.max": "100000 100000"})
    program = (
        f"import {early}, os, pathlib; from offspan.encoder import threads\n"
        "threads._SYSTEM = pathlib.Path(); threads.follow_cpu_quota()\n"
        "import scipy.linalg, threadpoolctl, torch\n"
        "pools = {each['num_threads'] for each in threadpoolctl.threadpool_info()}\n"
        "print(torch.get_num_threads(), os.environ['RAYON_NUM_THREADS'], *pools)"
    )
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == ["1", "1", "1"]
