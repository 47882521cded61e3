"""The programs that the last release documented. They must pass unchanged in every later one.

These are frozen copies, so that rewriting the manual cannot hide a break. They use only what the
manual, `--help` and the shipped configs name. A tiny encoder stands in for the real one.
"""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, suppress
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from offspan import OffspanError, Result, load
from offspan.cli.main import main
from offspan.serving import Limits, serve
from tests.support.tables import read_csv, write_table
from tests.support.toy import own_rows

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
LISTINGS = yaml.safe_load((PROGRAMS / "listings.yaml").read_text())
# The classes that the manual, the shipped configs and saved configs name.
CLASSES = {
    "datamodules": "AugmentedDataModule BaselineDataModule CommaDataModule CommentDataModule "
    "MultiLabelDataModule OwnDataModule SemEvalDataModule ViHosDataModule",
    "lightning_modules": "CommentModule LightModule MultiLabelModule MultiTaskModule "
    "SingleLabelModule",
    "explain.protocols": "WordScores",
    "explain.decoders": "ThresholdDecoder",
    "metrics.spans": "CharF1",
    "schema": "Comment FoundSpan Result Span Task",
}
QUICKLY = """--trainer.max_epochs 1 --trainer.accelerator cpu --trainer.precision 32-true
    --trainer.enable_progress_bar false --data.epoch_rows 64 --spans.val_count 2
    --spans.test_count 2 --spans.ig.steps 4 --spans.lime.samples 20 --wandb.mode disabled"""


def run_command(line, encoder):
    command, *arguments = shlex.split(os.path.expandvars(line))
    if command == "fit":
        arguments += ["--model.encoder", encoder, *QUICKLY.split()]
    main([command, *arguments])


@pytest.fixture
def offspan(encoder, capsys):
    """Runs a command line, and gives its standard output."""

    def run(line):
        capsys.readouterr()
        run_command(line, encoder())
        return capsys.readouterr().out

    return run


@pytest.fixture
def listing(capsys):
    """Gives what a command prints before it ends well, as `--help` does."""

    def run(line):
        try:
            main(shlex.split(line))
        except SystemExit as ending:
            if ending.code:
                raise
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def guide_folder(tmp_path_factory, encoder):
    folder, rows = tmp_path_factory.mktemp("guide"), own_rows(200)
    with chdir(folder):
        write_table("comments.xlsx", rows)
        write_table("held_out.csv", own_rows(20, seed=1))
        write_table("corrections.csv", [("text", "label"), (rows[1][1], "insult")])
        labels = ["ok", "spam", "insult", "threat", "unsure"]
        write_table("export.tsv", [(row[1], labels[n % 5]) for n, row in enumerate(rows[1:])])
        spans = [(row[1], [[0, 3]] if row[2] == "insult" else []) for row in rows[1:]]
        write_table("spans.jsonl", [("text", "spans"), *spans])
        Path("new_comments.txt").write_text("semma padam\nbro zork\n")
        Path("words.txt").write_text("zork\n")
        line = "fit --config own_data --data.train_file comments.xlsx --run_dir runs/mine"
        run_command(line, encoder())
    return folder


@pytest.fixture
def _guide(guide_folder, _own_folder):
    """The files of the guide to your own comments, and its first run."""
    shutil.copytree(guide_folder, ".", dirs_exist_ok=True)


@pytest.fixture
def install(monkeypatch):
    """Puts a frozen module on the Python path, and its config in the working folder."""
    names = []

    def module(name):
        shutil.copy(PROGRAMS / f"{name}.txt", f"{name}.py")
        shutil.copy(PROGRAMS / f"{name}.yaml", ".")
        monkeypatch.syspath_prepend(Path.cwd())
        names.append(name)

    yield module
    for name in names:
        with suppress(KeyError):
            del sys.modules[name]


def metrics(run):
    return json.loads(Path(run, "metrics.json").read_text())


def results(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("line", LISTINGS)
def test_a_listing_keeps_its_names(listing, line):
    assert set(LISTINGS[line].split()) <= set(re.findall(r"[\w./+-]*[\w+]", listing(line)))


@pytest.mark.parametrize("module", CLASSES)
def test_class_paths(module):
    for name in CLASSES[module].split():
        assert isinstance(resolve_name(f"offspan.{module}.{name}"), type)


def test_train_py_is_the_same_program():
    assert subprocess.check_output([sys.executable, ROOT / "train.py", "--version"]).startswith(
        b"offspan "
    )


def test_configs_and_their_settings(listing):
    assert "SingleLabelModule" in listing("configs quickstart")
    Path("mine.yaml").write_text(
        "model: {init_args: {encoder: bert}}\nspans:\n  interval: ${trainer.max_epochs}"
    )
    printed = listing(
        "fit --config mbert_baseline --config overlays/cpu --config overlays/ddp -c mine.yaml "
        "--seed_everything 2 --model.pooler mean --data.keep_overlap true --data.batch_size 32 "
        "--trainer.accumulate_grad_batches 2 --model.gradient_checkpointing true "
        "--trainer.logger CSVLogger --trainer.logger.save_dir logs "
        "--trainer.callbacks+ ModelSummary "
        "--wandb.mode online --wandb.comments false --wandb.artifact true --wandb.project p "
        "--wandb.group g --spans.lime.samples 500 --spans.lime.tolerance 0.05 --print_config"
    )
    config = yaml.safe_load(printed)
    assert config["model"]["init_args"].items() >= {"encoder": "bert", "pooler": "mean"}.items()
    assert config["spans"]["interval"] == config["trainer"]["max_epochs"]
    assert (config["seed_everything"], config["trainer"]["devices"]) == (2, 2)


def test_data(offspan, encoder, capsys):
    assert "CC BY-NC-SA 4.0" in offspan("data")
    Path("tiny.yaml").write_text(f"model: {{init_args: {{encoder: {encoder()}}}}}")
    assert "ready" in offspan("data --config xlmr_multilabel --config tiny.yaml")
    with pytest.raises(SystemExit):  # the toy corpus is not the published one
        offspan("data --download dosa-tamil --verify")
    assert "dosa-tamil" in capsys.readouterr().err


def test_the_span_recipe(offspan):
    offspan(
        "fit --config configs/spans_zero_shot.yaml --config configs/overlays/cpu.yaml "
        "--run_dir runs/a"
    )
    offspan("validate --config runs/a/config.yaml --ckpt_path last")
    offspan("test --config runs/a/config.yaml")
    offspan("predict --config runs/a/config.yaml")
    files = "config.yaml checkpoints/best.ckpt checkpoints/last.ckpt model/offspan.json spans.html "
    files += "mistakes.csv test_mistakes.csv pred_tamil.tsv"
    assert [name for name in files.split() if not Path("runs/a", name).is_file()] == []
    keys = """val/macro_f1 test/macro_f1/majority val/false_alarm_rate/offensive
        val/threshold/offensive test/precision/offensive/OFF test/recall/offensive/OFF
        test/count/offensive/OFF test/char_f1/token test/char_f1/token/mark_everything
        val/confusion/offensive/OFF/NOT test/comments/token run/processes run/first_step
        run/seconds run/span_seconds run/best_step run/span_step"""
    assert set(keys.split()) <= set(metrics("runs/a"))
    offspan("test --config runs/a/config.yaml --spans.methods '[ig, lime]' --run_dir runs/b")
    assert {"test/char_f1/ig", "test/char_f1/lime"} <= set(metrics("runs/b"))
    assert "loosu" in offspan('explain runs/a/model --highlight --text "semma mokka da loosu"')

    train, test = "$OFFSPAN_DATA/dosa-tamil/train_full.tsv", "$OFFSPAN_DATA/dosa-tamil/test.tsv"
    report = offspan(f"calibrate runs/a/model {train} --limit 500 --output runs/calibrated --json")
    assert {"comments", "before", "after", "mark_everything", "gain"} <= set(json.loads(report))
    offspan(f"explain runs/a/model {test} --all --output spans.jsonl")
    offspan(f"explain runs/calibrated {test} --all --output other.txt")
    scores = json.loads(offspan(f"score {test} spans.jsonl other.txt --resamples 50 --json"))
    assert {"low", "high"} <= set(scores["intervals"]["char_f1"])
    for rival in ("other", "mark_everything"):
        difference = scores["differences"][rival]["char_f1"]
        assert {"difference", "low", "high", "p_value"} <= set(difference)
    assert {"intervals", "differences"} <= set(scores["other"])

    assert offspan("compare runs/a runs/b")
    offspan("compare runs/a runs/b --output runs.csv")
    assert read_csv("runs.csv")
    compared = json.loads(offspan("compare runs/a --json"))
    keys = "name kind stage method comments runs seeds scores baselines"
    assert set(keys.split()) <= set(compared["rows"][0])
    assert "notes" in compared


def test_the_comma_recipe(offspan):
    offspan("fit --config comma_best --config overlays/cpu --run_dir runs/comma")
    offspan("test --config runs/comma/config.yaml")
    assert {"test/instance_f1", "test/micro_f1/gender/always_clean"} <= set(metrics("runs/comma"))
    offspan("predict --config runs/comma/config.yaml --data.language multi --run_dir runs/multi")
    line = "score $OFFSPAN_DATA/comma/gold_multi.tsv runs/multi/pred_multi.tsv --json"
    scores = json.loads(offspan(line))
    assert "macro_f1/gender" in scores["intervals"]
    assert {"always_clean", "majority"} <= set(scores["differences"])


def test_reproduce(offspan):
    line = "reproduce spans --only 'xlmr_*' --spans.test_count 60 --seeds 1 --output o --dry_run"
    assert "xlmr_augmented-seed1" in offspan(line)
    line = "reproduce comma --config overlays/cpu --seeds 1 --only comma_best --dry_run"
    assert "comma_best" in offspan(line)


@pytest.mark.usefixtures("_guide")
@pytest.mark.parametrize(
    ("arguments", "labels"),
    [
        (
            "--config own_data --data.train_file '[comments.xlsx, corrections.csv]' "
            "--data.val_file held_out.csv --model.false_alarm_rate 0.01",
            [("ok", "insult")],
        ),
        (
            "--config own_data --data.train_file export.tsv --data.header false "
            "--data.text_column 1 --data.label_columns 2 --data.clean_labels '[ok, spam]' "
            "--data.label_map '{insult: abuse, threat: abuse, unsure: null}'",
            [("ok", "spam", "abuse")],
        ),
        (
            "--config own_data --data.train_file comments.xlsx --data.label_columns "
            "'[label, language]' --data.clean_labels '{label: [ok], language: []}'",
            [("ok", "insult"), ("a", "b")],
        ),
        ("--config own_data --data.span_file spans.jsonl", [("NOT", "OFF")]),
        (
            "--config xlmr_multilabel --config overlays/cpu --data.train_file comments.xlsx "
            "--data.lexicon_file words.txt",
            [("ok", "insult")],
        ),
        (
            "--config comma_hindi_attention --config overlays/sample --data.tasks '[gender]' "
            "--data.balance false --ckpt_path last",
            [("NGEN", "GEN")],
        ),
    ],
    ids=["corrections", "no header", "two tasks", "spans", "lexicon", "one ComMA task"],
)
def test_a_fit(offspan, arguments, labels):
    offspan(f"fit {arguments} --run_dir runs/new")
    assert [task.labels for task in load("runs/new/model").tasks] == labels


@pytest.mark.usefixtures("_guide")
def test_labelling_and_scoring(offspan):
    offspan("label runs/mine/model held_out.csv --output labelled.csv")
    added = ["predicted_label", "score_label", "error"]
    assert list(read_csv("labelled.csv")[0]) == ["id", "comment", "label", "language", *added]
    assert "language" in offspan("score held_out.csv labelled.csv --by language")
    scores = json.loads(offspan("score held_out.csv labelled.csv --by language --json"))
    assert set(scores["by"]) == {"a", "b"}
    assert 0 <= scores["macro_f1"] <= 1

    first, *_ = results(
        offspan(
            "label runs/mine/model held_out.csv --text_column 2 --id_column id --header true "
            "--format jsonl --threshold 0 --device cpu --precision float32"
        )
    )
    assert list(first) == ["id", "text", "labels", "scores"]
    assert (first["id"], first["labels"]) == ("c0", {"label": "insult"})


@pytest.mark.usefixtures("_guide")
def test_explaining(offspan, monkeypatch):
    offspan("explain runs/mine/model new_comments.txt --output review.html")
    assert "bro zork" in re.sub("<.*?>", "", Path("review.html").read_text("utf-8"))
    offspan("explain runs/mine/model held_out.csv --output found.tsv")
    assert {"found_words", "found_spans", "masked_text"} <= set(read_csv("found.tsv", "\t")[0])
    offspan("explain runs/mine/model held_out.csv --output found.csv --offsets utf-16")
    assert "found_spans_utf16" in read_csv("found.csv")[0]
    assert offspan("explain runs/mine/model --text zork --format semeval").startswith("0\t[")

    for options in (
        "--recall_weight 0.5",
        "--method occlusion --decoder threshold",
        "--method ig --fast --precision auto",
        "--method lime --decoder phrase",
    ):
        (result,) = results(
            offspan(f"explain runs/mine/model --text 'a zork' --all --words {options}")
        )
        assert list(result) == ["id", "text", "labels", "scores", "spans", "words"]
        assert [list(word) for word in result["words"]] == [["start", "end", "scores"]] * 2

    Path("piped.txt").write_text("😀 zork\n", encoding="utf-8")
    with Path("piped.txt").open(encoding="utf-8") as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        (result,) = results(offspan("explain runs/mine/model --offsets utf-16 --all"))
    assert list(result["spans"][0]) == ["task", "start", "end", "text", "score"]
    for span in result["spans"]:
        units = result["text"].encode("utf-16-le")[2 * span["start"] : 2 * span["end"]]
        assert units.decode("utf-16-le") == span["text"]

    offspan(
        "calibrate runs/mine/model spans.jsonl --output runs/calibrated --method occlusion "
        "--task label --text_column text --span_column spans --device cpu"
    )
    assert load("runs/calibrated").tasks == load("runs/mine/model").tasks


@pytest.mark.usefixtures("_guide")
def test_the_python_api(capsys):
    exec((PROGRAMS / "python_api.txt").read_text(), {})
    assert "'text': 'bro zork', 'labels': {'label': " in capsys.readouterr().out

    model = load(
        folder="runs/mine/model",
        device="cpu",
        threshold=0.0,
        allow=[],
        clean_labels=None,
        precision="float32",
    )
    (task,) = model.tasks
    assert (task.name, task.clean, task.threshold) == ("label", ("ok",), 0)
    (result,) = model.label(["a zork"], threshold=1.0)
    assert isinstance(result, Result)
    assert (result.id, result.labels) == ("0", {"label": "ok"})
    options = {"method": "ig", "decoder": "phrase", "recall_weight": 2, "fast": True}
    (result,) = model.iter_explain(iter(["a zork"]), **options, threshold=0.0, words=True)
    assert [(word.start, word.end) for word in result.words] == [(0, 1), (2, 6)]
    with pytest.raises(OffspanError):
        load("runs/missing/model")


@pytest.fixture
def _moderating(light, _own_folder):
    """A light model with the task `offensive`, and comments for it."""
    for name in ("mine", "first", "old"):
        shutil.copytree(light("spans_zero_shot") / "model", f"runs/{name}/model")
    rows = [(row[1], "NOT" if row[2] == "ok" else "OFF") for row in own_rows(300, seed=1)[1:]]
    write_table("held_out.csv", [("text", "label"), *rows])
    write_table("comments.xlsx", own_rows(20))
    write_table("unlabelled.csv", [row[:2] for row in own_rows(100, seed=2)])
    Path("slurs.txt").write_text("waste fellow\n")
    Path("names.txt").write_text("Ravi\nImran\n")


@pytest.mark.usefixtures("_moderating")
def test_tuning_auditing_and_suggesting(offspan):
    offspan("tune runs/mine/model held_out.csv --min_precision 0.7 --output runs/tuned")
    offspan("tune runs/tuned --always_flag slurs.txt --never_flag names.txt --output runs/tonight")
    assert load("runs/tonight").label("waste fellow")[0].labels == {"offensive": "OFF"}
    offspan("audit runs/mine/model held_out.csv --terms names.txt --against runs/old/model")
    offspan(
        "suggest runs/first/model unlabelled.csv --count 20 --format label-studio "
        "--output tasks.json"
    )
    assert len(json.loads(Path("tasks.json").read_text())) == 20


@pytest.mark.usefixtures("_moderating")
def test_the_python_api_for_moderating():
    exec((PROGRAMS / "moderating.txt").read_text(), {})
    (result,) = load("runs/sensitive").label("w4ste fellow")
    assert result.decided_by == {"offensive": "always_flag"}
    assert Path("audit.html").is_file()
    assert len(read_csv("next.csv")) == 20
    inspect.signature(serve).bind("model", port=8000, workers=2, limits=Limits(max_texts=100))


@pytest.mark.usefixtures("_guide")
def test_an_outside_explainer_decoder_and_pooler(offspan, install):
    install("my_parts")
    (result,) = results(
        offspan(
            'explain runs/mine/model --text "semma mokka padam" --all '
            "--method my_parts.GradientTimesInput --decoder my_parts.TopWords"
        )
    )
    assert [len(span["text"].split()) for span in result["spans"]] == [1]

    offspan("fit --config quickstart --config my_parts.yaml --run_dir runs/parts")
    assert {"val/char_f1/gradient", "val/char_f1/ig"} <= set(metrics("runs/parts"))
    line = 'explain runs/parts/model --text "semma mokka padam" --all --allow my_parts'
    (result,) = results(offspan(line))
    assert sum(len(span["text"].split()) for span in result["spans"]) == 2

    with pytest.raises(OffspanError, match="my_parts"):
        load("runs/parts/model")
    model, parts = load("runs/parts/model", allow=["my_parts"]), sys.modules["my_parts"]
    explainer, decoder = parts.GradientTimesInput(absolute=True), parts.TopWords(3)
    (result,) = model.explain("a b c", explainer, all_spans=True, words=True, decoder=decoder)
    assert all(word.scores["offensive"] > 0 for word in result.words)


def test_an_outside_data_set_and_loss(offspan, install):
    install("my_training")
    offspan("fit --config my_training.yaml --run_dir runs/moods")
    assert metrics("runs/moods")["val/loss"] > 100
    assert [task.name for task in load("runs/moods/model").tasks] == ["mood"]
    offspan("predict --config runs/moods/config.yaml")
    assert len(Path("runs/moods/moods.txt").read_text().split()) == 20
