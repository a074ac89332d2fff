"""The networks of a bundle. They are defined here once; faster runtimes export these modules."""

from contextlib import suppress
from typing import Any, cast

import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from schemas.bundle import Backbone, Labels
from schemas.errors import BadInput
from worker.inference import siglip, simple_cnn
from worker.inference.bundle import Bundle, Tensors
from worker.inference.heads import make_head
from worker.inference.heads.base import Head


def pretrained_facts(architecture: str) -> Any:
    with suppress(RuntimeError):
        if facts := timm.get_pretrained_cfg(architecture):
            return facts
    raise BadInput(f"timm has no architecture {architecture!r}.")


def has_fixed_size(architecture: str) -> bool:
    return architecture != simple_cnn.NAME and bool(pretrained_facts(architecture).fixed_input_size)


class Encoder(nn.Module):
    """A backbone. It turns pixels, as 0 to 255 in NHWC order, into pooled features."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Backbone, pretrained: bool = False, **options: Any) -> None:
        super().__init__()
        self.backbone, name = backbone, backbone.architecture
        # Transformers are built for one input size; convolutional networks take no such argument.
        if has_fixed_size(name):
            options["img_size"] = backbone.size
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
        features: Tensor = self.net(self.normalised(pixels))
        return features

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std


class LanguageEncoder(Encoder):
    """SigLIP 2's image tower. Gives its embedding, then the mean of a middle layer, which keeps more texture."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__(backbone, act_layer="gelu_tanh")

    def forward(self, pixels: Tensor) -> Tensor:
        last, (middle,) = self.net.forward_intermediates(self.normalised(pixels), [siglip.MIDDLE], output_fmt="NLC")
        return torch.cat([self.net.forward_head(last), nn.functional.layer_norm(middle, [self.width]).mean(1)], 1)


class Backbones(nn.Module):
    """The networks of a bundle whose heads are all kernel heads."""

    def __init__(self, encoder: Encoder, language_encoder: LanguageEncoder) -> None:
        super().__init__()
        self.encoder, self.language_encoder = encoder, language_encoder

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (torch.cat([self.encoder(pixels), self.language_encoder(pixels)], 1),)

    def stages(self) -> tuple[nn.Module, ...]:
        return (self,)


class Sentinel(nn.Module):
    """The head that tells healthy from damaged, and the growth stage."""

    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 128), nn.GELU())
        self.damage = nn.Linear(128, 1)
        self.stage = nn.Linear(128, max(1, len(labels.stages)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(features)
        return self.damage(hidden)[:, 0], self.stage(hidden)


class TriageNetwork(nn.Module):
    """The backbone, the Sentinel and the router, which run on every photo."""

    def __init__(self, encoder: Encoder, sentinel: Sentinel, head: Head) -> None:
        super().__init__()
        self.encoder, self.sentinel, self.head = encoder, sentinel, head

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        features = self.encoder(pixels)
        return (features, *self.sentinel(features), self.head.route(features))


class ExpertNetwork(nn.Module):
    """The Expert, for routed photos. It reads the triage features, or pixels through its own encoder, or both."""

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

    def stages(self) -> tuple[nn.Module, ...]:
        triage = TriageNetwork(self.encoder, self.sentinel, self.head)
        expert = ExpertNetwork(self.expert_encoder or nn.Identity(), self.expert_head or self.head, self.extent)
        return triage.eval(), expert.eval()

    def tensors(self) -> dict[str, NDArray[Any]]:
        """The weights to store. Matrices are in half precision, which halves the bundle; the rest stay exact."""
        state = self.state_dict().items()
        return {name: (t.half() if t.ndim > 1 else t).cpu().contiguous().numpy() for name, t in state}


def load_weights(module: nn.Module, tensors: Tensors, prefix: str = "") -> None:
    module.load_state_dict({name: torch.tensor(tensors[prefix + name]) for name in module.state_dict()})


def load_network(bundle: Bundle) -> Network | Backbones:
    manifest = bundle.manifest
    network: Network | Backbones
    if manifest.language:
        network = Backbones(Encoder(manifest.backbone), LanguageEncoder(manifest.language.backbone))
    else:
        expert_encoder = Encoder(manifest.expert_backbone) if manifest.expert_backbone else None
        network = Network(
            manifest.labels, manifest.head, Encoder(manifest.backbone), expert_encoder, manifest.expert_reads_both
        )
    try:
        load_weights(network, bundle.tensors())
    except (KeyError, RuntimeError):
        raise bundle.misfit() from None
    return network.eval()
