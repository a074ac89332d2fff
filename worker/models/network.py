"""The networks of a bundle. They are defined here once; faster runtimes export these modules."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from schemas.bundle import Backbone, Labels
from schemas.errors import BadInput
from worker.models import simple_cnn
from worker.models.bundle import BANK, SEEN, Bundle, Tensors
from worker.models.heads import make_head
from worker.models.heads.base import Head


def pretrained_facts(architecture: str) -> Any:
    with suppress(RuntimeError):
        if facts := timm.get_pretrained_cfg(architecture):
            return facts
    raise BadInput(f"timm has no architecture {architecture!r}.")


def has_fixed_size(architecture: str) -> bool:
    return architecture != simple_cnn.NAME and bool(pretrained_facts(architecture).fixed_input_size)


class Encoder(nn.Module):
    """Pixels, as 0 to 255 in NHWC order, to pooled features."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Backbone, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone, name = backbone, backbone.architecture
        # Transformers are built for one input size; convolutional networks take no such argument.
        options: dict[str, Any] = {"img_size": backbone.size} if has_fixed_size(name) else {}
        if name.startswith("vit_"):
            options["dynamic_img_size"] = True
        self.net: Any = (
            simple_cnn.SimpleCnn()
            if name == simple_cnn.NAME
            else timm.create_model(name, pretrained, num_classes=0, **options)
        )
        self.width = cast(int, self.net.head_hidden_size)
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(backbone.std).view(1, 3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.net((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)
        return features


class Sentinel(nn.Module):
    """Healthy or damaged, and the growth stage."""

    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 128), nn.GELU())
        self.damage = nn.Linear(128, 1)
        self.stage = nn.Linear(128, max(1, len(labels.stages)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(features)
        return self.damage(hidden)[:, 0], self.stage(hidden)


class TriageNetwork(nn.Module):
    """Runs on every photo."""

    def __init__(self, encoder: Encoder, sentinel: Sentinel, head: Head) -> None:
        super().__init__()
        self.encoder, self.sentinel, self.head = encoder, sentinel, head

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        features = self.encoder(pixels)
        return (features, *self.sentinel(features), self.head.route(features))


class ExpertNetwork(nn.Module):
    """Runs on routed photos: on the triage features, or on pixels through its own encoder, or on both."""

    def __init__(self, encoder: nn.Module, head: Head, extent: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head, self.extent = encoder, head, extent

    def forward(self, inputs: Tensor, shared: Tensor | None = None) -> tuple[Tensor, ...]:
        features = self.encoder(inputs) if shared is None else torch.cat([self.encoder(inputs), shared], 1)
        return (*self.head(features), self.extent(features)[:, 0])


class Network(nn.Module):
    def __init__(
        self, labels: Labels, head: str, encoder: Encoder, expert_encoder: Encoder | None, reads_both: bool
    ) -> None:
        super().__init__()
        self.encoder, self.expert_encoder = encoder, expert_encoder
        self.sentinel = Sentinel(encoder.width, labels)
        # Beside an Expert with its own backbone, the shared head only routes, which AdapterMoE's does best.
        self.head = make_head("adapter-moe" if expert_encoder else head, encoder.width, labels)
        width = (expert_encoder or encoder).width + (encoder.width if reads_both else 0)
        self.expert_head = make_head(head, width, labels) if expert_encoder else None
        self.extent = nn.Linear(width, 1)

    def stages(self) -> tuple[TriageNetwork, ExpertNetwork]:
        triage = TriageNetwork(self.encoder, self.sentinel, self.head)
        expert = ExpertNetwork(self.expert_encoder or nn.Identity(), self.expert_head or self.head, self.extent)
        return triage.eval(), expert.eval()

    def tensors(self) -> dict[str, NDArray[Any]]:
        """Matrices in half precision, which halves the bundle. Statistics and biases stay exact."""
        state = self.state_dict().items()
        return {name: (t.half() if t.ndim > 1 else t).cpu().contiguous().numpy() for name, t in state}


def load_weights(module: nn.Module, tensors: Tensors, prefix: str = "") -> None:
    state: Mapping[str, Tensor] = {
        name.removeprefix(prefix): torch.tensor(values)
        for name, values in tensors.items()
        if name.startswith(prefix) and not name.startswith((BANK, SEEN))
    }
    module.load_state_dict(state)


def load_network(bundle: Bundle) -> Network:
    manifest = bundle.manifest
    expert_encoder = Encoder(manifest.expert_backbone) if manifest.expert_backbone else None
    network = Network(
        manifest.labels, manifest.head, Encoder(manifest.backbone), expert_encoder, manifest.expert_reads_both
    )
    try:
        load_weights(network, bundle.tensors())
    except RuntimeError:
        raise BadInput(f"The bundle at {bundle.folder} is corrupt: its weights do not fit its manifest.") from None
    return network.eval()
