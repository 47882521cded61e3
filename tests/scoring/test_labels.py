import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from offspan.schema import Task
from offspan.scoring.labels import confusion, label_scores, trivial_answers

AGGRESSION = Task("aggression", ("NAG", "CAG", "OAG"), ("NAG",))
GENDER = Task("gender", ("GEN", "NGEN"), ("NGEN",))
TASKS = (AGGRESSION, GENDER)


def rows(*labels):
    return [dict(zip(("aggression", "gender"), row.split(), strict=False)) for row in labels]


def test_a_worked_example():
    gold = rows("NAG NGEN", "OAG GEN", "OAG NGEN", "NAG NGEN")
    predicted = rows("NAG NGEN", "OAG NGEN", "NAG NGEN", "OAG NGEN")
    expected = {
        "instance_f1": 1 / 4,
        "micro_f1": 5 / 8,
        "macro_f1": (1 / 2 + 3 / 7) / 2,
        "micro_f1/aggression": 1 / 2,
        "micro_f1/gender": 3 / 4,
        "macro_f1/aggression": 1 / 2,
        "macro_f1/gender": 3 / 7,
        "precision/gender/NGEN": 3 / 4,
        "precision/gender/GEN": 0,
        "recall/gender/GEN": 0,
        "count/aggression/OAG": 2,
        "false_alarm_rate/aggression": 1 / 2,
        "detection_rate/gender": 0,
    }
    scores = label_scores(TASKS, gold, predicted)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.sampled_from(AGGRESSION.labels)] * 2), min_size=1))
def test_scores_agree_with_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    scores = label_scores([AGGRESSION], rows(*gold), rows(*predicted))
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(f1_score(gold, predicted, average=average))


def test_missing_gold_labels_are_not_scored():
    scores = label_scores(TASKS, rows("NAG", "OAG", ""), rows("NAG GEN", "NAG GEN", "NAG GEN"))
    assert scores["instance_f1"] == scores["micro_f1"] == 0.5
    assert "micro_f1/gender" not in scores
    assert label_scores(TASKS, [], []) == {}


def test_confusion_has_a_row_for_each_gold_label():
    matrix = confusion(AGGRESSION, rows("NAG", "OAG", "OAG"), rows("NAG", "CAG", "CAG"))
    assert matrix == [[1, 0, 0], [0, 0, 0], [0, 2, 0]]


@pytest.mark.parametrize(
    ("predicted", "problem"), [(rows("NAG", "NAG"), "longer"), (rows("nag"), "'nag'")]
)
def test_predictions_that_do_not_fit_are_refused(predicted, problem):
    with pytest.raises(ValueError, match=problem):
        label_scores([AGGRESSION], rows("NAG"), predicted)


def test_the_baselines_answer_the_commonest_label_and_the_commonest_clean_one():
    rude, topic = Task("rude", ("ok", "spam", "bad"), ("ok", "spam")), Task("topic", ("a", "b"))
    counts = {"rude": {"ok": 1, "spam": 2, "bad": 3}, "topic": {"a": 1, "b": 2}}
    assert trivial_answers([rude], counts) == {
        "always_clean": {"rude": "spam"},
        "majority": {"rude": "bad"},
    }
    assert trivial_answers([rude, topic], counts) == {"majority": {"rude": "bad", "topic": "b"}}
