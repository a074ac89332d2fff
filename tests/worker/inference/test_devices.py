import pytest
import torch

from schemas.errors import BadInput
from worker.inference.devices import torch_device


def test_a_gpu_without_kernels_is_not_used(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert torch_device("auto").type == "cpu"
    with pytest.raises(BadInput, match="no kernel image"):
        torch_device("cuda")
