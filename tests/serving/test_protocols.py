"""Perspective's and OpenAI's routes, through those companies' own clients."""

import json
import socket
from pathlib import Path

import httplib2
import openai
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError

from offspan import OffspanError, load
from offspan.schema import Task
from offspan.serving.attributes import map_attributes
from offspan.serving.limits import RefusedError
from tests.support.commands import light_fit, offspan
from tests.support.servers import serving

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


def comments(client, key=KEY):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=str(client.base_url.join("/$discovery/rest?version=v1alpha1")),
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),  # without it, the client may look for credentials
    ).comments()


def analyze(client, text=TEXT, key=KEY, **fields):
    body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, **fields}
    return comments(client, key).analyze(body=body).execute()


def suggest(client, text, **values):
    scores = {name: {"summaryScore": {"value": value}} for name, value in values.items()}
    body = {"comment": {"text": text}, "attributeScores": scores, "communityId": "a"}
    return comments(client).suggestscore(body=body).execute()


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


def test_thresholds_and_unsupported_attributes_leave_scores_out(keyed):
    wanted = {"TOXICITY": {"scoreThreshold": 0.5}, "THREAT": {}}
    for text, kept in ((TEXT, ["TOXICITY"]), ("semma padam", [])):
        reply = analyze(keyed, text, requestedAttributes=wanted, dropUnsupportedAttributes=True)
        assert list(reply["attributeScores"]) == kept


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


def test_discovery_keeps_the_address_of_a_proxy(keyed):
    headers = {"Host": "moderation.example", "X-Forwarded-Proto": "https"}
    document = keyed.get("/$discovery/rest", headers=headers).json()
    assert document["rootUrl"] == "https://moderation.example/"


def test_feedback_is_refused_unless_asked_for(keyed):
    assert "--feedback" in refused(suggest, keyed, TEXT, TOXICITY=1)["message"]


def test_feedback_teaches_the_next_model(model):
    path, abusive, clean = Path("feedback.jsonl"), 'blarg "hero"\n\u2028வேற', "music story"
    path.write_text('{"text": "bro", "labels": {"offensive": "NOT"}}')
    with serving(model, key=KEY, feedback=path) as client:
        analyze(client, "never stored")
        suggest(client, abusive, TOXICITY=0.9)
        suggest(client, clean, APPROVED=1)
        for wrong in ({}, {"THREAT": 1}, {"TOXICITY": 2}, {"TOXICITY": 0, "DELETED": 1}):
            assert refused(suggest, client, "never stored", **wrong)["code"] == 400
    assert list(map(json.loads, path.read_bytes().splitlines()))[1:] == [
        {"text": abusive, "labels": {"offensive": "OFF"}},
        {"text": clean, "labels": {"offensive": "NOT"}},
    ]
    offspan(*light_fit("spans_zero_shot", "new", {"data.corrections": path}))
    for each, labels in ((model, ["NOT", "NOT"]), (load("new/model"), ["OFF", "NOT"])):
        assert [result.labels["offensive"] for result in each.label([abusive, clean])] == labels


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
        with pytest.raises(openai.BadRequestError, match=r"text parts|Split it"):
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


def test_jigsaws_labels_map_by_themselves():
    labels = ["toxic", "severe_toxic", "identity_hate", "insult", "obscene", "threat"]
    tasks = [Task(label, ("no", "yes"), ("no",)) for label in labels]
    mapped = map_attributes(tasks, {"harassment": "insult"})
    names = ["TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT"]
    assert [mapped[name].name for name in names] == labels
    assert (mapped["hate"].name, mapped["harassment"].name) == ("identity_hate", "insult")
    for wrong in ({"harasment": "toxic"}, {"TOXICITY": "spam"}, ["TOXICITY"]):
        with pytest.raises(OffspanError):
            map_attributes(tasks, wrong)
