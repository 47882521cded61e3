import json
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import offspan
from tests.support.encoders import FAMILIES

TEXTS = ["semma padam zork bro", "nalla paatu!"]


@pytest.fixture
def saved(encoder):
    def save(labels, family="bert", **config):
        torch.manual_seed(0)
        names = dict(enumerate(labels))
        AutoModelForSequenceClassification.from_pretrained(
            encoder(family), id2label=names, **config
        ).save_pretrained("theirs")
        AutoTokenizer.from_pretrained(encoder(family)).save_pretrained("theirs")
        return "theirs"

    return save


def stock(folder):
    answers = pipeline("text-classification", folder, device="cpu")(TEXTS, top_k=None)
    return [{each["label"]: each["score"] for each in answer} for answer in answers]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_softmax_classifier_gives_its_own_probabilities_and_is_explained(saved, family):
    model = offspan.load(saved(["hate", "normal", "offensive"], family))
    assert model.tasks[0].clean == ("normal",)
    for result, expected in zip(model.label(TEXTS), stock("theirs"), strict=True):
        assert result.scores["label"] == pytest.approx(expected, abs=1e-5)
    for method in ("ig", "occlusion"):
        (result,) = model.explain(TEXTS[0], method, words=True)
        assert len({word.scores["label"] for word in result.words}) == 4


@pytest.mark.parametrize(
    ("labels", "config"),
    [(["toxic", "threat"], {"problem_type": "multi_label_classification"}), (["toxic"], {})],
)
def test_each_sigmoid_is_a_task(saved, labels, config):
    results = offspan.load(saved(labels, **config)).explain(TEXTS, words=True)
    for result, expected in zip(results, stock("theirs"), strict=True):
        assert {x: result.scores[x][x] for x in labels} == pytest.approx(expected, abs=1e-5)
        assert list(result.words[0].scores) == labels


def test_unusual_labels_need_the_clean_one_named_to_be_explained(saved):
    folder = saved(["good", "bad"])
    assert offspan.load(folder).label(TEXTS)[0].labels["label"] in ("good", "bad")
    with pytest.raises(offspan.OffspanError, match="--clean_labels"):
        offspan.load(folder).explain(TEXTS)
    assert offspan.load(folder, clean_labels="Good").tasks[0].clean == ("good",)


def test_an_encoder_without_a_trained_head_is_refused(encoder):
    with pytest.raises(offspan.OffspanError, match="trained sequence classifier"):
        offspan.load(encoder())


def test_code_in_a_folder_is_never_run(saved):
    config = Path(saved(["ok", "bad"]), "config.json")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    Path("theirs/own.py").write_text("open('ran', 'w')")
    with pytest.raises(offspan.OffspanError, match="Cannot load"):
        offspan.load("theirs")
    assert not Path("ran").exists()


def test_outputs_that_may_be_sigmoids_get_a_warning_and_a_flag(saved, caplog):
    folder = saved(["insult", "threat", "obscene"])
    model = offspan.load(folder, sigmoid=True)
    assert [task.clean for task in model.tasks] == [
        ("not_insult",),
        ("not_threat",),
        ("not_obscene",),
    ]
    offspan.load(folder, clean_labels="obscene")
    assert "--sigmoid" not in caplog.text
    offspan.load(folder)
    assert "--sigmoid" in caplog.text


@pytest.mark.parametrize("options", [{"sigmoid": True}, {"clean_labels": "good"}])
def test_a_saved_copy_keeps_its_labels_and_threshold(saved, options):
    model = offspan.load(saved(["good", "bad"]), threshold=0.2, **options)
    model.save("ours")
    assert offspan.load("ours").tasks == model.tasks
    assert offspan.load("ours").explain(TEXTS, "occlusion") == model.explain(TEXTS, "occlusion")


def test_naming_an_identity_never_flags(saved):
    labels = ["toxicity", "identity_attack", "muslim", "Female", "homosexual_gay_or_lesbian"]
    model = offspan.load(saved(labels, problem_type="multi_label_classification"), threshold=0)
    (result,) = model.explain(TEXTS[0], "occlusion", words=True)
    assert [task.name for task in model.tasks if task.flags(task.name)] == labels[:2]
    assert (list(result.scores), list(result.words[0].scores)) == (labels, labels[:2])
