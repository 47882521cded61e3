"""`model.start_from`, and the choices that validation makes for a light fit."""

import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from offspan import load
from offspan.corpora.sources import expanded
from offspan.inference.folder import model_path
from offspan.inference.known_texts import TrainingTexts
from offspan.inference.steering import Steering
from offspan.light.fitting import fit_backend
from offspan.light.starting import Start
from offspan.light.validating import Validation
from offspan.predictor import Predictor
from offspan.schema import Comment, Task
from offspan.training.configs import shipped_configs
from tests.support.commands import checkpoint, light_fit, offspan, on_run, refusal, short_fit
from tests.support.tables import write_table

WORDS = ("the", "film", "song", "was", "very", "long", "today", "we", "saw", "it", "at", "home")
INSULTS = ("idiot", "moron", "bastard", "asshole", "scum", "loser", "bitch", "imbecile")
SETTINGS = (True, 1.0, 0.7)


def rows(count=60):
    """`mood` agrees with `base`, and `upside_down` says the opposite."""
    rng = random.Random(0)
    for n in range(count):
        text = " ".join([*rng.sample(WORDS, 5), *[INSULTS[n // 2 % 8]] * (n % 2)])
        yield text, ("ok", "rude")[n % 2], ("rude", "ok")[n % 2]


def fit(run="run", settings=(), columns="mood"):
    write_table("own.csv", [("text", "mood", "upside_down"), *rows()])
    given = {
        "data.train_file": "own.csv",
        "data.label_columns": columns,
        "spans.val_count": 0,
        "model.start_from": "base",
    }
    offspan(*light_fit("own_data", Path(run), given | dict(settings)))
    return load(f"{run}/model")


def test_own_data_knows_what_base_knows_and_says_so():
    model = fit()
    (result,) = model.explain("Этот человек просто мудак")
    assert (result.labels, result.masked()) == ({"mood": "rude"}, "Этот человек просто *****")
    assert not result.unknown_script
    assert set(load().steering.card.sources) < set(model.steering.card.sources)
    assert "starts from base, which has seen span labels" in model.steering.card.training
    assert "zero-shot" not in model.steering.card.training
    assert sum(file.stat().st_size for file in Path("run/model").iterdir()) < 10e6


def test_null_starts_from_nothing():
    model = fit(settings={"model.start_from": None})
    assert model.label("Этот человек просто мудак")[0].unknown_script
    assert len(model.steering.card.sources) == 1
    assert "Tier: zero-shot" in model.steering.card.training


def test_each_task_keeps_only_what_helps_it():
    fit(columns=["mood", "upside_down"])
    kept = checkpoint(Path("run"))["offspan"]["kept"]
    assert kept == {"mood": 1, "upside_down": 0}


def test_an_abusive_validation_comment_with_no_words_stops_no_fit():
    held_out = [("115", "rude"), ("🙏🙏", "rude"), ("you cretin", "rude"), ("nice song", "ok")]
    write_table("val.csv", [("text", "mood"), *held_out])
    assert fit(settings={"data.val_file": "val.csv"}).label("115")[0].labels == {"mood": "ok"}


def test_a_run_needs_its_start_only_to_fit():
    shutil.copytree(model_path("base"), "first")
    fit(settings={"model.start_from": "first"})
    shutil.rmtree("first")
    offspan(*on_run("test", Path("run")))


def test_a_resume_refuses_a_start_that_has_changed(capsys):
    shutil.copytree(model_path("base"), "first")
    fit(settings={"model.start_from": "first"})
    resume = [*on_run("fit", Path("run")), "--ckpt_path", "last"]
    offspan(*resume)
    shutil.copytree("run/model", "first", dirs_exist_ok=True)
    assert "first has changed since this run started" in refusal(capsys, *resume)


def test_a_run_named_base_does_not_hide_the_start():
    Path("base/model").mkdir(parents=True)
    assert "starts from base" in fit().steering.card.training


def test_a_start_that_has_seen_every_comment_still_leaves_a_threshold():
    first = fit("first", {"model.start_from": None})
    seen = TrainingTexts.of(row[0] for row in rows())
    first.steering = replace(first.steering, training_texts=seen)
    first.save("seen")
    assert fit(settings={"model.start_from": "seen"}).tasks == first.tasks
    assert first.tasks[0].threshold is not None


def test_the_card_says_when_a_start_does_not_record_its_data():
    first = load()
    first.steering = Steering()
    first.save("first")
    fit(settings={"model.start_from": "first"})
    assert "that it starts from | Not recorded" in Path("run/model/README.md").read_text("utf-8")


def test_an_encoders_ngrams_start_too_but_an_encoder_is_no_start(encoder, capsys):
    write_table("own.csv", [("text", "label"), *(row[:2] for row in rows())])
    data = {"data.train_file": "own.csv", "model.start_from": "base"}
    offspan(*short_fit("own_data", encoder(), Path("run"), data))
    ngrams = load("run/model").classifier.ngrams
    assert ngrams.logits(["мудак"]) > ngrams.logits(["человек"]) + 2
    again = light_fit("own_data", Path("again"), data | {"model.start_from": "run/model"})
    assert "which is no light model" in refusal(capsys, *again)


@pytest.mark.parametrize("labels", [("ok", "rude"), ("rude", "ok"), ("rude", "ok", "vile")])
def test_any_task_with_a_clean_label_goes_on_from_the_score_of_abuse(labels):
    base, texts = load(), ["what an idiot", "what a day"]
    tasks = [Task("mood", labels, ("ok",)), Task("topic", ("film", "song"), ())]
    start = Start(base.classifier, {"mood": 1, "topic": 1})
    found = Predictor(fit_backend(tasks, [], base.classifier.cleaning, start=start)).predict_proba(
        texts
    )
    assert list(found["mood"][:, labels.index("ok")] > 0.5) == [False, True]
    assert np.allclose(found["topic"], 0.5)


def test_few_comments_all_take_a_turn_but_never_beside_their_copies():
    task = Task("mood", ("ok", "rude"), ("ok",))
    comments = [Comment(str(n), text, {"mood": x}) for n, (text, x, _) in enumerate(rows())]
    copies = [Comment(c.id, c.text.upper(), c.labels) for c in comments[:20]]
    base = load().classifier
    validation = Validation.of(
        [task], base.cleaning, SETTINGS, comments[:55] + copies, comments[55:]
    )
    judges = [comment for _, some in validation.folds for comment in some]
    assert sorted(c.text for c in judges) == sorted(c.text for c in comments)
    for train, some in validation.folds:
        assert not {c.id for c in train} & {c.id for c in some}
    unjudged = Validation.of([task], base.cleaning, SETTINGS, comments, []).only(lambda seen: [])
    assert unjudged.best_start(base).kept == {"mood": 0}


def test_only_own_data_starts_from_base_and_both_bases_have_the_same_sources():
    configs = {name: yaml.safe_load(path.read_text()) for name, path in shipped_configs().items()}
    assert [name for name, each in configs.items() if "start_from" in str(each)] == ["own_data"]
    light, heavy = (configs[name]["data"]["init_args"] for name in ("base", "base_encoder"))
    assert light["sources"] == list(expanded(heavy["sources"]))
