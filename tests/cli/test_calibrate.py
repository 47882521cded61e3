import json
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import pytest

from offspan import Comment, calibrate, load
from offspan.errors import OffspanError
from offspan.explain.methods import Part
from offspan.schema import Span
from tests.support.commands import contents, offspan, refusal
from tests.support.tables import read_csv
from tests.support.toy import write_span_file

TEXT = "nalla paatu romba indha zork scene vera level hero climax"
SPANS = Path("spans.csv")


@pytest.fixture
def model(recipe):
    return recipe("spans_zero_shot") / "model"


def calibrated(capsys, model, *flags, output="new"):
    capsys.readouterr()
    offspan("calibrate", model, SPANS, "--output", output, "--json", *flags)
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


def test_the_new_model_marks_as_the_file_does_and_the_old_one_is_untouched(capsys, model):
    write_span_file(SPANS, 120, extra_words=1)
    before = contents(model)
    report, _ = calibrated(capsys, model)
    assert report["mark_everything"]["char_f1"] < report["before"]["char_f1"] < 0.8
    assert report["after"]["char_f1"] > 0.9
    assert 0 < report["gain"]["low"] < report["gain"]["char_f1"] < report["gain"]["high"]
    assert contents(model) == before
    new = load("new")
    assert [span.text for span in new.explain(TEXT)[0].spans] == ["zork scene"]
    assert new.explain(TEXT, decoder="phrase") == load(model).explain(TEXT)
    assert new.explain(TEXT, recall_weight=30)[0].spans[0].text != "zork scene"


def test_comments_without_a_span_are_scored_by_the_models_own_label(capsys, model):
    write_span_file(SPANS, 120, clean_share=0.5)
    report, said = calibrated(capsys, model)
    assert report["after"]["clean_marked_share"] < 0.2
    assert report["mark_everything"]["clean_marked_share"] == 1
    assert "--all" not in said


def test_another_method_is_calibrated_and_the_default_stays(capsys, model):
    write_span_file(SPANS, 70)
    report, said = calibrated(capsys, model, "--method=occlusion", "--limit=60")
    assert report["comments"] == 60
    methods = load("new").methods
    assert (methods.default, list(methods.calibrated)) == ("token", ["occlusion"])
    assert "explain new --method occlusion" in said


def test_no_gain_is_said_and_keeps_the_decoder(capsys, model):
    write_span_file(SPANS, 60)
    calibrated(capsys, model, output="once")
    _, said = calibrated(capsys, "once", output="twice")
    assert "No gain" in said
    assert load("twice").methods == load("once").methods


def test_only_the_named_task_changes(capsys, recipe):
    model = recipe("comma_best") / "model"
    SPANS.write_text(
        write_span_file(SPANS, 80).read_text().replace("zork", "quux").replace("yuck", "quux")
    )
    assert "--task: aggression, gender" in refusal(capsys, "calibrate", model, SPANS, "--output=x")
    calibrated(capsys, model, "--task=Gender")
    text = "nalla grr paatu romba quux indha scene vera"
    old, new = (load(each).explain(text, all_spans=True)[0] for each in (model, "new"))
    assert new.spans_of("aggression") == old.spans_of("aggression")
    assert [span.text for span in new.spans if span.task == "gender"] == ["quux"]


@pytest.mark.parametrize(
    ("count", "clean_share", "said"), [(20, 0, "20 different comments"), (90, 1, "0 of them with")]
)
def test_too_little_is_refused_with_how_much_is_needed(capsys, model, count, clean_share, said):
    write_span_file(SPANS, count, clean_share)
    message = refusal(capsys, "calibrate", model, SPANS, "--output=new")
    assert said in message
    assert "at least 24, 12 of them" in message
    assert not Path("new").exists()


def test_comments_that_are_marked_whole_give_a_wide_phrase_decoder(capsys, model):
    SPANS.write_text("text\tspans\n" + "".join(f"zork {n}\t[[0, 7]]\n" for n in range(10, 70)))
    report, said = calibrated(capsys, model)
    assert report["after"]["char_f1"] >= report["before"]["char_f1"]
    assert report["decoder"] == "phrase"
    assert "scores at least as well" in said
    with pytest.raises(OffspanError, match="no learned decoder"):
        load("new").explain(TEXT, decoder="learned")


def test_nothing_is_overwritten(capsys, model):
    write_span_file(SPANS, 60)
    for output in (model, model / "inner", SPANS):
        assert "new folder" in refusal(capsys, "calibrate", model, SPANS, "--output", output)


def test_a_damaged_decoder_is_refused_on_loading(capsys, model):
    write_span_file(SPANS, 60)
    calibrated(capsys, model)
    settings = Path("new/offspan.json")
    settings.write_text(settings.read_text().replace('"rank"', '"rink"'))
    with pytest.raises(OffspanError, match="damaged"):
        load("new")


def test_comments_in_memory_give_what_the_command_gives(capsys, model):
    write_span_file(SPANS, 80, extra_words=1)
    report, _ = calibrated(capsys, model)
    comments = [
        Comment(
            str(n), row["text"], spans={"offensive": tuple(starmap(Span, json.loads(row["spans"])))}
        )
        for n, row in enumerate(read_csv(SPANS))
    ]
    original = load(model)
    new = calibrate(original, comments)
    assert new.report == report
    assert new.explain(TEXT) == load("new").explain(TEXT) != original.explain(TEXT)
    assert report["mark_nothing"]["char_f1"] == 0
    with pytest.raises(OffspanError, match="text_colum"):
        calibrate(original, comments, text_colum="text")


def test_two_dozen_comments_are_enough_to_find_a_width(capsys, light):
    write_span_file(SPANS, 24)
    wide = load(light("spans_zero_shot") / "model")
    decoder = Part("phrase", {"span_words": 8})
    wide.methods = replace(wide.methods, by_name={"token": (Part("token"), decoder)})
    wide.save("wide")
    report, _ = calibrated(capsys, "wide")
    assert report["before"]["char_f1"] < 0.5 < 0.9 < report["after"]["char_f1"]
    assert [span.text for span in load("new").explain(TEXT)[0].spans] == ["zork"]
