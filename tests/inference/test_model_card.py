"""What a folder says of its model, and the comments in a script that the model has not learnt."""

import csv
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from huggingface_hub import ModelCard as HubCard

from offspan import OffspanError, load, tune
from offspan.corpora.downloads import corpus_file
from offspan.datamodules import OwnDataModule
from offspan.inference.model_card import ModelCard
from offspan.schema import Task
from tests.support.commands import light_fit, metrics, offspan
from tests.support.released import write_model_folder
from tests.support.tables import write_table
from tests.support.toy import own_rows

TEXTS = ["nalla zork bro", "ты дурак bro", "😀 115"]


def test_a_comment_in_another_script_is_marked_in_every_output(light, capsys):
    folder = light("spans_zero_shot") / "model"
    model, expected = load(folder), [False, True, False]
    for results in (model.label(TEXTS), model.explain(TEXTS, words=True, never_flag=["bro"])):
        assert [result.unknown_script for result in results] == expected
    assert model.explain_table(pa.table({"text": TEXTS}))["unknown_script"].to_pylist() == expected
    write_table("in.csv", [("text",), *((text,) for text in TEXTS)])
    for output in ("out.jsonl", "out.csv", "out.html"):
        offspan("explain", folder, "in.csv", "--output", output)
    lines = Path("out.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line).get("unknown_script") for line in lines] == [None, True, None]
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [row["unknown_script"] for row in rows] == ["", "true", ""]
    assert Path("out.html").read_text("utf-8").count('"unknownScript"') == 1
    capsys.readouterr()
    offspan("label", folder, "in.csv", "--format", "text")
    assert capsys.readouterr().out.count("unknown script") == 1


def test_an_old_folder_does_not_know_its_scripts_or_its_data():
    model = load(write_model_folder("3/light"))
    assert "unknown_script" not in model.label(TEXTS)[1].to_dict()
    model.save("again")
    assert "does not record what its model was trained on" in HubCard.load("again/README.md").text


def test_the_terms_of_comma_and_the_scripts_travel_with_a_model(light):
    run = light("comma_best")
    tune(run / "model", always_flag=["secretword"]).save("tuned")
    card = HubCard.load("tuned/README.md")
    assert (card.data.license, card.data.library_name) == ("cc-by-nc-sa-4.0", "offspan")
    for part in ("Kumar et al.", "non-commercial", "word lists", "Latin"):
        assert part in card.text
    assert "Macro F1" not in card.text  # This recipe trains on its validation comments.
    assert "secretword" not in card.text
    assert load("tuned").label(TEXTS)[1].unknown_script


def test_the_card_of_own_files_has_no_comment_path_or_licence(tmp_path):
    write_table("private.csv", own_rows())
    settings = {"data.train_file": tmp_path / "private.csv", "data.clean_labels": "ok"}
    offspan(*light_fit("own_data", "run", settings | {"trainer.enable_progress_bar": True}))
    card = HubCard.load("run/model/README.md")
    assert card.data.license is None
    assert "own files" in card.text
    scores = metrics(Path("run"))
    ends = ("", "/always_clean", "/majority")
    row = " | ".join(f"{round(scores[f'val/macro_f1/label{end}'], 4):.3f}" for end in ends)
    assert f"| Macro F1 | {row} |" in card.text
    assert not [word for word in ("private", tmp_path.name, "zork") if word in card.content]


def test_the_sample_is_called_model_labelled(light):
    assert "model-labelled" in HubCard.load(light("quickstart") / "model/README.md").data.tags
    assert "model-labelled" not in HubCard.load(light("comma_best") / "model/README.md").data.tags


@pytest.mark.corpora
def test_a_published_file_keeps_its_terms_under_any_name():
    shutil.copy(corpus_file("comma/dev_hin.tsv"), "mine.tsv")
    (credit,) = OwnDataModule(train_file=Path("mine.tsv")).credits()
    assert "non-commercial" in credit.licence


def test_a_label_cannot_be_markup():
    text = ModelCard().markdown([Task("a|b\n# c", ("<img src=x>", "![x](y)", "not_ok"))], "")
    assert r"| a\|b \# c | \<img src=x\>, !\[x\](y), not_ok |" in text


@pytest.mark.parametrize("card", [[], {"scripts": "Latin"}, {"scripts": [1]}, {"sources": [{}]}])
def test_a_damaged_card_is_refused(card):
    settings = write_model_folder("3/light") / "offspan.json"
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"card": card}))
    with pytest.raises(OffspanError, match="is damaged"):
        load(settings.parent)
