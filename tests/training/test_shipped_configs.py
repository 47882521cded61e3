import math
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from offspan import load
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.training.configs import shipped_configs
from offspan.training.parsing import ExperimentCLI
from tests.support.commands import MODULES, ROOT, flags, metrics, offspan, short_fit

EXPERIMENTS = [name for name in shipped_configs() if not name.startswith(("overlays/", "base"))]
FAMILY_OF = {"mbert": "bert", "roberta": "roberta", "comma_bangla": "electra", "comma": "bert"}
FAMILY_OF["semeval_best"] = "roberta"


def resolved(capsys, *arguments):
    with pytest.raises(SystemExit):
        offspan("fit", *arguments, "--print_config")
    return yaml.safe_load(capsys.readouterr().out)


def test_both_papers_grids_are_shipped():
    assert len(EXPERIMENTS) == 9 + 8 + 2 + 3 + 4


@pytest.mark.parametrize("config", EXPERIMENTS)
def test_every_config_trains_on_the_sample(encoder, tmp_path, config):
    family = next((f for start, f in FAMILY_OF.items() if config.startswith(start)), "xlmr")
    # The tiny encoders read fewer tokens than this config asks for.
    settings = {"model.max_tokens": 128} if config.startswith("semeval") else {}
    command, experiment, *rest = short_fit(config, encoder(family), tmp_path, settings)
    offspan(command, experiment, "--config=overlays/sample", *rest)
    assert math.isfinite(metrics(tmp_path)["val/loss"])
    method = load(tmp_path / "model").methods.default
    assert method == (
        "ig"
        if config.startswith(("mbert", "roberta", "xlmr")) or config.endswith(("attention", "mean"))
        else "token"
    )
    assert metrics(tmp_path)[f"val/comments/{method}"] == 2
    assert "not a result" in (tmp_path / "spans.html").read_text()
    assert load(tmp_path / "model").explain("semma mokka padam", all_spans=True)[0].labels


@pytest.mark.parametrize("config", MODULES)
def test_the_cpu_overlay_trains_and_only_a_full_config_warns(encoder, capsys, config):
    command, experiment, *rest = short_fit(config, encoder(), "full", {"data.epoch_rows": None})
    offspan(command, experiment, *rest, "--trainer.max_steps=1")
    assert "--config overlays/cpu" in capsys.readouterr().err
    rest = [flag for flag in rest if "epoch_rows" not in flag]
    offspan(command, experiment, "--config=overlays/cpu", *rest, "--run_dir=cpu")
    assert "meant for a GPU" not in capsys.readouterr().err
    assert Path("cpu/model").is_dir()


@pytest.mark.parametrize(
    ("config", "model", "batch_size", "epochs"),
    [
        (
            "xlmr_multilabel",
            {"learning_rate": 3e-5, "weight_decay": 0.1, "warmup": 0.1, "max_tokens": 150},
            64,
            20,
        ),
        ("comma_hindi_mean", {"learning_rate": 2e-5, "weight_decay": 0.01, "dropout": 0.3}, 8, 3),
    ],
)
def test_the_papers_configs_have_the_papers_settings(capsys, config, model, batch_size, epochs):
    settings = resolved(capsys, f"--config={config}")
    assert model.items() <= settings["model"]["init_args"].items()
    assert settings["data"]["init_args"]["batch_size"] == batch_size
    assert settings["trainer"]["max_epochs"] == epochs
    assert (settings["spans"]["ig"]["steps"], settings["spans"]["lime"]["samples"]) == (50, 5000)
    assert settings["spans"]["ig"]["tolerance"] is settings["spans"]["lime"]["tolerance"] is None


@pytest.mark.parametrize(
    "config", ["own_data", "quickstart", "spans_zero_shot", "spans_supervised", "comma_best"]
)
def test_our_configs_have_the_fast_settings(capsys, config):
    spans = resolved(capsys, f"--config={config}")["spans"]
    assert spans["ig"] == asdict(IntegratedGradients().faster())
    assert spans["lime"] == asdict(Lime().faster())


def test_an_interpolation_sees_later_overrides(encoder, tmp_path):
    Path("own.yaml").write_text("spans:\n  interval: ${trainer.max_epochs}\n")
    arguments = ["--config=xlmr_baseline", "--config=own.yaml", "--trainer.max_epochs=7"]
    cli = ExperimentCLI("fit", [*arguments, f"--model.encoder={encoder()}"])
    assert cli.config.spans.interval == 7


@pytest.mark.parametrize("name", ["spans", "comma"])
def test_the_parser_accepts_every_value_of_a_sweep(encoder, name):
    sweep = yaml.safe_load((ROOT / "docs" / "sweeps" / f"{name}.yaml").read_text())
    assert (ROOT / sweep["program"]).is_file()
    fixed = [word for word in sweep["command"] if word.startswith("--")]
    choices = {
        key: each.get("values") or [each["min"], each["max"]]
        for key, each in sweep["parameters"].items()
    }
    for turn in range(max(map(len, choices.values()))):
        chosen = {key: values[turn % len(values)] for key, values in choices.items()}
        cli = ExperimentCLI("fit", [*fixed, *flags(chosen), f"--model.encoder={encoder()}"])
        cli.build()
        for key, value in chosen.items():
            group, _, rest = key.partition(".")
            assert (
                cli.config[f"{group}.init_args.{rest}" if group in ("model", "data") else key]
                == value
            )
        assert cli.config.checkpoints.monitor == sweep["metric"]["name"].removeprefix("best/")


def test_data_fetches_a_configs_corpus_and_encoder_and_trains_nothing(encoder, capsys, tmp_path):
    Path("own.yaml").write_text(yaml.dump({"model": {"init_args": {"encoder": encoder()}}}))
    offspan("data", "--config=comma_multi_mean", "--config=own.yaml")
    assert encoder() in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["own.yaml"]


@pytest.mark.parametrize(
    ("arguments", "setting"),
    [
        (["--help"], "--spans.val_count"),
        (["--data.help", "CommaDataModule"], "bangla_emoji"),
        (["--model.help", "MultiTaskModule"], "loss_weights"),
    ],
)
def test_help_needs_no_config(capsys, arguments, setting):
    with pytest.raises(SystemExit) as ending:
        offspan("fit", *arguments)
    assert not ending.value.code
    assert setting in capsys.readouterr().out


def test_the_documented_flags_choose_another_logger(encoder, tmp_path):
    logger = ["--trainer.logger", "CSVLogger", "--trainer.logger.save_dir", "logs"]
    offspan(*short_fit("xlmr_baseline", encoder(), "run", {"wandb.mode": None}), *logger)
    assert list(tmp_path.glob("logs/**/metrics.csv"))
    assert not Path("run/wandb").exists()
