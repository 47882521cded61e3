import pytest
import torch

from offspan import load
from offspan.encoder.devices import steady_memory
from tests.support.commands import offspan

pytestmark = pytest.mark.skipif(
    not (torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()),
    reason="needs oneDNN on x86",
)
TEXT = "semma padam zork bro"


def uses_onednn(capfd, job):
    capfd.readouterr()
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        job()
    return ",exec," in capfd.readouterr().out


def test_only_the_command_does_without_onednn(trained, capfd):
    model = trained("xlmr_baseline") / "model"
    assert not uses_onednn(capfd, lambda: offspan("label", model, "--text", TEXT, "--device=cpu"))
    assert uses_onednn(capfd, lambda: load(model, "cpu").label(TEXT))


def test_bfloat16_keeps_onednn():
    with steady_memory("bfloat16"):
        assert torch.backends.mkldnn.enabled


def test_the_scores_stay_the_same(trained):
    model = load(trained("xlmr_baseline") / "model", "cpu")
    with steady_memory("float32"):
        (steady,) = model.label(TEXT)
    (plain,) = model.label(TEXT)
    assert steady.scores["offensive"] == pytest.approx(plain.scores["offensive"], abs=1e-5)
