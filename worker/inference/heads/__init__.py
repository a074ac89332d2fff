"""Diagnosis heads, by the name that a bundle's manifest gives."""

from collections.abc import Callable
from functools import partial

from schemas.bundle import Labels
from schemas.errors import BadInput
from worker.inference.heads.adapter_moe import AdapterMoE
from worker.inference.heads.base import Head
from worker.inference.heads.ffc import ConcatenationFusion
from worker.inference.heads.ffs import SumFusion
from worker.inference.heads.film import FiLM
from worker.inference.heads.gating import Gating
from worker.inference.heads.one_stage import OneStage
from worker.inference.heads.sca import SpeciesAttention
from worker.inference.heads.soft_moe import SoftMoE
from worker.inference.heads.two_stage import TwoStage

HEADS: dict[str, Callable[[int, Labels], Head]] = {
    "adapter-moe": AdapterMoE,
    "one-stage": OneStage,
    "two-stage": TwoStage,
    "soft-moe": SoftMoE,
    "soft-moe-unbalanced": partial(SoftMoE, balancing=0),
    "ffs": SumFusion,
    "ffc": ConcatenationFusion,
    "film": FiLM,
    "gating": Gating,
    "sca": SpeciesAttention,
}


def make_head(name: str, width: int, labels: Labels) -> Head:
    if name not in HEADS:
        raise BadInput(f"There is no head {name!r}. Choose from: {', '.join(HEADS)}.")
    return HEADS[name](width, labels)
