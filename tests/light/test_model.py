import pickle
import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import offspan
from offspan.errors import OffspanError
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.methods import Methods, Part
from offspan.light.fitting import fit_backend
from offspan.predictor import Predictor
from offspan.schema import Comment, Span, Task
from offspan.text.cleaning import Cleaning
from tests.support.toy import NEUTRAL

RUDE = Task("rude", ("no", "mild", "yes"), ("no",), threshold=0.4)
TOPIC = Task("topic", ("film", "song"))
METHODS = Methods({name: (Part(name), Part("phrase")) for name in ("token", "ig")}, "token")
PIECES = [
    "zork ",
    "tsk ",
    "paatu ",
    "nalla ",
    "zork",
    ".",
    "\n",
    "。",
    "\0",
    " ",
    "🤡",
    "ப்",
    "WWW.a",
]
PIECES += [
    "http://zork",
    "nalla bro, " * 25,
    "a。" * 50,
    "z o r k ",
    "垃" * 60,
    "z0rk,tsk",
    "zórka ",
]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
options = st.sampled_from([{}, {}, {"all_spans": True}, {"method": "ig"}, {"recall_weight": 0.3}])
FOLD = (False, False, False, True)
models = st.tuples(st.booleans(), st.sampled_from([(), (True,), (True, True, True), FOLD]))


@cache
def model(with_spans=False, cleaning=()):
    rng, comments = random.Random(0), []
    for _ in range(150):
        start = " ".join(rng.sample(NEUTRAL, rng.randint(1, 5)))
        label, word = rng.choice([("no", ""), ("mild", "tsk"), ("yes", "zork")])
        labels = {"rude": label, "topic": "song" if "paatu" in start else "film"}
        spans = (Span(len(start) + 1, len(start) + 1 + len(word)),) if word else ()
        comments.append(Comment("", f"{start} {word} bro", labels, {"rude": spans}))
    span_tasks = ["rude"] * with_spans
    penalty = 0.8 if cleaning == FOLD else None
    backend = fit_backend(
        [RUDE, TOPIC], comments, Cleaning(*cleaning), span_tasks, part_penalty=penalty
    )
    return Predictor(backend, METHODS)


class PassagesOnly:
    """A backend without its fast paths."""

    def __init__(self, backend):
        self.tasks, self.room, self.running = backend.tasks, backend.room, backend.running
        self.passages, self.predict = backend.passages, backend.predict
        self.cleaning, self.finds_parts = backend.cleaning, backend.finds_parts
        self.integrate_gradients = backend.integrate_gradients


@settings(max_examples=60)
@given(models, st.lists(texts, max_size=4), st.sampled_from([None, 0.1, 0.9]), options)
def test_the_fast_paths_give_the_answers_of_the_general_path_in_any_batch(
    kind, batch, threshold, options
):
    fast = model(*kind)
    general = Predictor(PassagesOnly(fast.classifier), METHODS)
    comments = [Comment(f"c{row}", text) for row, text in enumerate(batch)]
    alone = [general.explain(each, threshold=threshold, **options)[0] for each in comments]
    assert fast.explain(comments, threshold=threshold, **options) == alone
    assert fast.label(comments, threshold) == [replace(each, spans=None) for each in alone]
    rows = [list(each.scores["rude"].values()) for each in alone]
    assert fast.predict_proba(batch)["rude"].tolist() == rows


@pytest.mark.parametrize("balance", [False, True])
def test_a_weight_teaches_what_as_many_copies_would(balance):
    def row(word, label, weight=1):
        spans = (Span(6, 6 + len(word)),) * (label == "yes")
        return Comment("", f"nalla {word} bro", {"rude": label}, {"rude": spans}, weight)

    def scores(*rows):
        task = Task("rude", ("no", "yes"), ("no",))
        others = [row("zork", "yes"), row("paatu", "no"), row("tsk", "no")] * 5
        fitted = fit_backend([task], [*others, *rows], Cleaning(), ["rude"], balance)
        (found,) = Predictor(fitted, METHODS).explain("nalla tsk bro", words=True)
        return found.scores["rude"]["yes"], found.words[1].scores["rude"]

    heavy, copies = scores(row("tsk", "yes", 15)), scores(*[row("tsk", "yes")] * 15)
    assert heavy == pytest.approx(copies, abs=0.03)
    assert min(heavy) > 0.6 > 0.3 > max(scores(row("tsk", "yes")))
    assert scores(row("tsk", "yes", 0)) == scores()


def test_a_flagged_comment_is_scored_once(monkeypatch):
    light, scored = model(True, FOLD), []
    logits = light.classifier.labels.logits
    monkeypatch.setattr(light.classifier.labels, "logits", lambda x: scored.extend(x) or logits(x))
    assert [len(each.spans) for each in light.explain(["nalla z0rk bro", "nalla bro"])] == [1, 0]
    assert [text.split() for text in scored] == [["nalla", "zork", "bro"], ["nalla", "bro"]]


def test_one_abusive_line_is_found_in_a_long_comment():
    text = "nalla paatu bro\n" * 200 + "semma zork bro\n" + "vera level bro\n" * 200
    (result,) = model(with_spans=True).explain(text)
    assert (result.labels["rude"], [span.text for span in result.spans]) == ("yes", ["zork"])


def test_integrated_gradients_add_up_to_the_change_from_an_empty_comment():
    backend, text = model().classifier, "nalla zork tsk bro"
    passages = list(backend.passages([text]))
    ((by_word, change),) = backend.integrate_gradients(passages, RUDE, IntegratedGradients())
    empty, whole = 1 - model().predict_proba(["", text])["rude"][:, 0]
    assert (by_word.sum(), change.item()) == pytest.approx((whole - empty,) * 2, abs=1e-3)


def test_a_saved_or_pickled_model_gives_the_same_answers():
    original, batch = model(True, (True,)), ["nalla zork www.a", "", "tsk"]
    original.save("saved")
    for copy in (offspan.load("saved"), pickle.loads(pickle.dumps(original))):
        assert copy.explain(batch, words=True) == original.explain(batch, words=True)
    for options in ({"device": "cuda"}, {"precision": "bfloat16"}):
        with pytest.raises(OffspanError, match="A light or exported model"):
            offspan.load("saved", **options)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("steps", lambda array: array[:, :1000].copy()),
        ("steps", lambda array: array + 1),
        ("bias", lambda array: array * np.nan),
        ("words.0.step", lambda array: array[:0]),
        ("spans.0.features", lambda array: array[1:]),
        ("spans.0.features", lambda array: array * np.nan),
    ],
)
def test_damaged_weights_are_refused(name, damage):
    model(True).save("saved")
    arrays = load_file("saved/ngrams.safetensors")
    save_file(arrays | {name: damage(arrays[name])}, "saved/ngrams.safetensors")
    with pytest.raises(OffspanError, match="saved is damaged"):
        offspan.load("saved")
