import json
import socket
import sys
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from offspan import load
from offspan.explain.methods import Part
from offspan.predictor import Predictor
from offspan.serving import Limits
from offspan.serving.own_routes import Results
from tests.support.servers import WAIT, begin_request, metric, serving

TEXTS = ["semma padam", "😀 bro zork padam", "", "hero yuck\nவேற level"]


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda number: round(float(number), 4))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "alone", "words": True},
        {"method": "occlusion", "all_spans": True, "decoder": "threshold"},
        {"method": "lime", "fast": True, "task": "offensive"},
        {"threshold": 0, "recall_weight": 3, "task": ["offensive"]},
    ],
)
def test_explain_gives_what_python_gives(client, model, options):
    reply = client.post("/v1/explain", json={"texts": TEXTS, **options}).json()
    expected = [result.to_dict() for result in model.explain(TEXTS, **options)]
    assert rounded(reply) == rounded({"model": model.fingerprint, "results": expected})
    assert Results.model_validate(reply).model_dump(exclude_unset=True) == reply


def test_an_encoder_is_served_too(untrained):
    model = Predictor(untrained())
    with serving(model) as client:
        labelled = client.post("/v1/label", json={"texts": TEXTS, "threshold": 0}).json()
        explained = client.post("/v1/explain", json={"texts": TEXTS, "all_spans": True}).json()
    assert rounded(labelled["results"]) == rounded([r.to_dict() for r in model.label(TEXTS, 0)])
    expected = [result.to_dict() for result in model.explain(TEXTS, all_spans=True)]
    assert rounded(explained["results"]) == rounded(expected)


def test_masks_and_utf16_offsets(client, model):
    request = {"texts": [TEXTS[1]], "masked": True, "offsets": "utf-16"}
    (found,) = client.post("/v1/explain", json=request).json()["results"]
    (expected,) = model.explain(TEXTS[1])
    assert found["masked"] == expected.masked() != TEXTS[1]
    assert rounded(found["spans"]) == rounded(expected.to_dict("utf-16")["spans"])


@pytest.mark.parametrize("route", ["label", "explain"])
def test_a_bad_text_spares_the_others(client, model, route):
    texts = [None, "bro zork", 7, "half \ud83d", "a" * 100_001, ["a"], "semma"]
    reply = client.post(f"/v1/{route}", content=json.dumps({"texts": texts})).json()
    expected = [result.to_dict() for result in getattr(model, route)(texts, errors="return")]
    assert rounded(reply["results"]) == rounded(expected)
    assert sum("error" in result for result in expected) == 5


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"", 400, "not JSON"),
        (b"\xff{", 400, "not JSON"),
        pytest.param(b"[" * 100_000, 400, "not JSON", id="deep"),
        (b"{texts: []}", 400, "quote its keys"),
        (b"[]", 400, "JSON object"),
        (b'{"texts": "a"}', 400, "texts: "),
        (b'{"texts": [], "metod": "lime"}', 400, "metod"),
        (b'{"texts": [], "\\ud83d": 1}', 400, "/docs"),
        (b'{"texts": ["a"], "threshold": NaN}', 400, "threshold"),
        (b'{"texts": ["a"], "task": "\\ud83d"}', 400, "task"),
        (b'{"texts": ["a"], "task": "spam"}', 400, "offensive"),
        (b'{"texts": ["a"], "method": "shap"}', 400, "occlusion"),
        (b'{"texts": ["a"], "task": 1}', 400, "task: "),
        ({"texts": ["a"], "task": [[0]] * 12_000}, 413, "too many values"),
        ({"texts": ["a"] * 50_000}, 413, "1,000 texts"),
        ({"texts": ["a"] * 1001}, 413, "1,000 texts"),
        ({"texts": ["a"] * 9, "method": "lime"}, 413, "8 texts"),
        ({"texts": ["a" * 2001], "method": "occlusion"}, 413, "2,000 characters"),
    ],
)
def test_a_bad_request_is_told_why(client, body, status, says):
    reply = client.post(
        "/v1/explain", content=body if isinstance(body, bytes) else json.dumps(body)
    )
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, status)
    assert says in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/v1/label", 405), ("POST", "/v1/labels", 404), ("POST", "/v1/label/?key=k", 404)],
)
def test_a_wrong_route_is_refused_like_all_else_and_never_redirected(client, method, path, status):
    reply = client.request(method, path)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, status)
    assert reply.headers.get("Allow") == ("POST" if status == 405 else None)


def test_a_large_body_is_refused_unread(model, monkeypatch):
    monkeypatch.setattr("offspan.serving.gateway.BODY_SECONDS", 0.1)
    with serving(model, limits=Limits(max_body_bytes=20)) as client:
        assert client.post("/v1/label", content='{"texts": ["a"]}'.ljust(20)).status_code == 200
        assert client.post("/v1/label", content=iter([b" " * 15] * 2)).status_code == 413
        for length, status in ((21, b"413"), (20, b"408")):
            with begin_request(client, "{", length) as connection:
                assert connection.recv(100).split()[1] == status


def test_endless_headers_are_refused(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), WAIT) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(2**16 + 1, b"a"))
        assert connection.makefile("rb").read().endswith(b"may have 65,536 bytes.")
    for _ in range(3):  # Each request of a connection has the whole limit.
        assert client.get("/health", headers={"Cookie": "a" * 60_000}).status_code == 200


@pytest.mark.parametrize("field", ["method", "decoder", "always_flag", "never_flag"])
def test_a_request_names_no_class_and_no_file(model, field, monkeypatch):
    Path("planted.py").write_text("class Part:\n    explain = decode = print\n")
    Path("planted.Part").write_text("semma\n")
    monkeypatch.syspath_prepend(Path.cwd())
    stored = {**model.methods.by_name, "planted.Part": (Part("planted.Part"), Part("phrase"))}
    with serving(Predictor(model.classifier, replace(model.methods, by_name=stored))) as client:
        reply = client.post("/v1/explain", json={"texts": ["zork"], field: "planted.Part"})
    assert reply.status_code == 400
    assert "planted" not in sys.modules


def test_a_word_list_decides_on_every_route(folder):
    comment = {"comment": {"text": "semma hero"}, "requestedAttributes": {"TOXICITY": {}}}
    with serving(load(folder, always_flag=["hero"])) as client:
        (own,) = client.post("/v1/explain", json={"texts": ["semma hero"]}).json()["results"]
        scores = client.post("/v1alpha1/comments:analyze", json=comment).json()["attributeScores"]
        (moderation,) = client.post("/v1/moderations", json={"input": "hero"}).json()["results"]
    assert own["decided_by"] == {"offensive": "always_flag"}
    assert scores["TOXICITY"]["summaryScore"]["value"] == 1
    assert moderation["flagged"]


def test_health_and_metrics(model):
    with serving(model) as client:
        health = client.get("/health").json()
        assert (health["status"], health["model"]) == ("ready", model.fingerprint)
        assert client.head("/health").status_code == 200
        client.post("/v1/label", json={"texts": TEXTS})
        client.post("/v1/label", json={})
        assert metric(client, "offspan_requests_total", route="/v1/label", status="400") == 1
        assert metric(client, "offspan_request_seconds_count") == 1
        assert metric(client, "offspan_score_count", task="offensive") == 4
        assert metric(client, "offspan_flagged_total", task="offensive") == 2
        scores = model.predict_proba(TEXTS)["offensive"][:, 1]
        assert metric(client, "offspan_score_bucket", le="0.5") == sum(scores <= 0.5)
        assert metric(client, "offspan_score_sum") == pytest.approx(sum(scores))


def test_a_comment_in_an_unknown_script_is_marked_and_counted(model):
    texts = ["nalla paatu", "ты дурак"]
    with serving(model) as client:
        for route, key in (("label", "texts"), ("explain", "texts"), ("moderations", "input")):
            results = client.post(f"/v1/{route}", json={key: texts}).json()["results"]
            assert [each.get("unknown_script") for each in results] == [None, True]
        assert metric(client, "offspan_unknown_script_total") == 3


def test_who_may_ask(model, client):
    body = {"texts": ["a"]}
    from_a_page = {"Sec-Fetch-Site": "cross-site"}
    assert client.post("/v1/label", json=body, headers=from_a_page).status_code == 403
    with serving(model, key="s3+cret") as keyed:
        for query, headers, status in [
            ("", {}, 401),
            ("?key=", {"Authorization": "Bearer"}, 401),
            ("?key=%ff", {"Authorization": "Basic s3+cret"}, 401),
            ("?alt=json&key=s3%2Bcret", {}, 200),
            ("?key=s3+cret", {}, 200),
            ("", {"Authorization": "bearer s3+cret"}, 200),
            ("", {"X-Goog-Api-Key": "s3+cret"}, 200),
            ("", {"X-API-KEY": "s3+cret", "Host": "moderation.example"}, 200),
            ("", {"Authorization": f"Basic {b64encode(b'any:s3+cret').decode()}"}, 200),
        ]:
            assert keyed.post(f"/v1/label{query}", json=body, headers=headers).status_code == status
            assert keyed.get(f"/metrics{query}", headers=headers).status_code == status
        assert keyed.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({}, set()),
        ({"no_key": True}, {"a program through a proxy"}),
        (
            {"allowed_hosts": "Proxy.example"},
            {"a program through a proxy", "our page through a proxy", "a proxy that sets Host"},
        ),
    ],
)
def test_without_a_key_no_web_site_may_ask(model, settings, allowed):
    private = ["localhost:80", "[::1]:80", "10.0.0.1", "offspan:8000", "a.b.svc.cluster.local"]
    cases = {name: (name, f"http://{name}") for name in private} | {
        "a program through a proxy": ("proxy.example", ""),
        "our page through a proxy": ("proxy.example", "https://proxy.example"),
        "a proxy that sets Host": ("127.0.0.1:80", "https://proxy.example:8443"),
        "a site's name for this machine": ("site.example:80", "http://site.example:80"),
        "a name that starts like ours": ("localhost.site.example", "http://localhost.site.example"),
        "a site": ("localhost", "https://site.example"),
        "a site at an address": ("localhost", "http://192.0.2.1"),
        "another port": ("localhost:80", "http://localhost:81"),
        "a sandboxed frame": ("localhost", "null"),
    }
    with serving(model, feedback="feedback.jsonl", **settings) as client:
        for case, (host, origin) in cases.items():
            headers = {"Host": host} | ({"Origin": origin} if origin else {})
            body = {"text": case, "labels": {"offensive": "NOT"}}
            status = 200 if case in {*private, *allowed} else 403
            assert client.post("/v1/feedback", json=body, headers=headers).status_code == status
            assert client.get("/metrics", headers=headers).status_code == status
            assert (client.post("/batch", headers=headers).status_code == 403) == (status == 403)
            assert client.get("/health", headers=headers).status_code == 200
    stored = {json.loads(line)["text"] for line in Path("feedback.jsonl").read_text().splitlines()}
    assert stored == {*private, *allowed}


def test_no_trace_holds_the_key(model, monkeypatch):
    provider, traces = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(traces))
    monkeypatch.setattr("opentelemetry.trace._TRACER_PROVIDER", provider)
    with serving(model, key="s3cret") as client:
        for path in ("/metrics", "/$discovery/rest", "/v1/label", "/nothing"):
            assert client.get(f"{path}?key=s3cret").status_code != 401
    if not traces.get_finished_spans():
        pytest.skip("this FastAPI writes no traces")
    assert not any("s3cret" in span.to_json() for span in traces.get_finished_spans())
