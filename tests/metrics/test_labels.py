import random

import pytest
from sklearn.metrics import accuracy_score, f1_score

from offspan.metrics.labels import scores_to_log
from offspan.reading.label_triples import TASKS
from offspan.schema import Comment


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_are_scikit_learns_without_the_rows_that_have_no_label(seed):
    rng = random.Random(seed)
    predicted, gold = (
        [{task.name: rng.choice(task.labels) for task in TASKS} for _ in range(50)] for _ in "ab"
    )
    answers = [
        (Comment("", "", truth), {t.name: [x == answer[t.name] for x in t.labels] for t in TASKS})
        for truth, answer in zip([*gold, {}], [*predicted, predicted[0]], strict=True)
    ]
    scores = scores_to_log(TASKS, answers)

    pairs = list(zip(gold, predicted, strict=True))
    assert scores["instance_f1"] == pytest.approx(sum(a == b for a, b in pairs) / 50)
    for name in gold[0]:
        sides = [[labels[name] for labels in side] for side in (gold, predicted)]
        assert scores[f"micro_f1/{name}"] == pytest.approx(accuracy_score(*sides))
        assert scores[f"macro_f1/{name}"] == pytest.approx(f1_score(*sides, average="macro"))
    missed = sum((a["gender"], b["gender"]) == ("GEN", "NGEN") for a, b in pairs)
    assert scores["confusion/gender/GEN/NGEN"] == pytest.approx(missed / 50)
