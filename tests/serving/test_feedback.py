import json
import resource
from datetime import UTC, datetime
from pathlib import Path

import pytest

from offspan import load
from tests.support.commands import light_fit, offspan
from tests.support.servers import command, serving

FILE, OFF = Path("feedback.jsonl"), {"offensive": "OFF"}


def rows():
    return list(map(json.loads, FILE.read_bytes().splitlines()))


def test_feedback_says_who_and_when_and_teaches_the_next_model(model):
    text, clean = '😀 blarg "hero"\n\u2028வேற', "bro zork story"
    spans = {"offensive": [{"start": 3, "end": 8}]}
    suggestion = {"comment": {"text": clean}, "sessionId": 5, "clientToken": "comment:1"}
    with serving(model, feedback=FILE) as client:
        started = datetime.now(UTC).replace(microsecond=0)
        first = {"text": text, "labels": OFF, "spans": spans, "offsets": "utf-16", "moderator": 7}
        stored = client.post("/v1/feedback", json=first | {"id": 0}).json()
        client.post(
            "/v1alpha1/comments:suggestscore",
            json=suggestion | {"attributeScores": {"APPROVED": {"summaryScore": {"value": 1}}}},
        ).raise_for_status()
        client.post("/v1/feedback", json={"text": "the music", "spans": spans, "model": "older"})
    assert started <= datetime.fromisoformat(stored["time"]) <= datetime.now(UTC)
    assert rows()[0] == {
        "id": "0",
        "text": text,
        "labels": OFF,
        "spans": {"offensive": [{"start": 2, "end": 7, "text": "blarg"}]},
        "moderator": "7",
        "model": model.fingerprint,
        "time": stored["time"],
        "changed": True,
    }
    assert (rows()[1]["session_id"], rows()[2]["model"]) == ("5", "older")
    offspan(*light_fit("spans_zero_shot", "new", {"data.corrections": FILE}))
    for each, labels in ((model, "NOT OFF NOT"), (load("new/model"), "OFF NOT OFF")):
        results = each.label([text, clean, "the music"])
        assert [result.labels["offensive"] for result in results] == labels.split()


def test_a_decision_that_a_fit_could_not_use_is_refused(model):
    def marked(start, end, **fields):
        return {"spans": {"offensive": [{"start": start, "end": end, **fields}]}}

    with serving(model, feedback=FILE) as client:
        for fields, says in [
            ({"text": " "}, "empty"),
            ({"text": "\ud83d"}, "Unicode"),
            ({"labels": {}}, "labels, spans or both"),
            ({"labels": {"spam": "OFF"}}, "Choose from offensive"),
            ({"labels": {"offensive": "1"}}, "NOT, OFF"),
            ({"labels": {"offensive": "NOT"}, **marked(0, 1)}, "contradicts"),
            ({"spans": {"offensive": []}}, "contradicts"),
            (marked(3, 7), "utf-16"),
            (marked(-1, 2), "no such words"),
            (marked(1, 5, text="zork"), "no such words"),
            ({"label": "OFF"}, "label: "),
            ({"moderator": True}, "moderator: "),
        ]:
            body = json.dumps({"text": "😀 zork", "labels": OFF, **fields})
            assert says in client.post("/v1/feedback", content=body).json()["error"]["message"]
    assert rows() == []


@pytest.mark.slow
def test_a_full_disk_leaves_only_whole_rows(folder):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with command(folder, f"--feedback={FILE}", preexec_fn=small_disk) as (_, client):
        for text, status in (("first", 200), ("long " * 300, 503), ("last", 200)):
            reply = client.post("/v1/feedback", json={"text": text, "labels": OFF})
            assert reply.status_code == status
    assert [row["text"] for row in rows()] == ["first", "last"]
