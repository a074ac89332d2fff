"""Which device torch runs on."""

import torch

from schemas.errors import BadInput


def torch_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise BadInput("CROPCLAIM_DEVICE is cuda, but torch finds no GPU.")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")
