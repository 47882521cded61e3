import pytest
import torch
from sklearn.metrics import f1_score

from offspan.corpora.comma import TASKS
from offspan.metrics.labels import LabelScores
from offspan.models.batches import MISSING


@pytest.mark.parametrize("seed", range(3))
def test_scores_over_batches_are_those_of_the_whole_set_without_its_filler_rows(seed):
    torch.manual_seed(seed)
    predicted, gold = (
        {task.name: torch.randint(len(task.labels), (50,)) for task in TASKS} for _ in range(2)
    )
    metric = LabelScores(TASKS)
    for rows in torch.arange(50).split(16):
        metric.update(*({t: v[rows] for t, v in side.items()} for side in (predicted, gold)))
    metric.update(*({task: torch.tensor([label]) for task in gold} for label in (0, MISSING)))
    scores = {name: score.item() for name, score in metric.compute().items()}

    right = torch.stack([predicted[task] == gold[task] for task in gold])
    assert scores["instance_f1"] == pytest.approx(right.all(dim=0).float().mean().item())
    assert scores["micro_f1"] == pytest.approx(right.float().mean().item())
    for task in gold:
        macro = f1_score(gold[task], predicted[task], average="macro")
        assert scores[f"macro_f1/{task}"] == pytest.approx(macro)
    missed = (gold["gender"] == 1) & (predicted["gender"] == 0)
    assert scores["confusion/gender/GEN/NGEN"] == pytest.approx(missed.sum().item() / 50)
