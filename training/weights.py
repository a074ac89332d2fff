"""The weights that training starts from."""

import logging

import torch
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from schemas.bundle import Backbone
from schemas.errors import BadInput, Unavailable
from worker.inference import simple_cnn
from worker.inference.bundle import STARTER, Bundle, load_bundle
from worker.inference.network import Encoder, load_weights, pretrained_facts

log = logging.getLogger(__name__)


def described(architecture: str, size: int) -> Backbone:
    """A timm architecture as a `Backbone`, with the normalisation that its publisher trained it with."""
    if architecture == simple_cnn.NAME:
        return Backbone(architecture=architecture, size=size)
    facts = pretrained_facts(architecture)
    return Backbone(architecture=architecture, size=size, mean=facts.mean, std=facts.std)


def pretrained(backbone: Backbone, device: torch.device) -> Encoder:
    try:
        return placed(Encoder(backbone, pretrained=True), device)
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        raise Unavailable(f"Cannot download the weights of {backbone.architecture} from huggingface.co.") from error


def from_bundle(backbone: Backbone, bundle: Bundle, device: torch.device) -> Encoder:
    if bundle.manifest.backbone.architecture != backbone.architecture:
        raise BadInput(f"{bundle.folder} holds a {bundle.manifest.backbone.architecture}, not {backbone.architecture}.")
    encoder = Encoder(backbone)
    load_weights(encoder, bundle.tensors(), "encoder.")
    return placed(encoder, device)


def best_at_hand(backbone: Backbone, device: torch.device) -> tuple[Encoder, str]:
    """The publisher's weights, or the starter's where they cannot be had. Also says which."""
    try:
        return pretrained(backbone, device), backbone.architecture
    except Unavailable as error:
        starter = load_bundle(STARTER)
        if starter.manifest.backbone.architecture != backbone.architecture:
            raise
        log.warning("%s Starting from the starter bundle's backbone instead.", error)
        return from_bundle(backbone, starter, device), f"bundle {starter.name}"


def placed(encoder: Encoder, device: torch.device) -> Encoder:
    encoder.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return encoder
