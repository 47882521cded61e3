"""The manual's examples, run as they are written, with a tiny encoder in place of the real one."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from offspan import OffspanError, load
from offspan.training import api
from tests.support.browser import chromium, download, needs_chromium, open_page
from tests.support.chat_server import chat_server
from tests.support.commands import ROOT, flags, metrics, offspan, refusal
from tests.support.tables import read_csv, write_table
from tests.support.toy import own_rows


def blocks(page, language, *headings):
    """The examples of a page, or of the `##` sections that have these headings."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    if headings:
        sections = dict(section.split("\n", 1) for section in text.split("\n## "))
        text = "\n".join(sections[heading] for heading in headings)
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def run_commands(encoder):
    quickly = {
        "model.encoder": encoder(),
        "data.epoch_rows": 64,
        "trainer.max_epochs": 1,
        "trainer.accelerator": "cpu",
        "trainer.precision": "32-true",
        "spans.val_count": 2,
        "spans.test_count": 2,
        "spans.ig.steps": 4,
        "wandb.mode": "disabled",
    }

    def run(page, *headings, teacher=None):
        for line in "".join(blocks(page, "sh", *headings)).replace("\\\n", "").splitlines():
            line = re.sub(r"(?<=--teacher )\S+", teacher or "none", line)
            program, *arguments = shlex.split(line)
            if program == "offspan":
                settings = {"wandb.mode": "disabled"} if "overlays/light" in line else quickly
                offspan(*arguments, *(flags(settings) if arguments[0] == "fit" else ()))
            else:
                piped = line.replace("offspan", shlex.join([sys.executable, f"{ROOT}/train.py"]))
                assert subprocess.check_output(piped, shell=True)

    return run


@pytest.fixture(autouse=True)
def _files_of_the_guide(_own_folder):
    rows = own_rows(200)
    write_table("comments.xlsx", rows)
    write_table("held_out.csv", own_rows(20, seed=1))
    fine = ["ok", "spam", "insult", "threat", "unsure"]
    write_table("export.tsv", [(row[1], fine[n % 5]) for n, row in enumerate(rows[1:])])
    spans = [(row[1], [[0, 3]] if row[2] == "insult" else []) for row in rows[1:]]
    write_table("spans.jsonl", [("text", "spans"), *spans])
    Path("new_comments.txt").write_text("semma padam\nbro zork\n")
    Path("words.txt").write_text("zork\n")


@pytest.fixture
def _model_of_the_guide(trained):
    Path("runs").mkdir()
    Path("runs/mine").symlink_to(trained("xlmr_baseline"))


@needs_chromium
def test_the_guide_ends_with_a_model_that_has_changed_its_mind(run_commands, capsys):
    # Training has seen the name `quux` only in insults, and the insult `grr` never.
    named = [("", f"{row[1]} quux", "insult", "a") for row in own_rows(12, 0, seed=3)[1:]]
    write_table("comments.xlsx", [*own_rows(1000), *named])
    write_table("tuning.csv", own_rows(300, seed=2))
    write_table("held_out.csv", own_rows(100, seed=1))
    abusive, clean = ([row[1] for row in own_rows(20, share, seed=4)[1:]] for share in (1, 0))
    wrong = ["quux hero padam 👍", "😡 indha grr padam"]
    Path("new_comments.txt").write_text("\n".join([*wrong, *abusive, *clean]), encoding="utf-8")

    run_commands("guide.md", "1. Train", "2. Test", "3. Tune", "4. Review")
    with chromium() as browser:
        page = open_page(browser.new_context(), "review.html")
        page.locator("article", has_text="quux").get_by_role("button", name="ok").click()
        page.get_by_text("grr", exact=True).click()
        page.locator("article").first.focus()
        for _ in range(42):
            page.keyboard.press("m")
            page.keyboard.press("Enter")
        page.reload()
        assert len(download(page)) == 42
    run_commands("guide.md", "5. Correct", "6. Audit")

    for model, expected in [("first", "insult ok"), ("second", "ok insult")]:
        results = load(f"models/{model}").label(wrong)
        assert [result.labels["label"] for result in results] == expected.split()
    assert "By language" in capsys.readouterr().out
    assert load("models/first").fingerprint in Path("audit.html").read_text(encoding="utf-8")
    offspan("tune", "models/first", "corrections.jsonl", "--output=tuned", "--json")
    assert list(json.loads(capsys.readouterr().out)["tasks"]) == ["label"]
    offspan("calibrate", "models/first", "corrections.jsonl", "--output=calibrated", "--json")
    assert json.loads(capsys.readouterr().out)["comments"] == 42


def test_the_other_models_and_files_of_the_guide(run_commands):
    run_commands("guide.md", "Other models and files")
    labels = {tuple(task.labels for task in load(m).tasks) for m in Path("runs").glob("*/model")}
    assert {(("ok", "spam", "abuse"),), (("ok", "insult"), ("a", "b")), (("NOT", "OFF"),)} < labels


def test_beginning_with_no_data_or_with_a_policy(run_commands, capsys):
    write_table("unlabelled.csv", [row[:2] for row in own_rows(100)])
    Path("policy.md").write_text("No zork.")
    with chat_server() as server:
        run_commands("guide.md", "Three ways to begin", teacher=server.url)
    assert '"text": "idiot"' in capsys.readouterr().out
    assert load("runs/mine/model").label("semma zork bro")[0].labels == {"label": "abusive"}


def test_the_light_model_of_the_guide(run_commands):
    run_commands("guide.md", "1. Train", "2. Test")
    assert metrics(Path("runs/mine"))["test/macro_f1"] > 0.9


@pytest.mark.usefixtures("_model_of_the_guide")
def test_the_command_reference(run_commands):
    labels = {"ok": "NOT", "insult": "OFF"}
    rows = [(row[1], labels[row[2]]) for row in own_rows(20, seed=1)[1:]]
    write_table("held_out.csv", [("text", "label"), *rows])
    run_commands("commands.md")
    assert len(read_csv("labelled.csv")) == 20
    assert json.loads(Path("labelled.jsonl").read_text().splitlines()[0])["label"] == rows[0][1]


@pytest.mark.usefixtures("_model_of_the_guide")
def test_the_python_reference(capsys):
    exec("\n".join(blocks("python.md", "python", "Using a model")), {})
    assert "'text': 'bro zork', 'labels': {'offensive': 'OFF'}" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.usefixtures("_model_of_the_guide")
def test_exporting(capsys):
    for line in blocks("deploying.md", "sh", "Exporting to ONNX")[0].splitlines():
        offspan(*shlex.split(line)[1:])
    exec(*blocks("deploying.md", "python", "Exporting to ONNX"), {})
    *_, result, agreement = capsys.readouterr().out.splitlines()
    assert [span["text"] for span in json.loads(result)["spans"]] == ["zork"]
    assert agreement.startswith("1.0 ")


@pytest.mark.usefixtures("_model_of_the_guide")
def test_parts_from_an_outside_package(run_commands, capsys, monkeypatch):
    Path("my_parts.py").write_text("\n".join(blocks("python.md", "python", "Your own parts")))
    Path("my_parts.yaml").write_text(*blocks("python.md", "yaml", "Your own parts"))
    monkeypatch.syspath_prepend(Path.cwd())
    run_commands("python.md", "Your own parts")
    first, *_, last = capsys.readouterr().out.splitlines()
    marked = [" ".join(s["text"] for s in json.loads(line)["spans"]) for line in (first, last)]
    assert [len(words.split()) for words in marked] == [1, 2]
    assert "val/char_f1/gradient" in metrics(Path("runs/parts"))
    offspan("test", "--config=runs/parts/config.yaml")

    Path("usual.yaml").write_text("spans: {decoder: {class_path: my_parts.TopWords}}")
    assert "spans.decoder.name" in refusal(capsys, "fit", "-c=quickstart", "-c=usual.yaml")
    model = load("runs/mine/model")
    (result,) = model.explain("bro zork", "my_parts.GradientTimesInput", words=True)
    assert len({word.scores["offensive"] for word in result.words}) == 2

    del sys.modules["my_parts"]
    assert "--allow my_parts.MaxPooler" in refusal(capsys, "label", "runs/parts/model", "--text=a")
    with pytest.raises(OffspanError, match="MaxPooler"):
        load("runs/parts/model", allow="my_part")
    assert "my_parts" not in sys.modules
    with pytest.raises(OffspanError, match="GradientTimesInput"):
        load("runs/parts/model", allow="my_parts.MaxPooler").explain("a")
    (result,) = load("runs/parts/model", allow="my_parts").explain("a b c", None, True, True)
    assert min(word.scores["offensive"] for word in result.words) >= 0


def test_training_from_python(encoder, capsys, monkeypatch):
    quickly = {"model.encoder": encoder(), "data.epoch_rows": 64, "trainer.max_epochs": 1}
    quickly |= {"trainer.accelerator": "cpu", "spans.methods": ["token"], "wandb.mode": "disabled"}
    monkeypatch.setattr(
        "offspan.fit",
        lambda config, settings, **given: api.fit(config, settings=quickly | settings, **given),
        raising=False,
    )
    exec("\n".join(blocks("python.md", "python", "Training")), {})
    assert "text='semma mokka padam da loosu'" in capsys.readouterr().out
    assert "test/macro_f1" in metrics(Path("runs/a"))


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
