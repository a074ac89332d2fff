"""Runs the networks in torch: half precision on a GPU, or plain float32 as the reference."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from schemas.errors import Unavailable
from worker.inference.bundle import Bundle
from worker.inference.network import load_network
from worker.inference.runtimes import Array

log = logging.getLogger(__name__)


class TorchRuntime:
    def __init__(self, bundle: Bundle, device: torch.device, exact: bool) -> None:
        self.device, self.on_gpu = device, device.type == "cuda"
        self.half = self.is_coarse = self.on_gpu and not exact
        # From Ampere on, float32 convolutions would otherwise round to TF32, which is as coarse as float16.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        self.name = f"torch-{device.type}-{'f16' if self.half else 'f32'}"
        self.most = 256 if self.on_gpu else 16
        network = load_network(bundle)
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.stages = network.stages()

    def triage(self, pixels: Sequence[Array]) -> list[Array]:
        return self._run(self.stages[0], pixels)

    def expert(self, *inputs: Sequence[Array]) -> list[Array]:
        return self._run(self.stages[1], *inputs)

    def _run(self, network: nn.Module, *inputs: Sequence[Array]) -> list[Array]:
        parts, done = [], 0
        while done < len(inputs[0]):
            some = [column[done : done + self.most] for column in inputs]
            try:
                parts.append(self._forward(network, [np.stack(column) for column in some]))
                done += len(some[0])
            except torch.OutOfMemoryError:
                if len(some[0]) == 1:
                    raise Unavailable("The GPU has too little free memory for even one photo.") from None
                self.most = len(some[0]) // 2
                log.warning("The GPU ran out of memory. Going on with %d photos at a time.", self.most)
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]

    @torch.inference_mode()
    def _forward(self, network: nn.Module, batch: list[Array]) -> list[Array]:
        with torch.autocast(self.device.type, torch.float16, enabled=self.half):
            outputs = network(*(torch.from_numpy(column).to(self.device) for column in batch))
            return [output.float().cpu().numpy() for output in outputs]
