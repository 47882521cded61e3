import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.commands import TIME_LIMIT, refusal
from tests.support.servers import WAIT, client_of, command, metric, until


@pytest.mark.parametrize(
    ("flag", "says"),
    [
        ("--host=0.0.0.0", "OFFSPAN_API_KEY"),
        ("--host=", "OFFSPAN_API_KEY"),
        ("--port=70000", "port"),
        ("--workers=0", "workers"),
        ("--max_queue=0", "max_queue"),
        ("--attributes={TOXICITY: spam}", "offensive"),
        ("--attributes=TOXICITY", "{TOXICITY: offensive"),
        ("--attributes={TOXICITY:offensive}", "{TOXICITY: offensive"),
        ("--feedback=feedback.csv", ".jsonl"),
        ("--feedback=missing/feedback.jsonl", "missing"),
    ],
)
def test_bad_settings_are_refused(folder, capsys, monkeypatch, flag, says):
    def only_loopback(address, **options):
        assert address[0] == "127.0.0.1"
        return create_server(address, **options)

    create_server = socket.create_server
    monkeypatch.setattr(socket, "create_server", only_loopback)
    assert says in refusal(capsys, "serve", folder, "--port=0", flag)


def test_repeated_attributes_add_up_and_a_client_may_offer_http2(folder):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "HTTP2-Settings": "", "Upgrade": "h2c"}
    flags = [f"--attributes={{{name}: offensive}}" for name in ("INSULT", "hate")]
    with command(folder, *flags) as (_, client):
        for _ in range(2):
            assert client.post("/v1/label", json={"texts": ["a"]}, headers=offer).status_code == 200
        assert {"INSULT", "hate"} < client.get("/health").json()["attributes"].keys()


def test_a_port_in_use_is_named(folder, client, capsys):
    port = client.base_url.port
    assert f"port {port}" in refusal(capsys, "serve", folder, f"--port={port}")


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_what_was_accepted_and_the_log_keeps_secrets(folder, workers):
    texts = [f"private zork {number} " * 6 for number in range(8)]
    body = json.dumps({"texts": texts * 100, "method": "alone", "words": True})
    with command(folder, f"--workers={workers}", key="s3cret") as (process, client):
        assert client.post("/v1/label?key=wrong-s3cret", json={}).status_code == 401
        assert client.post("/v1/label?key=s3cret", json={"texts": texts}).status_code == 200
        with socket.create_connection(("127.0.0.1", client.base_url.port), WAIT) as connection:
            connection.sendall(
                b"POST /v1/explain?key=s3cret HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n"
                b"Content-Length: %d\r\n\r\n" % len(body)
            )
            assert b"100 Continue" in connection.recv(100)
            process.send_signal(signal.SIGTERM)
            until(lambda: not is_listening(client))
            connection.sendall(body.encode())
            reply = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
        assert [result["text"] for result in reply["results"]] == texts * 100
        log = process.communicate(timeout=WAIT)[0]
    assert process.returncode == 0
    assert log.splitlines()[1:] == []
    assert "s3cret" not in log


def is_listening(client):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", client.base_url.port)) == 0


@pytest.mark.slow
def test_workers_share_metrics_and_feedback_and_are_replaced(folder):
    def ask(_):
        suggestion = {"TOXICITY": {"summaryScore": {"value": 1}}}
        with client_of(client.base_url) as own:
            own.post("/v1/label", json={"texts": ["zork", "semma"]}).raise_for_status()
            body = {"comment": {"text": "த" * 6000}, "attributeScores": suggestion}
            own.post("/v1alpha1/comments:suggestscore", json=body).raise_for_status()

    def workers():
        children = psutil.Process(process.pid).children()
        alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        return [child for child in alive if "spawn_main" in "".join(child.cmdline())]

    with command(folder, "--workers=2", "--feedback=feedback.jsonl") as (process, client):
        first, second = workers()
        for paused in (first, second):  # so that each worker answers some
            paused.suspend()
            ask(0)
            paused.resume()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ask, range(8)))
        first.kill()
        assert "Starting another" in process.stdout.readline() + process.stdout.readline()
        until(lambda: len(workers()) == 2)
        second.suspend()
        ask(0)
        assert metric(client, "offspan_requests_total", route="/v1/label", status="200") == 11
        assert metric(client, "offspan_score_count") == 22
        assert metric(client, "offspan_flagged_total") == 11
        second.resume()
        process.kill()
        until(lambda: not is_listening(client))
    assert len(list(map(json.loads, Path("feedback.jsonl").read_bytes().splitlines()))) == 11


@pytest.mark.slow
def test_no_input_breaks_the_openapi_spec(folder):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,"
    checks += "response_schema_conformance,ignored_auth"
    with command(folder, "--feedback=feedback.jsonl", key="s3cret") as (_, client):
        run = [sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()", "run"]
        done = subprocess.run(
            [
                *run,
                str(client.base_url.join("/openapi.json")),
                f"--checks={checks}",
                "--header=Authorization: Bearer s3cret",
                "--max-examples=30",
                "--seed=0",
            ],
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        client.headers["Authorization"] = "Bearer s3cret"
        for route in ("/v1/explain", "/v1/moderations", "/v1alpha1/comments:analyze"):
            assert metric(client, "offspan_requests_total", route=route, status="200")
