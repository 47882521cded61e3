"""Perspective's, OpenAI's and Hugging Face's formats, through those companies' own clients."""

import json
import socket
from pathlib import Path
from unittest.mock import ANY

import httplib2
import openai
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from huggingface_hub import InferenceClient

from offspan import OffspanError
from offspan.schema import Task
from offspan.serving.attributes import map_attributes
from offspan.serving.service import RefusedError
from tests.support.servers import metric, serving

KEY, TEXT = "s3cret", "😀 bro zork padam"


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """Neither client may fall back to its default host."""

    def checked(host, *arguments, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", checked)


@pytest.fixture(scope="module")
def keyed(model, _no_key_and_no_proxy):
    with serving(model, key=KEY) as started:
        yield started


def google(client, key=KEY):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=str(client.base_url.join("./$discovery/rest?version=v1alpha1")),
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),  # without it, the client may look for credentials
    )


def analyze(client, text=TEXT, key=KEY, **fields):
    body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, **fields}
    return google(client, key).comments().analyze(body=body).execute()


def suggest(client, text, **values):
    scores = {name: {"summaryScore": {"value": value}} for name, value in values.items()}
    body = {
        "comment": {"text": text},
        "attributeScores": scores,
        "communityId": "a",
        "clientToken": "c:7",
    }
    return google(client).comments().suggestscore(body=body).execute()


def refused(call, *arguments, **options):
    with pytest.raises(HttpError) as raised:
        call(*arguments, **options)
    error = json.loads(raised.value.content)["error"]
    assert error["code"] == raised.value.status_code
    return error


def moderate(client, given, key=KEY):
    address = str(client.base_url.join("/v1"))
    with openai.OpenAI(
        base_url=address, api_key=key, max_retries=0, _strict_response_validation=True
    ) as theirs:
        return theirs.moderations.create(input=given, model="omni-moderation-latest")


def score(model, text):
    return pytest.approx(model.predict_proba(text)["offensive"][0, 1])


def test_analyze(keyed, model):
    reply = analyze(keyed, languages=[], doNotStore="true", clientToken="t", context=None)
    whole = {"value": score(model, TEXT), "type": "PROBABILITY"}
    spans = [{"begin": 0, "end": len(TEXT) + 1, "score": whole}]
    assert reply == {
        "attributeScores": {"TOXICITY": {"summaryScore": whole, "spanScores": spans}},
        "languages": ["und"],
        "detectedLanguages": ["und"],
        "clientToken": "t",
    }
    assert analyze(keyed, languages="ta", do_not_store=True)["languages"] == ["ta"]


def test_spans_count_utf16_units_and_have_probabilities(keyed, model):
    text = f"😀😀 semma nalla first day show {TEXT}"
    (found,) = analyze(keyed, text, spanAnnotations="true")["attributeScores"]["TOXICITY"][
        "spanScores"
    ]
    (span,) = model.explain(text)[0].spans
    units = text.encode("utf-16-le")[2 * found["begin"] : 2 * found["end"]]
    assert units.decode("utf-16-le") == span.text != text
    assert found["score"]["value"] == score(model, span.text)


def test_thresholds_and_unsupported_attributes_leave_scores_out(model):
    wanted = {"TOXICITY": {"scoreThreshold": 0.5}, "SPAM": {}, "ANY_TEXT": {}}
    with serving(model) as client:
        for text, kept in ((TEXT, ["TOXICITY"]), ("semma padam", [])):
            assert (
                list(analyze(client, text, requestedAttributes=wanted)["attributeScores"]) == kept
            )
        none = analyze(client, requestedAttributes={"SPAM": {}}, dropUnsupportedAttributes=True)
        assert none["attributeScores"] == {}
        assert metric(client, "offspan_left_out_total", attribute="SPAM") == 3
        assert metric(client, "offspan_left_out_total", attribute="other") == 2


@pytest.mark.parametrize("root_path", ["", "/moderation"])
def test_a_batch_answers_each_call(model, root_path):
    texts = {f"{'long id ' * 9}{n}": f"From {n} {TEXT}\n\n--" * n for n in range(12)}
    replies = {}
    with serving(model, key=KEY, root_path=root_path) as client:
        client.base_url = client.base_url.join(f"{root_path}/")
        theirs, stranger = google(client), google(client, "other")
        batch = theirs.new_batch_http_request(lambda name, *reply: replies.update({name: reply}))
        for name, text in {**texts, "stranger": TEXT}.items():
            body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}
            sender = stranger if name == "stranger" else theirs
            batch.add(sender.comments().analyze(body=body), request_id=name)
        batch.execute()
    assert replies.pop("stranger")[1].status_code == 401
    for name, (reply, error) in replies.items():
        if text := texts.pop(name):
            assert reply["attributeScores"]["TOXICITY"]["summaryScore"]["value"] == score(
                model, text
            )
        else:
            assert (error.status_code, error.reason) == (400, "comment.text is empty.")
    assert not texts


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        ("", 400, "multipart/mixed"),
        ("--b\n\nPOST /v1alpha1/comments:analyze HTTP/1.1\n\n{}\n--b\n", 400, "multipart/mixed"),
        ("--b\n\nGET /metrics HTTP/1.1\n\n\n--b--", 400, "whole POST"),
        pytest.param("--b\n" * 1001 + "--b--", 413, "1,000", id="many"),
        ("--b\n\nPOST /batch HTTP/1.1\n\n{}\n--b--", 200, "HTTP/1.1 404"),
    ],
)
def test_a_bad_batch_is_told_why(client, body, status, says):
    reply = client.post(
        "/batch", content=body, headers={"Content-Type": "multipart/mixed; boundary=b"}
    )
    assert reply.status_code == status
    assert says in reply.text


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"text": ""}, "COMMENT_EMPTY"),
        ({"text": "த" * 6827}, "COMMENT_TOO_LONG"),
        ({"text": "\ud83d"}, "INVALID_REQUEST"),
        ({"requestedAttributes": {}}, "NO_REQUESTED_ATTRIBUTES"),
        ({"requestedAttributes": {"THREAT": {}}}, "INVALID_REQUEST"),
        ({"requestedAttributes": {"TOXICITY": {"scoreType": "RAW"}}}, "INVALID_REQUEST"),
        ({"comment": {"text": "a", "type": "HTML"}}, "INVALID_REQUEST"),
    ],
)
def test_perspective_errors(keyed, fields, reason):
    error = refused(analyze, keyed, **fields)
    assert (error["code"], error["status"]) == (400, "INVALID_ARGUMENT")
    kind = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
    assert error["details"] == [{"@type": kind, "errorType": reason}]


def test_each_client_understands_a_wrong_key_and_a_full_queue(keyed, monkeypatch):
    async def full(*_):
        raise RefusedError(429, "Busy.")

    assert refused(analyze, keyed, key="other")["status"] == "UNAUTHENTICATED"
    with pytest.raises(openai.AuthenticationError):
        moderate(keyed, "a", key="other")
    monkeypatch.setattr("offspan.serving.service.Service.results", full)
    assert refused(analyze, keyed)["status"] == "RESOURCE_EXHAUSTED"
    with pytest.raises(openai.RateLimitError):
        moderate(keyed, "a")


def test_discovery_keeps_the_address_of_a_proxy(model):
    headers = {"Host": "proxy.example", "X-Forwarded-Proto": "https"}
    with serving(model, root_path="/v1/") as client:
        for prefix in ("", "/v1"):  # A proxy may take the prefix off, or leave it.
            document = client.get(f"{prefix}/$discovery/rest", headers=headers).json()
            assert document["rootUrl"] == "https://proxy.example/v1/"
            assert client.get(f"{prefix}/openapi.json").json()["servers"] == [{"url": "/v1"}]
            assert client.post(f"{prefix}/v1/label", json={"texts": []}).status_code == 200


def test_a_post_to_the_prefix_needs_no_slash(model):
    with serving(model, root_path="/mod") as client:
        bare, whole = (client.post(path, json={"inputs": "zork"}) for path in ("/mod", "/mod/"))
    assert (bare.status_code, bare.json()) == (200, whole.json())


def test_feedback_is_refused_unless_asked_for(keyed):
    assert "--feedback" in refused(suggest, keyed, TEXT, TOXICITY=1)["message"]


def test_a_suggested_score_is_stored_with_its_ids(model):
    path, abusive, clean = Path("feedback.jsonl"), 'blarg "hero"\n\u2028வேற', "music story"
    path.write_text('{"text": "bro", "labels": {"offensive": "NOT"}}')
    with serving(model, key=KEY, feedback=path) as client:
        analyze(client, "never stored")
        suggest(client, abusive, TOXICITY=0.9)
        suggest(client, clean, APPROVED=1)
        for wrong in ({}, {"THREAT": 1}, {"TOXICITY": 2}, {"TOXICITY": 0, "DELETED": 1}):
            assert refused(suggest, client, "never stored", **wrong)["code"] == 400
    rows = list(map(json.loads, path.read_bytes().splitlines()))[1:]
    kept = {"community_id": "a", "client_token": "c:7", "model": model.fingerprint, "time": ANY}
    assert rows == [
        {"text": abusive, "labels": {"offensive": "OFF"}, "changed": True, **kept},
        {"text": clean, "labels": {"offensive": "NOT"}, "changed": False, **kept},
    ]


def test_predict_answers_hugging_faces_client(keyed, model, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    for path in ("", "/predict"):
        theirs = InferenceClient(str(keyed.base_url.join(path)), api_key=KEY)
        first, second = theirs.text_classification(TEXT)
        assert (first.label, first.score, second.label) == ("OFF", score(model, TEXT), "NOT")
        assert theirs.text_classification(TEXT, top_k=1) == [first]


def test_predict_tells_a_batch_from_a_pair(client, three_tasks):
    def predict(inputs, served=client, **fields):
        return served.post("/predict", json={"inputs": inputs, **fields}).json()

    assert [each["label"] for each in predict(TEXT, truncate=True)] == ["OFF", "NOT"]
    assert predict([TEXT]) == predict(TEXT)
    assert [each[0]["label"] for each in predict([["semma padam"], [TEXT]])] == ["NOT", "OFF"]
    for pair in (["a", "b"], [["a"], ["a", "b"]]):
        assert "a pair" in predict(pair)["error"]
    assert predict("a", raw_scores=True)["error_type"] == "Validation"
    with serving(three_tasks) as other:
        scores = {each["label"]: each["score"] for each in predict("grr", other)}
    expected = {task: 1 - rows[0, 0] for task, rows in three_tasks.predict_proba("grr").items()}
    assert scores == pytest.approx(expected)


def test_moderations(keyed, model):
    reply = moderate(keyed, [TEXT, "semma padam"])
    assert reply.model == model.fingerprint
    flags = [(result.flagged, result.categories.harassment) for result in reply.results]
    assert flags == [(True, True), (False, False)]
    scores = reply.results[0].category_scores.to_dict()
    assert scores.pop("harassment") == score(model, TEXT)
    assert list(scores.values()) == [0] * 12
    assert reply.results[0].category_applied_input_types.hate == []
    parts = [{"type": "text", "text": text} for text in ("semma", "zork")]
    for given in (parts, "semma\nzork"):
        (result,) = moderate(keyed, given).results
        assert result.category_scores.harassment == score(model, "semma\nzork")
    for bad in ([{"type": "image_url", "image_url": {"url": "data:,"}}], "a" * 100_001):
        with pytest.raises(
            openai.BadRequestError, match=r"input.0.type: Input should be .*text|Split it"
        ):
            moderate(keyed, bad)


def test_several_tasks_answer_only_the_names_that_are_mapped(three_tasks):
    names, text = {"TOXICITY": "aggression", "hate": "communal"}, "bro grr padam xyzzy"
    with serving(three_tasks, attributes=names, feedback="feedback.jsonl") as client:
        value = analyze(client, text)["attributeScores"]["TOXICITY"]["summaryScore"]["value"]
        (result,) = moderate(client, text).results
        suggest(client, text, DELETED=1)
    expected = {task: 1 - rows[0, 0] for task, rows in three_tasks.predict_proba(text).items()}
    assert value == result.category_scores.harassment == pytest.approx(expected["aggression"])
    assert result.category_scores.hate == pytest.approx(expected["communal"])
    assert json.loads(Path("feedback.jsonl").read_text())["labels"] == {"aggression": "OAG"}
    assert map_attributes(three_tasks.tasks, None) == {}


def test_an_attribute_may_be_the_highest_of_several_tasks(three_tasks):
    names = {"TOXICITY": ["aggression", "communal"]}
    with serving(three_tasks, attributes=names, feedback="feedback.jsonl") as client:
        assert client.get("/health").json()["attributes"]["harassment"] == names["TOXICITY"]
        for text, task in (("bro grr padam", "aggression"), ("bro xyzzy padam", "communal")):
            found = analyze(client, text, spanAnnotations=True)["attributeScores"]["TOXICITY"]
            (result,) = moderate(client, text).results
            highest = pytest.approx(1 - three_tasks.predict_proba(text)[task][0, 0])
            assert found["summaryScore"]["value"] == result.category_scores.harassment == highest
            assert result.categories.harassment
            suggest(client, text, TOXICITY=1)
        suggest(client, text, TOXICITY=0)
    rows = map(json.loads, Path("feedback.jsonl").read_text().splitlines())
    assert [list(row["labels"]) for row in rows] == [
        ["aggression"],
        ["communal"],
        names["TOXICITY"],
    ]


def test_jigsaws_labels_map_by_themselves():
    labels = ["toxic", "severe_toxic", "identity_hate", "insult", "obscene", "threat"]
    tasks = [Task(label, ("no", "yes"), ("no",)) for label in labels]
    mapped = map_attributes(tasks, {"harassment": "insult"})
    names = ["TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT"]
    assert [mapped[name][0].name for name in names] == labels
    assert (mapped["hate"][0].name, mapped["harassment"][0].name) == ("identity_hate", "insult")
    for wrong in ({"harasment": "toxic"}, {"TOXICITY": "spam"}, {"TOXICITY": []}, ["TOXICITY"]):
        with pytest.raises(OffspanError):
            map_attributes(tasks, wrong)
