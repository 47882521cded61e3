"""The queues. A model that waits for the test's signal stands in for a slow one."""

import asyncio
import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from offspan import OffspanError, load
from offspan.schema import Result
from offspan.serving import Limits, create_app
from offspan.serving.batching import Batcher, Question, weigh
from tests.support.servers import WAIT, begin_request, metric, serving, until
from tests.support.toy import own_rows


@pytest.fixture
def batches(monkeypatch):
    """The texts of each call of the model. It waits at the text `hold`, and fails at `crash`."""

    class Batches(list):
        release = threading.Event()

    def recording(question, model, texts):
        seen.append(texts)
        if texts[0].startswith("hold"):
            assert seen.release.wait(WAIT)
        if "crash secret" in texts:
            raise KeyError(texts)
        return ask(question, model, texts)

    seen, ask = Batches(), Question.ask
    monkeypatch.setattr(Question, "ask", recording)
    yield seen
    seen.release.set()


def together(model, requests, thread=None, cancel=()):
    """The answers to requests that arrive at once, and the queue's depth afterwards."""

    async def run():
        batcher = Batcher(model, thread, lambda depth: None)
        tasks = [asyncio.create_task(batcher.answer(q, t, weigh(t, False))) for q, t in requests]
        for place in cancel:
            await asyncio.sleep(0)
            tasks[place].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True), batcher.depth

    return asyncio.run(run())


@pytest.mark.parametrize("seed", range(6))
def test_every_request_gets_its_own_answers(model, batches, seed):
    rng, texts = random.Random(seed), [row[1] for row in own_rows()[1:]]
    questions = [Question(), Question(threshold=0), Question(spans=True)]
    requests = [
        (rng.choice(questions), rng.sample(texts, rng.choice([1, 3, 90]))) for _ in range(30)
    ]
    cancel = rng.sample(range(30), 8)
    with ThreadPoolExecutor(1) as thread:
        answers, depth = together(model, requests, thread if seed % 2 else None, cancel)
    assert depth == 0
    assert len(batches) < 30
    for place, ((question, own), found) in enumerate(zip(requests, answers, strict=True)):
        if place not in cancel:
            assert [(r.text, r.labels, r.spans is None) for r in found] == [
                (r.text, r.labels, r.spans is None) for r in question.ask(model, own)
            ]


def test_requests_share_a_batch_and_take_turns(model, batches):
    together(model, [(Question(), ["many"] * 200), (Question(), ["a"]), (Question(), ["b"])])
    assert [len(batch) for batch in batches] == [64, 64, 64, 10]
    assert batches[1][:2] == ["a", "b"]


def test_a_failure_spares_the_rest_of_its_batch_and_logs_no_comment(model, client, batches, caplog):
    (bad, good), _ = together(model, [(Question(), ["crash secret"]), (Question(), ["a"])])
    assert (type(bad), good[0].text) == (KeyError, "a")
    reply = client.post("/v1/label", json={"texts": ["crash secret"]})
    assert reply.status_code == 500
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text + reply.text


@pytest.mark.parametrize(
    "large", [{"texts": ["hold " * 2000]}, {"texts": ["hold"], "method": "occlusion"}]
)
def test_large_work_starves_nobody_is_bounded_and_ends_with_its_client(model, batches, large):
    slow = {"texts": ["left behind"], "method": "occlusion"}
    decision = {
        "comment": {"text": "long " * 2000},
        "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}},
    }
    with serving(model, limits=Limits(max_queue=10), feedback="feedback.jsonl") as client:
        with begin_request(client, json.dumps(large)) as running:
            until(lambda: batches)
            with begin_request(client, json.dumps(slow)):
                until(lambda: metric(client, "offspan_queue_depth", queue="large") == 65)
                for refused in (
                    client.post("/v1/explain", json=slow),
                    client.post("/v1alpha1/comments:suggestscore", json=decision),
                ):
                    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
                assert client.post("/v1/explain", json={"texts": ["zork"]}).status_code == 200
            until(lambda: metric(client, "offspan_requests_total", status="499") == 1)
            assert metric(client, "offspan_queue_depth") == 0
            batches.release.set()
            assert running.recv(100).split()[1] == b"200"
        assert ["left behind"] not in batches
        assert client.post("/v1/explain", json=slow).status_code == 200


def test_a_large_reply_holds_up_nobody(client, monkeypatch):
    def held(result):
        building.set()
        assert release.wait(WAIT)
        return result.text

    building, release = threading.Event(), threading.Event()
    monkeypatch.setattr(Result, "masked", held)
    with begin_request(client, json.dumps({"texts": ["zork " * 2000], "masked": True})) as large:
        assert building.wait(WAIT)
        assert client.post("/v1/explain", json={"texts": ["zork"]}).status_code == 200
        release.set()
        assert large.recv(100).split()[1] == b"200"


def test_clients_that_keep_the_service_waiting_are_closed(model, monkeypatch):
    for name in ("SILENT_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(f"offspan.serving.workers.{name}", 0.5)
    whole = b"GET /health HTTP/1.1\r\nHost: a\r\n"
    offer = whole + b"Connection: Upgrade\r\nUpgrade: h2c\r\n"
    starts = [b"", whole, offer, whole + b"Content-Length: 9\r\n\r\n", whole + b"\r\n"]
    with serving(model) as client:
        address = ("127.0.0.1", client.base_url.port)
        connections = [socket.create_connection(address, WAIT) for _ in starts]
        for connection, start in zip(connections, starts, strict=True):
            connection.sendall(start)
        for answered in connections[-2:]:  # One more byte stops uvicorn's own timer.
            assert answered.recv(12) == b"HTTP/1.1 200"
            answered.sendall(b"G")
        for connection in connections:
            with connection:
                until(lambda connection=connection: not connection.recv(10_000))


def test_a_shadow_is_counted_and_changes_no_answer(folder, model, client, three_tasks):
    body = {"texts": ["semma hero", "hero", "bro zork", "semma"]}
    shadow = load(folder, always_flag=["hero"], never_flag=["zork"])
    with serving(model, shadow=shadow) as shadowed:
        reply = shadowed.post("/v1/explain", json=body).json()
        assert reply == client.post("/v1/explain", json=body).json()
        until(lambda: metric(shadowed, "offspan_shadow_total") == 4)
        for outcome, count in (("only_shadow_flags", 2), ("only_served_flags", 1), ("agreed", 1)):
            assert metric(shadowed, "offspan_shadow_total", outcome=outcome) == count
        assert metric(shadowed, "offspan_score_count") == 4
    with pytest.raises(OffspanError, match="offensive"):
        create_app(model, shadow=three_tasks)


def test_a_shadow_that_is_slow_or_fails_holds_up_nobody(folder, model, monkeypatch, caplog):
    def label(texts, threshold):
        assert release.wait(WAIT)
        raise KeyError(texts)

    shadow, release = load(folder), threading.Event()
    monkeypatch.setattr(shadow, "label", label)
    with serving(model, shadow=shadow) as client:
        for _ in range(5):
            assert client.post("/v1/label", json={"texts": ["secret"] * 64}).status_code == 200
        assert metric(client, "offspan_shadow_total", outcome="dropped") == 3 * 64
        release.set()
        until(lambda: metric(client, "offspan_shadow_total", outcome="failed") == 2 * 64)
    assert "secret" not in caplog.text


def test_requests_that_had_to_wait_are_not_shadowed(folder, model):
    async def at_once():
        await asyncio.gather(*(service.results(Question(), ["a"]) for _ in range(20)))

    service = create_app(model, shadow=load(folder)).service
    asyncio.run(at_once())
    assert b'{outcome="dropped",task="offensive"} 20' in service.metrics.report()
