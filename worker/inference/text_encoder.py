"""Turns sentences into vectors that can be compared with SigLIP 2's embeddings of photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from timm.layers.activations import GELUTanh
from timm.layers.norm import LayerNorm
from timm.models.vision_transformer import Block
from tokenizers import Tokenizer
from torch import Tensor, nn

from schemas.errors import BadInput
from worker.inference import siglip
from worker.inference.network import load_weights
from worker.progress import track

# It was trained on sentences in lower case, padded to this length, and reads the last position.
LENGTH, PADDING = 64, 0
BATCH = 16


class TextEncoder(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, siglip.WIDTH), nn.Embedding(LENGTH, siglip.WIDTH)
        blocks = (
            Block(siglip.WIDTH, siglip.ATTENTION_HEADS, qkv_bias=True, act_layer=GELUTanh, norm_layer=LayerNorm)
            for _ in range(siglip.DEPTH)
        )
        self.blocks = nn.Sequential(*blocks)
        self.norm, self.head = LayerNorm(siglip.WIDTH), nn.Linear(siglip.WIDTH, siglip.WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.blocks(self.tokens(tokens) + self.positions.weight)
        return nn.functional.normalize(self.head(self.norm(hidden[:, -1])))


@torch.inference_mode()
def embed_sentences(sentences: Sequence[str], checkpoint: Path, vocabulary: Path) -> NDArray[np.float32]:
    """A unit vector for each sentence."""
    tokenizer = Tokenizer.from_file(vocabulary).compile()
    tokens = np.full((len(sentences), LENGTH), PADDING)
    for row, sentence in enumerate(sentences):
        if len(ids := tokenizer.encode(sentence.lower()).ids) > LENGTH:
            raise BadInput(f"This sentence is too long; keep to about 40 words: {sentence[:80]}...")
        tokens[row, : len(ids)] = ids
    used, renumbered = np.unique(tokens, return_inverse=True)
    encoder = TextEncoder(len(used)).eval()
    load_weights(encoder, siglip.text_tower(checkpoint, used.tolist()))
    batches = torch.from_numpy(renumbered).split(BATCH)
    return torch.cat([encoder(batch) for batch in track(batches, "Reading descriptions")]).numpy()
