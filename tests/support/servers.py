"""Real servers on the loopback address: in a thread, or as the command."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from offspan.serving import create_app
from offspan.serving.connections import HttpConnection

WAIT = 60


def client_of(address):
    return httpx.Client(base_url=address, timeout=WAIT, trust_env=False, verify=False)


@contextmanager
def serving(model, **settings):
    """A client of a service in a thread of this process."""
    app = create_app(model, **settings)
    config = uvicorn.Config(app, http=HttpConnection, log_config=None, access_log=False)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with client_of(address) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(WAIT)


@contextmanager
def command(*arguments, program=(sys.executable, "-m", "offspan"), key=""):
    """`offspan serve` and a client of it. Whatever it starts ends with the block."""
    with subprocess.Popen(
        [*program, "serve", *arguments, "--port=0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"OFFSPAN_API_KEY": key},
        start_new_session=True,
    ) as process:
        try:
            line = process.stdout.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+", line)
            assert address, line + process.stdout.read()
            with client_of(address[0]) as client:
                yield process, client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def metric(client, name, **labels):
    """The sum of the samples with this name and these labels."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def until(condition):
    deadline = time.monotonic() + WAIT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def begin_request(client, body, length=None):
    """A socket that has sent this to /v1/explain, and has read nothing."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), WAIT)
    head = f"POST /v1/explain HTTP/1.1\r\nHost: a\r\nContent-Length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body.encode())
    return connection
