import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from offspan.models.ngrams import NgramModel
from offspan.schema import Task
from offspan.text.spelling import BUCKETS, text_ngrams
from tests.support.toy import own_rows

TASK = Task("label", ("ok", "insult"), ("ok",))


def test_it_gives_what_scikit_learn_gives():
    _, texts, labels, _ = zip(*own_rows(80)[1:], strict=True)
    model = NgramModel([TASK])
    model.fit(texts, [{"label": label} for label in labels], balance=True)
    vectorizer = TfidfVectorizer(
        analyzer=lambda text: text_ngrams(text.split()).tolist(),
        vocabulary=range(BUCKETS),
        lowercase=False,
    )
    reference = LogisticRegression(C=3, class_weight="balanced", solver="liblinear")
    vectors, truth = vectorizer.fit_transform(texts), np.array(labels) == "insult"
    clean, rude = MultinomialNB().fit(vectors > 0, truth).feature_log_prob_
    scale = np.sqrt(np.abs(rude - clean))
    reference.fit(vectors.multiply(scale), truth)
    unseen = ["zorrk padam", "", "nalla paatu மொக்கை"]
    expected = reference.predict_proba(vectorizer.transform(unseen).multiply(scale))
    assert model(unseen)["label"].numpy() == pytest.approx(expected, abs=2e-3)


def test_missing_labels_are_skipped_and_an_unseen_label_is_never_given():
    tasks = [TASK, Task("mood", ("calm", "angry", "odd"))]
    labels = [{"label": "ok", "mood": "calm"}, {"label": "insult"}, {"mood": "angry"}] * 5
    model = NgramModel(tasks)
    model.fit(["nalla", "zork", "grr"] * 5, labels, balance=False)
    found = model(["zork", "grr"])
    assert (found["label"][0].argmax(), found["mood"][1].argmax()) == (1, 1)
    assert found["mood"][:, 2].max() < 1e-3
