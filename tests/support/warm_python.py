"""A stand-in for `python` that starts at once, because torch is already imported.

A short fit takes half a second, and importing its libraries takes eight. A server imports them
once, and forks a process for each program. The stand-in hands over its arguments, environment,
files and signals, and ends as that process ends. It is also that process's `sys.executable`, so the
further processes of a DDP job start in the same way.

Forks share one hash seed, and have torch loaded. A test of either needs the real `python`.
"""

import atexit
import gc
import json
import os
import runpy
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

# Not Lightning, which reads the process's rank when it is imported. Not wandb, which then makes a
# temporary folder that the first fork to end would delete.
_LIBRARIES = (
    *("torch._dynamo", "torchmetrics", "sklearn.linear_model"),
    *("transformers.modeling_utils", "transformers.models.auto.tokenization_auto", "captum.attr"),
)
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


@cache
def warm_python():
    """The path of the stand-in. It takes a script, `-m MODULE` or `-c CODE`."""
    if sys.platform != "linux":  # Elsewhere these libraries are not safe to fork.
        return sys.executable
    folder = Path(tempfile.mkdtemp(prefix="warm-"))  # A socket's path must be short.
    program, address = folder / "python", str(folder / "socket")
    command = shlex.join([sys.executable, "-IS", __file__, "ask", address])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o700)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, "serve", str(listener.fileno()), program],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            cwd=folder,
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.kill)
    return str(program)


def _ask(address, *arguments):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"."], [0, 1, 2])
    request = [arguments, dict(os.environ), str(Path.cwd()), os.getpgrp()]
    connection.sendall(json.dumps(request).encode() + b"\n")
    answers = connection.makefile()
    process = int(answers.readline())
    for number in _PASSED_ON:
        signal.signal(number, lambda received, _: os.kill(process, received))
    status = int(answers.readline())
    if status < 0:
        if -status in _PASSED_ON:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def _serve(descriptor, program):
    gc.disable()
    for name in _LIBRARIES:
        import_module(name)
    gc.freeze()
    gc.enable()
    listener = socket.socket(fileno=int(descriptor))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that the watchers leave no zombies
    while True:
        if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
            os._exit(0)  # The tests have ended, perhaps by a kill.
        connection, _ = listener.accept()
        if not os.fork():
            break
        connection.close()
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, files, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile() as lines:
        request = json.loads(lines.readline())
    process = os.fork()
    for number, file in enumerate(files):
        if not process:
            os.dup2(file, number)
        os.close(file)
    if process:
        _watch(process, connection)
    connection.close()
    sys.executable = program
    _run(*request)


def _watch(process, connection):
    """Tell the stand-in how the process ends, and kill the process if the stand-in is killed."""

    def end_with_the_stand_in():
        with suppress(OSError):
            connection.recv(1)
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)

    threading.Thread(target=end_with_the_stand_in, daemon=True).start()
    with suppress(OSError):
        connection.sendall(b"%d\n" % process)
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    with suppress(OSError):
        connection.sendall(b"%d\n" % status)
    os._exit(0)


def _run(arguments, environment, folder, group):
    os.setpgid(0, group)  # The stand-in may lead a group, but cannot be in another session.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # The server's streams remember what kind of file they were opened on.
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    kind, *rest = arguments
    first = [] if os.environ.get("PYTHONSAFEPATH") else [str(Path(kind).absolute().parent)]
    sys.path[:0] = [*first, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    sys.argv = rest if kind in ("-m", "-c") else arguments
    if kind == "-m":
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif kind == "-c":
        exec(rest[0], {"__name__": "__main__"})
    else:
        runpy.run_path(kind, run_name="__main__")


if __name__ == "__main__":
    {"ask": _ask, "serve": _serve}[sys.argv[1]](*sys.argv[2:])
