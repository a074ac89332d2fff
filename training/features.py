"""Runs a frozen backbone over photos once, so that heads train in seconds."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from training.augment import augment
from training.data.pixels import PixelFile
from worker.inference.network import Encoder
from worker.progress import track
from worker.spreadsheets.writing import replacing

BATCH = 32


def device_of(module: torch.nn.Module) -> torch.device:
    return next(module.parameters()).device


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context that computes in bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@torch.no_grad()
def extract(encoder: Encoder, pixels: PixelFile, rows: Tensor, cache: Path, view: int = 0) -> Tensor:
    """Half-precision features of `rows`. View 0 is the photo itself; any other is a seeded augmentation."""
    if cache.exists():
        return safetensors.torch.load_file(cache)["features"]
    device = device_of(encoder)
    encoder.eval()
    torch.manual_seed(view)
    features = torch.empty(len(rows), encoder.width, dtype=torch.half)
    for chosen in track(torch.randperm(len(rows)).split(BATCH), "Caching features"):
        batch = torch.from_numpy(pixels.read(rows[chosen].tolist())).to(device)
        batch = augment(batch, pixels.size) if view else batch
        with mixed_precision(device):
            features[chosen] = encoder(batch).half().cpu()
    with replacing(cache) as draft:
        safetensors.torch.save_file({"features": features}, draft)
    return features
