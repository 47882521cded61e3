import pytest
import torch

from offspan import OffspanError
from offspan.encoder.devices import require_usable_gpu, without_cudnn_attention

CUDA_13 = ["sm_75", "sm_80", "sm_90a", "sm_100", "sm_120", "compute_120"]


def pretend(monkeypatch, capability, kernels):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: kernels)


def test_only_a_gpu_older_than_every_kernel_is_refused(monkeypatch):
    for capability, kernels in [((7, 5), CUDA_13), ((8, 9), CUDA_13), ((9, 0), ["gfx90a"])]:
        pretend(monkeypatch, capability, kernels)
        require_usable_gpu()
    pretend(monkeypatch, (7, 0), CUDA_13)
    with pytest.raises(OffspanError, match=r"no kernels for the Tesla V100.\n.*cu126"):
        require_usable_gpu()


def test_an_old_driver_is_named(monkeypatch):
    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "get_device_capability", fail)
    with pytest.raises(OffspanError, match=r"driver .* too old\n.*cu126"):
        require_usable_gpu()


def test_cudnn_attention_is_off_only_inside_the_block():
    with without_cudnn_attention():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
