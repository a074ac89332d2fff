"""Reads SigLIP 2's published checkpoint, whose layers are laid out for another library, into timm's layout."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from schemas.bundle import Backbone

Tensors = dict[str, NDArray[Any]]
BACKBONE = Backbone(architecture="vit_base_patch16_siglip_224", size=224, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
DEPTH, WIDTH, ATTENTION_HEADS = 12, 768, 12
# The block whose output is kept beside the embedding, counted from 0.
MIDDLE = 7
KINDS = ("weight", "bias")
BLOCK_LAYERS = {
    "norm1": "layer_norm1",
    "attn.proj": "self_attn.out_proj",
    "norm2": "layer_norm2",
    "mlp.fc1": "mlp.fc1",
    "mlp.fc2": "mlp.fc2",
}
IMAGE_LAYERS = {
    "patch_embed.proj": "embeddings.patch_embedding",
    "norm": "post_layernorm",
    "attn_pool.proj": "head.attention.out_proj",
    "attn_pool.norm": "head.layernorm",
    "attn_pool.mlp.fc1": "head.mlp.fc1",
    "attn_pool.mlp.fc2": "head.mlp.fc2",
}
TEXT_LAYERS = {"norm": "final_layer_norm", "head": "head"}


def image_tower(checkpoint: Path) -> Tensors:
    with safetensors.safe_open(checkpoint, "numpy") as file:
        tensors = dict(_layers(file, "vision_model", IMAGE_LAYERS))
        tensors["pos_embed"] = file.get_tensor("vision_model.embeddings.position_embedding.weight")[None]
        tensors["attn_pool.latent"] = file.get_tensor("vision_model.head.probe")
        for kind in KINDS:
            joined = file.get_tensor(f"vision_model.head.attention.in_proj_{kind}")
            tensors[f"attn_pool.q.{kind}"], tensors[f"attn_pool.kv.{kind}"] = joined[:WIDTH], joined[WIDTH:]
    return tensors


def text_tower(checkpoint: Path, tokens: list[int]) -> Tensors:
    """The text tower's weights, with the embeddings of `tokens` alone: the whole vocabulary is half of the file."""
    with safetensors.safe_open(checkpoint, "numpy") as file:
        tensors = dict(_layers(file, "text_model", TEXT_LAYERS))
        tensors["positions.weight"] = file.get_tensor("text_model.embeddings.position_embedding.weight")
        vocabulary = file.get_slice("text_model.embeddings.token_embedding.weight")
        tensors["tokens.weight"] = np.concatenate([vocabulary[token : token + 1] for token in tokens])
    return tensors


def _layers(file: Any, tower: str, own_layers: dict[str, str]) -> Iterator[tuple[str, NDArray[Any]]]:
    for kind in KINDS:
        for ours, theirs in own_layers.items():
            yield f"{ours}.{kind}", file.get_tensor(f"{tower}.{theirs}.{kind}")
        for depth in range(DEPTH):
            block = f"{tower}.encoder.layers.{depth}"
            for ours, theirs in BLOCK_LAYERS.items():
                yield f"blocks.{depth}.{ours}.{kind}", file.get_tensor(f"{block}.{theirs}.{kind}")
            parts = [file.get_tensor(f"{block}.self_attn.{part}_proj.{kind}") for part in "qkv"]
            yield f"blocks.{depth}.attn.qkv.{kind}", np.concatenate(parts)
