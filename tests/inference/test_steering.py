"""Word lists, calibration and the fingerprint, on each kind of model."""

import json
import pickle
import random
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import offspan
from offspan import Comment
from offspan.predictor import Predictor
from offspan.schema import Span
from tests.released.test_versions import write_model_folder
from tests.support.commands import ROOT, refusal
from tests.support.commands import offspan as command
from tests.support.tables import read_csv, write_table
from tests.support.toy import NEUTRAL, OFFENSIVE_WORDS, write_span_file

LISTS = {"always_flag": ["blarg", "first day"], "never_flag": ["yuck"]}
TEXTS = ["nalla bl4rg padam", "semma yuck padam", "zork yuck zork", "@yuck", "bro zork", "hero", ""]
TEXTS.append("nalla paatu bro " * 60 + "yuck. First day")


def labelled(count=300, seed=0):
    """A planted word makes a comment abusive four times in five."""
    rng, comments = random.Random(seed), []
    for row in range(count):
        planted = rng.sample(OFFENSIVE_WORDS, row % 2)
        label = "OFF" if rng.random() < (0.8 if planted else 0.05) else "NOT"
        text = " ".join([*rng.sample(NEUTRAL, 5), *planted])
        comments.append(Comment(str(row), text, {"offensive": label}))
    return comments


def write_labelled(path, comments):
    write_table(path, [("text", "label"), *((c.text, c.labels["offensive"]) for c in comments)])


def scores(model, texts=TEXTS):
    return model.predict_proba(texts)["offensive"][:, 1]


@pytest.fixture
def folder(light):
    return light("spans_zero_shot") / "model"


@pytest.fixture(scope="module", params=["light", "torch"])
def model(request, light, trained):
    run = light("spans_zero_shot") if request.param == "light" else trained("xlmr_baseline")
    return offspan.load(run / "model")


@pytest.fixture(scope="module")
def tuned(model):
    return offspan.tune(model, labelled(), false_alarm_rate=0.2, **LISTS)


def test_comments_with_no_words_do_not_bend_the_calibration(folder):
    wordless = [Comment("", f"@user {n}", {"offensive": "OFF"}) for n in range(5)]
    plain, more = (offspan.tune(folder, labelled() + extra) for extra in ([], wordless))
    assert more.steering.scalings == plain.steering.scalings
    assert (
        more.report["tasks"]["offensive"]["abusive"] > plain.report["tasks"]["offensive"]["abusive"]
    )


def test_tuning_says_when_a_folder_does_not_know_its_training_comments(folder, caplog):
    offspan.tune(folder, labelled())
    assert "no record" not in caplog.text
    offspan.tune(write_model_folder("3/light"), labelled())
    assert "has no record of its training comments" in caplog.text


def test_a_listed_term_flags_a_comment_and_gets_a_span(tuned):
    result, *_, long = tuned.explain(TEXTS)
    assert (result.labels, result.scores["offensive"]["OFF"]) == ({"offensive": "OFF"}, 1)
    assert result.to_dict()["decided_by"] == {"offensive": "always_flag"}
    assert any("bl4rg" in span.text for span in result.spans)
    assert long.spans[-1].text.endswith("First day")


@pytest.mark.parametrize("method", [None, "alone", "occlusion", "ig"])
def test_a_hidden_term_is_neither_scored_nor_marked(tuned, method):
    results = tuned.explain(TEXTS, method, all_spans=True, words=True)
    _, cleared, caught, emptied, plain, *_ = results
    assert (cleared.labels, cleared.decided_by) == (
        {"offensive": "NOT"},
        {"offensive": "never_flag"},
    )
    assert cleared.scores["offensive"]["OFF"] == pytest.approx(scores(tuned, "semma padam")[0])
    assert [word.scores["offensive"] == 0 for word in cleared.words] == [False, True, False]
    assert (caught.labels, caught.decided_by) == ({"offensive": "OFF"}, None)
    # Occlusion may find neither word, since the other one still flags the comment.
    assert method == "occlusion" or {span.text for span in caught.spans} == {"zork"}
    assert (emptied.scores["offensive"]["OFF"], emptied.spans) == (0, [])
    assert "decided_by" not in plain.to_dict()
    assert [result.text for result in results] == TEXTS
    assert not any("yuck" in span.text for result in results for span in result.spans)


def test_every_way_to_predict_agrees(tuned):
    for results in (tuned.label(TEXTS), tuned.explain(TEXTS), tuned.explain(TEXTS, words=True)):
        found = [result.scores["offensive"]["OFF"] for result in results]
        assert found == pytest.approx(scores(tuned), abs=1e-5)
        flags = [result.labels["offensive"] == "OFF" for result in results]
        assert flags == list(scores(tuned) >= tuned.tasks[0].threshold)


def test_tuning_calibrates_and_flags_the_same_comments_unless_it_has_a_target(model):
    new = labelled(seed=1)
    once = offspan.tune(model, labelled())
    twice = offspan.tune(once, labelled(seed=2))
    planted = [c.text.split()[-1] in OFFENSIVE_WORDS for c in new]
    for each in (once, twice):
        assert scores(each, new)[planted].mean() == pytest.approx(0.8, abs=0.07)
        assert [r.labels for r in each.label(new)] == [r.labels for r in model.label(new)]


def test_tuning_survives_saving_pickling_and_calibrating(model, tuned):
    tuned.save("saved")
    shutil.copytree("saved", "copied")
    for same in (offspan.load("copied"), pickle.loads(pickle.dumps(tuned))):
        assert (same.fingerprint, same.label(TEXTS)) == (tuned.fingerprint, tuned.label(TEXTS))
    calibrated = offspan.calibrate(tuned, write_span_file(Path("s.csv"), 30), method="alone")
    assert calibrated.label(TEXTS) == tuned.label(TEXTS)
    assert model.label("blarg")[0].decided_by is None


@pytest.mark.slow
def test_tuning_survives_an_export_and_works_on_one(trained):
    tuned = offspan.tune(trained("xlmr_baseline") / "model", labelled(), **LISTS)
    offspan.export(tuned, "exported")
    exported = offspan.load("exported")
    again = offspan.tune(exported, labelled())
    again.save("again")
    for each in (exported, again):
        assert scores(each) == pytest.approx(scores(tuned), abs=1e-3)
    assert offspan.load("again").fingerprint == again.fingerprint != exported.fingerprint


@pytest.mark.parametrize("kind", [1, 2, "hugging face"])
def test_older_and_other_peoples_models_can_be_tuned(kind, encoder):
    if kind == "hugging face":
        names = {0: "neutral", 1: "hate", 2: "rude"}
        theirs = AutoModelForSequenceClassification.from_pretrained(encoder(), id2label=names)
        for part in (theirs, AutoTokenizer.from_pretrained(encoder())):
            part.save_pretrained("model")
    else:
        write_model_folder(kind)
    task = offspan.load("model").tasks[0]
    labels = {"NOT": task.clean[0], "OFF": next(filter(task.flags, task.labels))}
    rows = [{"text": c.text, "label": labels[c.labels["offensive"]]} for c in labelled()]
    tuned = offspan.tune("model", rows, task=task.name, **LISTS)
    tuned.save("tuned")
    again = offspan.load("tuned")
    assert again.fingerprint == tuned.fingerprint
    flagged, hidden, bare = again.explain(["bl4rg", "hero yuck", "hero"], "alone")
    assert (flagged.spans_of(task.name), flagged.abuse(task)) == ((Span(0, 5),), 1)
    assert hidden.abuse(task) == pytest.approx(bare.abuse(task), abs=1e-5)
    mean = np.mean([result.abuse(task) for result in again.label(labelled())])
    assert mean == pytest.approx(np.mean([row["label"] != labels["NOT"] for row in rows]), abs=0.05)


def test_the_fingerprint_follows_the_weights_and_each_setting(folder, untrained):
    models = [
        offspan.load(folder),
        offspan.load(folder, threshold=0.9),
        offspan.load(folder, always_flag=["a"]),
        offspan.load(folder, never_flag=["a"]),
        offspan.tune(folder, labelled()),
        *(Predictor(untrained(family)) for family in ("xlmr", "bert")),
    ]
    assert len({each.fingerprint for each in models}) == len(models)
    one, other = (offspan.load(folder, never_flag=list(terms)) for terms in ("ab", "ba"))
    assert one.fingerprint == other.fingerprint


def test_new_terms_are_added_to_the_stored_ones_and_overrule_them(folder):
    first = offspan.tune(folder, labelled(), **LISTS)
    second = offspan.tune(first, always_flag=["YUCK"])
    assert scores(second, ["blarg", "yuck"]).tolist() == [1, 1]
    assert (scores(second, "hero"), second.tasks) == (scores(first, "hero"), first.tasks)
    assert offspan.tune(first, replace_lists=True).label("blarg")[0].decided_by is None
    assert first.label("blarg", never_flag=["blarg"])[0].labels == {"offensive": "NOT"}


def test_a_term_flags_every_task_unless_it_names_some(light, toy_data):
    comma = light("comma_best") / "model"
    known = (toy_data / "comma" / "train_multi.tsv").read_text()
    Path("new.tsv").write_text(known.replace("!!", "?"))
    tuned = offspan.tune(comma, "new.tsv", always_flag=["blarg"])
    tuned = offspan.tune(tuned, always_flag=["blorg"], task="gender")
    everything, gender = tuned.explain(["blarg padam", "blorg padam"])
    assert everything.decided_by.keys() == {"aggression", "gender", "communal"}
    assert gender.labels == {"aggression": "NAG", "gender": "GEN", "communal": "NCOM"}
    assert {span.task for span in gender.spans} == {"gender"}
    assert [r.labels["aggression"] for r in tuned.label(["tsk bro", "grr bro"])] == ["CAG", "OAG"]
    assert np.allclose(tuned.predict_proba(TEXTS)["aggression"].sum(axis=1), 1)


def test_the_command_reports_what_the_saved_model_does(folder, capsys):
    write_labelled("dev.csv", comments := labelled())
    Path("always.txt").write_text("first day\n")
    arguments = ["tune", folder, "dev.csv", "--min_recall=0.8", "--always_flag=always.txt"]
    capsys.readouterr()
    command(*arguments, "--base_rate=0.02", "--output=a", "--json")
    report, saved = json.loads(capsys.readouterr().out), offspan.load("a")
    flags = np.array([r.labels["offensive"] == "OFF" for r in saved.label(comments)])
    abusive = np.array([c.labels["offensive"] == "OFF" for c in comments])
    chosen, caught = report["tasks"]["offensive"]["chosen"], flags[abusive].mean()
    assert chosen["recall"]["value"] == caught > chosen["recall"]["low"] >= 0.8
    assert chosen["flagged"]["value"] == pytest.approx(
        0.02 * caught + 0.98 * flags[~abusive].mean()
    )
    assert report["fingerprint"] == saved.fingerprint
    command(*arguments, "--output=b")
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "chosen" in line)
    assert f"{100 * caught:.1f} (" in row


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("dev.csv --min_precision 0.99", "a precision of at least 99%"),
        ("dev.csv --min_precision 95", "95% is 0.95"),
        ("few.csv", "too few comments to tune offensive"),
        ("dev.csv --task spam", "one of offensive"),
        ("--min_recall 0.9 --always_flag few.csv", "need labelled comments"),
        ("", "nothing to tune"),
        ("dev.csv --by language", "no column is named 'language'"),
        ("--never_flag few.csv --task offensive", "narrows only always_flag"),
    ],
)
def test_a_refusal_saves_nothing(folder, capsys, arguments, problem):
    write_labelled("dev.csv", labelled())
    write_labelled("few.csv", labelled(15))
    assert problem in refusal(capsys, "tune", folder, *arguments.split(), "--output=new")
    assert not Path("new").exists()


def in_groups(noisy=150):
    """In one group, every third clean comment has the planted word too."""
    rows = [("text", "label", "Language")]
    for n, comment in enumerate(labelled(1200)):
        label, group = comment.labels["offensive"], "hi" if n < noisy else ["ta", " TA"][n % 2]
        planted = comment.text.split()[-1] in OFFENSIVE_WORDS
        if n < noisy and not planted and n % 3 == 0:
            rows.append((f"{comment.text} zork", "NOT", group))
        elif planted == (label == "OFF"):
            rows.append((comment.text, label, group))
    return [*rows, ("yuck zork da", "OFF", "")]


def test_with_groups_the_target_holds_in_each(folder, capsys, caplog):
    rows = in_groups()
    write_table("dev.csv", rows)
    clean = [text for text, label, group in rows if (label, group) == ("NOT", "hi")]

    def false_alarms(model):
        return np.mean([result.labels["offensive"] == "OFF" for result in model.label(clean)])

    assert false_alarms(offspan.tune(folder, "dev.csv", false_alarm_rate=0.15)) > 0.3
    tuned = offspan.tune(folder, "dev.csv", false_alarm_rate=0.15, by="language")
    groups = tuned.report["tasks"]["offensive"]["by"]
    assert list(groups) == ["(empty)", "hi", "ta"]
    assert groups["hi"]["false_alarm_rate"]["value"] == false_alarms(tuned) < 0.15
    assert groups["(empty)"]["false_alarm_rate"] is None
    assert "not checked in (empty), where no comment is clean" in caplog.text
    command("tune", folder, "dev.csv", "--false_alarm_rate=0.15", "--by=3", "--output=a")
    assert "Each group at the threshold" in capsys.readouterr().out
    assert offspan.load("a").fingerprint == tuned.fingerprint
    for target in ("min_recall", "min_precision"):
        with pytest.raises(offspan.OffspanError, match=r"in the group '\(empty\)'"):
            offspan.tune(folder, "dev.csv", by="language", **{target: 0.8})
    write_table("dev.csv", rows[:-1])
    found = offspan.tune(folder, "dev.csv", by="language", min_recall=0.8).report["tasks"]
    assert all(group["recall"]["low"] >= 0.8 for group in found["offensive"]["by"].values())


@pytest.mark.parametrize(
    ("name", "column"), [("out.csv", "predicted_offensive"), ("out.jsonl", "offensive")]
)
def test_a_models_answers_are_gold_labels_only_if_they_are_named(folder, caplog, name, column):
    Path("new.txt").write_text("\n".join(comment.text for comment in labelled()))
    command("label", folder, "new.txt", "--output", name)
    for function in (offspan.tune, offspan.audit):
        with pytest.raises(offspan.OffspanError, match=f"{column} are a model's answers"):
            function(folder, name)
    assert (
        offspan.audit(folder, name, against=folder).report["tasks"]["offensive"]["quality"] is None
    )
    assert offspan.tune(folder, name, label_columns=column).report["tasks"].keys() == {"offensive"}
    assert "a model's answers" not in caplog.text
    with pytest.raises(offspan.OffspanError, match="If you mean to use model-labelled data"):
        offspan.score(name, name)
    assert offspan.score(name, name, label_columns=column)["macro_f1"] == 1


def test_calibrate_scores_the_spans_that_the_lists_leave(folder):
    spans = write_span_file(Path("s.csv"), 30)
    model = offspan.load(folder, always_flag=["padam"], never_flag=["zork"])
    results = model.explain([row["text"] for row in read_csv(spans)], all_spans=True)
    before = offspan.calibrate(model, spans).report["before"]["char_f1"]
    assert before < offspan.calibrate(folder, spans).report["before"]["char_f1"]
    assert before == pytest.approx(offspan.score(spans, results)["char_f1"])


def test_label_takes_lists_and_says_when_they_decide(folder, capsys):
    Path("always.txt").write_text("blarg\n")
    arguments = ["label", folder, "--text=blarg", "--text=hero", "--always_flag=always.txt"]
    command(*arguments, "--output=out.csv")
    assert [row["decided_by"] for row in read_csv("out.csv")] == ["always_flag", ""]
    command(*arguments, "--highlight")
    assert capsys.readouterr().out.count("by always_flag") == 1
    assert refusal(capsys, *arguments, "--output=always.txt")
    assert Path("always.txt").read_text() == "blarg\n"


def test_a_folder_with_damaged_steering_is_refused(folder):
    offspan.tune(folder, **LISTS).save("a")
    settings = json.loads(Path("a/offspan.json").read_text())
    settings["steering"]["never_flag"] = "yuck"
    Path("a/offspan.json").write_text(json.dumps(settings))
    with pytest.raises(offspan.OffspanError, match=r"offspan\.json is damaged"):
        offspan.load("a")


def test_the_examples_of_the_manual(folder, capsys):
    shutil.copytree(folder, "runs/mine/model")
    write_labelled("held_out.csv", labelled(1000))
    Path("slurs.txt").write_text("blarg\n")
    Path("names.txt").write_text("Ravi\n")
    page = (ROOT / "docs" / "tuning.md").read_text(encoding="utf-8").partition("\n## Auditing")[0]
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.S | re.M):
        for line in block.splitlines() if language == "sh" else ():
            command(*shlex.split(line)[1:])
        if language == "python":
            exec(block, {})
    assert "{'offensive': 'always_flag'}" in capsys.readouterr().out
