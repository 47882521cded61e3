"""Label Studio's calls, and with `make test-label-studio` a real server that makes them."""

import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from offspan import load
from offspan.output.label_studio import labelling_config
from tests.support.commands import light_fit, offspan
from tests.support.servers import client_of, serving, until

TEXT, FILE = "😀😀 semma nalla first day show bro zork padam", Path("feedback.jsonl")
PROGRAM = os.environ.get("LABEL_STUDIO")


def config(choices='<Choice value="Abusive"/><Choice value="Not abusive"/>'):
    return (
        '<View><Text name="title" value="Read this"/><Text name="post" value="$body"/>'
        '<Labels name="words" toName="post"><Label value="Slur"/></Labels>'
        f'<Choices name="verdict" toName="post">{choices}</Choices></View>'
    )


def predictions(client, label_config, *data):
    body = {"label_config": label_config, "tasks": [{"data": each} for each in data]}
    return client.post("/label-studio/predict", json=body).json()["results"]


def chosen(choice):
    value = {"choices": [choice]}
    return {"from_name": "verdict", "to_name": "post", "type": "choices", "value": value}


def rows():
    return list(map(json.loads, FILE.read_bytes().splitlines()))


@pytest.mark.parametrize(
    ("choices", "flagged"),
    [
        ('<Choice value="Abusive"/><Choice value="Not abusive"/>', "Abusive"),
        ('<Choice value="OK"/><Choice value="Offensive"/>', "Offensive"),
        ('<Choice value="off"/><Choice value="Not"/><Choice value="Unsure"/>', "off"),
        ('<Choice value="Remove" alias="OFF"/><Choice value="Keep" alias="NOT"/>', "OFF"),
        (
            '<Choice value="A" predicted_values="NOT"/><Choice value="B" predicted_values="OFF"/>',
            "B",
        ),
    ],
)
def test_predictions_use_the_projects_own_names(client, model, choices, flagged):
    unreadable, found = predictions(client, config(choices), {"body": 7}, {"body": TEXT})
    (result,) = model.explain(TEXT)
    (span,) = result.spans
    assert unreadable["result"] == []
    assert found["model_version"] == model.fingerprint
    assert found["score"] == pytest.approx(result.scores["offensive"]["OFF"])
    assert [(each["from_name"], each["to_name"], each["value"]) for each in found["result"]] == [
        ("verdict", "post", {"choices": [flagged]}),
        (
            "words",
            "post",
            {"start": span.start, "end": span.end, "text": span.text, "labels": ["Slur"]},
        ),
    ]


def test_the_config_that_offspan_writes_serves_for_several_tasks(three_tasks):
    (result,) = three_tasks.explain(text := "bro grr padam xyzzy")
    with serving(three_tasks) as client:
        found = predictions(client, labelling_config(three_tasks.tasks), *[{"text": text}] * 1500)
    values = {each["from_name"]: each["value"] for each in found[-1]["result"]}
    assert {task: values[task]["choices"][0] for task in result.labels} == result.labels
    assert len(found[-1]["result"]) == 3 + len(result.spans) > 3


@pytest.mark.parametrize(
    ("label_config", "says"),
    [
        (config('<Choice value="Happy"/><Choice value="Sad"/>'), "predicted_values"),
        (config('<Choice value="Yes"/><Choice value="No"/>'), "predicted_values"),
        ("<View>", "not XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><View/>', "DOCTYPE"),
    ],
)
def test_a_config_that_does_not_suit_is_refused_in_the_log_too(client, caplog, label_config, says):
    assert client.post("/label-studio/setup", json={"schema": label_config}).status_code == 400
    assert says in caplog.text


def test_only_peoples_annotations_become_feedback(model):
    marked = {"from_name": "words", "value": {"start": 3, "end": 8, "labels": ["Slur"]}}
    with serving(model, feedback=FILE) as client:
        for action, annotation in [
            ("ANNOTATION_CREATED", {"result": [chosen("Abusive"), marked]}),
            ("ANNOTATION_UPDATED", {"result": [chosen("Not abusive"), marked]}),
            ("ANNOTATION_UPDATED", {"result": [chosen("Abusive")]}),
            ("ANNOTATION_CREATED", {"result": []}),
            ("ANNOTATION_CREATED", {"result": [chosen("Abusive")], "was_cancelled": True}),
            ("ANNOTATIONS_CREATED", {"result": [chosen("Abusive")]}),
        ]:
            event = {
                "action": action,
                "annotation": annotation | {"completed_by": 2},
                "task": {"id": 1, "data": {"body": TEXT}},
                "project": {"label_config": config()},
            }
            client.post("/label-studio/webhook", json=event).raise_for_status()
        imported = {"action": "ANNOTATIONS_CREATED", "annotation": [{}], "task": [{}]}
        assert client.post("/label-studio/webhook", json=imported).json() == {}
        bare = client.post("/label-studio/webhook", json={"action": "ANNOTATION_CREATED"})
        assert "send payloads" in bare.json()["error"]["message"]
    assert {row["moderator"] for row in rows()} == {"label-studio-2"}
    assert [(row["labels"]["offensive"], row.get("spans")) for row in rows()] == [
        ("OFF", {"offensive": [{"start": 3, "end": 8, "text": "semma"}]}),
        ("NOT", {"offensive": []}),
        ("OFF", None),
    ]


@contextmanager
def label_studio():
    """The address of a new server, which reports to nobody and may call the loopback address."""
    off = [
        "COLLECT_ANALYTICS",
        "LATEST_VERSION_CHECK",
        "ML_BLOCK_LOCAL_IP",
        "SSRF_PROTECTION_ENABLED",
    ]
    settings = dict.fromkeys(off, "false") | {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    settings |= {"HOME": str(Path.cwd()), "PATH": os.environ["PATH"], "WEBHOOK_TIMEOUT": "30"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--no-browser", "--internal-host=127.0.0.1", f"--port={port}", "--log-level=ERROR"]
    with subprocess.Popen([PROGRAM, "start", *flags], env=settings, start_new_session=True) as run:
        try:
            with client_of(address := f"http://127.0.0.1:{port}") as client:

                def is_up():
                    assert run.poll() is None
                    with suppress(httpx.TransportError):
                        return client.get("/health/").is_success

                until(is_up, seconds=900, pause=1)
            yield address
        finally:
            os.killpg(run.pid, signal.SIGKILL)


@contextmanager
def account(address, name):
    """A function that calls Label Studio's API as a new user."""

    def call(method, path, body=None):
        token = {"X-CSRFToken": client.cookies["csrftoken"]}
        reply = client.request(method, f"/api/{path}", json=body, headers=token)
        assert reply.is_success, reply.text
        return reply.json()

    with client_of(address) as client:
        client.get("/user/signup/")
        form = {"email": f"{name}@example.com", "password": "only-for-this-test-1"}
        form["csrfmiddlewaretoken"] = client.cookies["csrftoken"]
        assert client.post("/user/signup/", data=form).is_redirect
        yield call


@pytest.mark.skipif(not PROGRAM, reason="needs `make test-label-studio`")
def test_two_people_disagree_in_a_real_label_studio(model, capsys):
    texts = [TEXT, "semma padam", "blarg"]
    with ExitStack() as stack:
        address = stack.enter_context(label_studio())
        ours = stack.enter_context(serving(model, key="s3cret", feedback=FILE)).base_url
        first, second = (stack.enter_context(account(address, name)) for name in ("one", "two"))
        settings = {"title": "Comments", "label_config": config(), "maximum_annotations": 2}
        project = first("POST", "projects/", settings | {"sampling": "Uncertainty sampling"})["id"]
        first("POST", f"projects/{project}/import", [{"body": text} for text in texts])
        # Label Studio sorts only by predictions whose version is the backend's name.
        backend = {
            "project": project,
            "title": model.fingerprint,
            "url": str(ours.join("/label-studio")),
        }
        login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": "s3cret"}
        assert first("POST", "ml/", backend | login)["model_version"] == model.fingerprint
        (hook,) = first("GET", f"webhooks/?project={project}")
        first("PATCH", f"webhooks/{hook['id']}/", {"headers": {"Authorization": "Bearer s3cret"}})
        everything = {"selectedItems": {"all": True, "excluded": []}}
        first("POST", f"dm/actions?id=retrieve_tasks_predictions&project={project}", everything)

        sureness = {r.text: max(r.scores["offensive"].values()) for r in model.label(texts)}
        query = json.dumps({"ordering": ["tasks:predictions_score"]})
        queue = first("GET", f"tasks?project={project}&query={query}")["tasks"]
        assert [task["data"]["body"] for task in queue] == sorted(texts, key=sureness.get)
        scores = [task["predictions_score"] for task in queue]
        assert scores == pytest.approx(sorted(sureness.values()), abs=0.01)
        (opened,) = second("GET", f"projects/{project}/next")["predictions"]
        assert opened["model_version"] == model.fingerprint

        (task,) = [task["id"] for task in queue if task["data"]["body"] == TEXT]
        (prediction,) = first("GET", f"tasks/{task}")["predictions"]
        label, marks = prediction["result"]
        assert label["value"]["choices"] == ["Abusive"]
        first("POST", f"tasks/{task}/annotations/", {"result": [label, marks]})
        second("POST", f"tasks/{task}/annotations/", {"result": [chosen("Not abusive"), marks]})
        until(lambda: len(rows()) == 2)
        authors = [
            f"label-studio-{who('GET', 'current-user/whoami')['id']}" for who in (first, second)
        ]
    (span,) = model.explain(TEXT)[0].spans
    agreed = [{"start": span.start, "end": span.end, "text": span.text}]
    assert [
        (r["moderator"], r["labels"]["offensive"], r["spans"]["offensive"]) for r in rows()
    ] == [
        (authors[0], "OFF", agreed),
        (authors[1], "NOT", []),
    ]
    offspan(*light_fit("spans_zero_shot", "new", {"data.corrections": FILE}))
    said = "".join(capsys.readouterr())
    assert all(author in said for author in authors)  # The fit reports their conflict.
    assert load("new/model").label(TEXT)[0].decided_by == {"offensive": "correction"}
