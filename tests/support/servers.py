"""Real servers on the loopback address: in a thread, or as the command."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from offspan.serving import create_app
from offspan.serving.workers import Server

WAIT = 60


def client_of(address):
    return httpx.Client(base_url=address, timeout=WAIT, trust_env=False, verify=False)


@contextmanager
def serving(model, **settings):
    """A client of a service in a thread of this process."""
    server = Server(create_app(model, **settings))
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
def command(*arguments, program=(sys.executable, "-m", "offspan"), key="", **process_options):
    """`offspan serve` and a client of it. Whatever it starts ends with the block."""
    with subprocess.Popen(
        [*program, "serve", *arguments, "--port=0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"OFFSPAN_API_KEY": key},
        start_new_session=True,
        **process_options,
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


def reload(process, link=None, target=None):
    """Repoint a link, send SIGHUP, and give the log's line on the outcome."""
    if link:
        Path("next").symlink_to(target)
        Path("next").replace(link)
    process.send_signal(signal.SIGHUP)
    return next(line for line in process.stdout if re.search(r"Reload \d+ (at|failed)", line))


@contextmanager
def traffic(address, texts, clients=3):
    """Clients that ask for these texts' labels without a pause. It yields all their replies."""

    def ask():
        with client_of(address) as client:
            while not done.is_set():
                replies.append(client.post("/v1/explain", json={"texts": texts}))
                time.sleep(0.005)

    replies, done = [], threading.Event()
    with ThreadPoolExecutor(clients) as pool:
        asking = [pool.submit(ask) for _ in range(clients)]
        try:
            yield replies
        finally:
            done.set()
    for each in asking:
        each.result()


def until(condition, seconds=WAIT, pause=0.01):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def begin_request(client, body, length=None):
    """A socket that has sent this to /v1/explain, and has read nothing."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), WAIT)
    head = f"POST /v1/explain HTTP/1.1\r\nHost: a\r\nContent-Length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body.encode())
    return connection
