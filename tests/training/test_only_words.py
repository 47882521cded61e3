"""Our recipes do not read numbers, links, mentions or friendly emoji."""

from pathlib import Path

import pytest
import yaml

import offspan.configs
from offspan import load
from tests.support.commands import offspan as run

UNREAD = ["115", "10:30pm", "😊", "https://youtu.be/EoQugC3iLzG", "@ravi", "&amp;", ".", ""]


def test_every_recipe_that_folds_reads_only_words():
    configs = Path(offspan.configs.__file__).parent.glob("*.yaml")
    data = [yaml.safe_load(x.read_text())["data"].get("init_args", {}) for x in configs]
    assert {(x.get("fold"), x.get("only_words")) for x in data} == {(None, None), (True, True)}


@pytest.mark.parametrize("light", [True, False])
def test_a_model_answers_as_if_only_the_words_were_there(light, encoder):
    small = [f"--model.encoder={encoder()}", "--trainer.max_epochs=1", "--spans.methods=[token]"]
    kind = ["--config=overlays/light"] if light else small
    run("fit", "--config=quickstart", *kind, "--run_dir=run")
    model = load("run/model", threshold=0.001)  # Whatever it reads, it flags.
    (task,) = model.tasks
    for result in (*model.label(UNREAD), *model.explain(UNREAD, all_spans=True, words=True)):
        assert not task.flags(result.labels[task.name])
        assert not result.spans
    before = " ".join(UNREAD)
    plain, padded = model.explain(["l00su paya", f"{before}l00su paya 😂"])
    assert padded.scores[task.name] == pytest.approx(plain.scores[task.name], abs=1e-6)
    assert plain.spans
    assert [(x.start - len(before), x.text) for x in padded.spans] == [
        (x.start, x.text) for x in plain.spans
    ]
