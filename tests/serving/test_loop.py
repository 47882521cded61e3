"""From `base`, through moderators' feedback, to a new model and back, on a server under load."""

import json
from pathlib import Path

import pytest

from offspan import load
from tests.support.commands import light_fit, offspan
from tests.support.servers import command, reload, traffic, until
from tests.support.tables import write_table
from tests.support.toy import NEUTRAL, own_rows

NEW_INSULT, DISPUTED = "blarg", "first day show"


@pytest.mark.slow
def test_the_whole_loop(capsys):
    first = load("base")
    (task,) = first.tasks
    (clean,), (abusive,) = task.clean, filter(task.flags, task.labels)

    def write_comments(name, seed, missed="nothing"):
        rows = [
            (text, label != "ok" and missed not in text)
            for _, text, label, _ in own_rows(seed=seed)[1:]
        ]
        write_table(
            name, [("text", task.name), *((t, abusive if bad else clean) for t, bad in rows)]
        )

    def refit(run, **comments):
        write_comments(f"{run}.csv", **comments)
        data = {"data.train_file": f"{run}.csv", "data.corrections": "feedback.jsonl"}
        offspan(*light_fit("own_data", run, data))
        return load(f"{run}/model")

    def gate(run):
        checks = ["--against=live", "--cases=must.csv", "--gate", "--sample=30"]
        offspan("audit", f"{run}/model", "held_out.csv", *checks)

    def live(*texts):
        reply = client.post("/v1/label", json={"texts": texts}).json()
        until(lambda: replies and replies[-1].json()["model"] == reply["model"])
        return reply["model"], [result["labels"][task.name] for result in reply["results"]]

    write_comments("held_out.csv", seed=1)
    write_table(
        "must.csv", [("text", task.name), (f"semma {NEW_INSULT}", abusive), ("semma", clean)]
    )
    first.save("first")
    Path("live").symlink_to("first")
    with (
        command("live", "--workers=2", "--feedback=feedback.jsonl") as (process, client),
        traffic(client.base_url, ["bro zork padam"]) as replies,
    ):
        assert live(f"semma {NEW_INSULT}", DISPUTED) == (first.fingerprint, [clean, clean])
        votes = [(f"{a} {NEW_INSULT} {b}", abusive) for a in NEUTRAL for b in ("bro", "hero")]
        votes += [(DISPUTED, abusive), (DISPUTED, abusive), (DISPUTED, clean)]
        for number, (text, label) in enumerate(votes):
            decision = {"text": text, "labels": {task.name: label}, "moderator": "abc"[number % 3]}
            client.post("/v1/feedback", json=decision).raise_for_status()

        second = refit("second", seed=0)
        gate("second")
        assert second.fingerprint in reload(process, "live", "second/model")
        assert live(f"semma {NEW_INSULT}", DISPUTED) == (second.fingerprint, [abusive, abusive])

        bad = refit("bad", seed=0, missed="zork")
        with pytest.raises(SystemExit, match="1"):
            gate("bad")
        assert "stopped counting: zork" in capsys.readouterr().out
        reload(process, "live", "bad/model")  # Someone ships it all the same.
        assert live("zork") == (bad.fingerprint, [clean])
        reload(process, "live", "second/model")
        assert live("zork") == (second.fingerprint, [abusive])

    assert {reply.status_code for reply in replies} == {200}
    stored = map(json.loads, Path("feedback.jsonl").read_text().splitlines())
    assert {(row["moderator"], row["model"]) for row in stored} == {
        (m, first.fingerprint) for m in "abc"
    }
