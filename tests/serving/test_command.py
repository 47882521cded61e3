import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import psutil
import pytest

from offspan import load
from tests.support.commands import TIME_LIMIT, refusal
from tests.support.servers import (
    WAIT,
    begin_request,
    client_of,
    command,
    metric,
    reload,
    traffic,
    until,
)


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
        ("--attributes={TOXICITY: [offensive, spam]}", "'spam'"),
        ("--root_path=https://example.org/a", "/moderation"),
        ("--allowed_hosts=a.example,b.example", "with spaces"),
        ("--shadow=missing", "missing"),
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


def workers_of(process):
    found = []
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * ("spawn_main" in "".join(child.cmdline()))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_changes_the_model_and_fails_no_request(folder, three_tasks, workers):
    load(folder, always_flag=["hero"]).save("strict")
    shutil.copytree(folder, "damaged")
    next(Path("damaged").glob("*.safetensors")).write_bytes(b"half")
    models = {model.fingerprint: model for model in map(load, (folder, "strict"))}
    (old, new), texts = models, ["semma hero"] * 70  # more than a batch
    Path("live").symlink_to(folder)
    with (
        command("live", f"--workers={workers}") as (process, client),
        traffic(client.base_url, texts) as replies,
    ):
        until(lambda: replies)
        for count, (target, serves, error) in enumerate(
            [
                ("strict", new, None),
                ("damaged", new, "damaged"),
                ("nowhere", new, "nowhere"),
                (three_tasks.folder, new, "no task for TOXICITY"),
                (folder, old, None),
            ],
            start=1,
        ):
            assert (error or serves) in reload(process, "live", target)
            for _ in range(4):  # Any worker may take a new connection.
                health = client.get("/health", headers={"Connection": "close"}).json()
                assert (health["model"], health["reloads"]) == (serves, count)
                assert error in health["reload_error"] if error else not health["reload_error"]
        os.killpg(process.pid, signal.SIGHUP)
        assert "Reload 6 at" in process.stdout.readline()
        assert metric(client, "offspan_requests_total") >= len(replies) - 3
    assert {reply.status_code for reply in replies} == {200}
    answers = [reply.json() for reply in replies]
    seen = {(a["model"], r["labels"]["offensive"]) for a in answers for r in a["results"]}
    assert seen == {(old, "NOT"), (new, "OFF")}


@pytest.mark.slow
def test_a_reload_keeps_the_flags_and_needs_no_shadow(folder):
    Path("next_model").symlink_to(folder)
    with command(folder, "--threshold=0", "--shadow=next_model", key="k") as (process, client):
        before = client.get("/health").json()
        assert before["shadow"] == before["model"] == load(folder, threshold=0).fingerprint
        reload(process, "next_model", "nowhere")
        assert client.get("/health").json() == before | {"shadow": None, "reloads": 1}


@pytest.mark.slow
def test_base_is_served_by_name_and_a_reload_to_another_task_is_pointed_out(folder):
    with command("base") as (process, client):
        assert client.get("/health").json()["attributes"]["TOXICITY"] == "toxic"
        Path("base").symlink_to(folder)
        process.send_signal(signal.SIGHUP)
        assert any("relabels the task toxic" in line for line in islice(process.stdout, 2))
        until(lambda: client.get("/health").json()["attributes"]["TOXICITY"] == "offensive")


@pytest.mark.slow
def test_a_replacement_may_die_as_it_starts_and_gets_the_last_good_model(folder, model):
    Path("live").symlink_to(folder)
    with command("live", "--workers=2") as (process, client):
        reload(process, "live", "nowhere")
        healthy, first = workers_of(process)
        first.kill()
        until(lambda: set(workers_of(process)) - {healthy, first})
        (second,) = set(workers_of(process)) - {healthy, first}
        second.kill()
        until(lambda: set(workers_of(process)) - {healthy, first, second})
        assert client.get("/health", headers={"Connection": "close"}).status_code == 200
        healthy.suspend()
        assert client.get("/health").json()["model"] == model.fingerprint
        assert healthy in workers_of(process)


@pytest.mark.slow
def test_silent_clients_cannot_keep_all_the_descriptors(folder):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    starts = [b"", b"GET /hea", b"POST /v1/label HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"]
    with command(folder, preexec_fn=few_descriptors) as (process, client), ExitStack() as stack:
        for start in starts * 100:
            address = ("127.0.0.1", client.base_url.port)
            with suppress(ConnectionError):
                stack.enter_context(socket.create_connection(address)).sendall(start)
        assert any("file descriptors" in line for line in process.stdout)
        until(lambda: len(psutil.Process(process.pid).net_connections()) < 100)
        assert client.get("/health").status_code == 200


@pytest.mark.slow
def test_sigterm_ends_it_though_a_client_reads_nothing(folder):
    code = (
        "import offspan.serving.workers as w, offspan.cli.main as m; w.STOP_SECONDS = 1; m.main()"
    )
    body = json.dumps({"texts": ["a b " * 200] * 1000, "words": True, "all_spans": True})
    with (
        command(folder, program=[sys.executable, "-c", code]) as (process, client),
        begin_request(client, body),
    ):
        until(lambda: metric(client, "offspan_requests_total"))
        process.terminate()
        assert process.communicate(timeout=WAIT)[0].splitlines()[1:] == []
    assert process.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["RELOAD_SECONDS", "STOP_SECONDS"])
def test_a_hung_worker_holds_up_neither_a_reload_nor_sigterm(folder, limit):
    code = f"import offspan.serving.server as s, offspan.cli.main as m; s.{limit} = 3; m.main()"
    with command(folder, "--workers=2", program=[sys.executable, "-c", code]) as (process, client):
        first, hung = sorted(workers_of(process), key=lambda worker: worker.pid)
        hung.suspend()
        process.send_signal(signal.SIGHUP)
        until(lambda: client.get("/health").json()["reloads"], pause=0.1)
        if limit == "RELOAD_SECONDS":
            until(lambda: set(workers_of(process)) - {first, hung}, pause=0.1)
            first.suspend()
            with client_of(client.base_url) as own:
                assert own.get("/health").json()["reloads"] == 1
            first.resume()
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=WAIT / 2)[0]
    assert (process.returncode, hung.is_running()) == (0, False)


@pytest.mark.slow
def test_workers_share_metrics_and_feedback_and_are_replaced(folder):
    def ask(_):
        suggestion = {"TOXICITY": {"summaryScore": {"value": 1}}}
        with client_of(client.base_url) as own:
            own.post("/v1/label", json={"texts": ["zork", "semma"]}).raise_for_status()
            body = {"comment": {"text": "த" * 6000}, "attributeScores": suggestion}
            own.post("/v1alpha1/comments:suggestscore", json=body).raise_for_status()

    with command(folder, "--workers=2", "--feedback=feedback.jsonl") as (process, client):
        first, second = workers_of(process)
        for paused in (first, second):  # so that each worker answers some
            paused.suspend()
            ask(0)
            paused.resume()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ask, range(8)))
        first.kill()
        assert "Starting another" in process.stdout.readline() + process.stdout.readline()
        until(lambda: len(workers_of(process)) == 2)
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
