"""Which device torch runs on."""

import logging

import torch

from schemas.errors import BadInput

log = logging.getLogger(__name__)


def torch_device(wanted: str) -> torch.device:
    if wanted == "cpu":
        return torch.device("cpu")
    if not (fault := gpu_fault()):
        return torch.device("cuda")
    if wanted == "cuda":
        raise BadInput(f"CROPCLAIM_DEVICE is cuda, but {fault}")
    if torch.cuda.is_available():
        log.warning("The CPU is used, because %s", fault)
    return torch.device("cpu")


def gpu_fault() -> str | None:
    """Why the GPU cannot be used, if it cannot. torch calls one available even when it has no kernels for it."""
    if not torch.cuda.is_available():
        return "torch finds no GPU."
    try:
        ones = torch.ones(1, 1, 8, 8, device="cuda")
        (torch.nn.functional.conv2d(ones, ones) @ ones[..., :1, :]).sum().item()
    except RuntimeError as error:
        return f"this build of torch cannot run on the GPU: {str(error).strip().splitlines()[0]}"
    return None
