"""The manifest of a bundle: everything about a model except its weights."""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, StringConstraints

FORMAT = 2
# A threshold that no score reaches.
NEVER = 1e9
Probability = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Labels(Part):
    """Networks number crops in this order with Others last, and (crop, condition) pairs crop by crop."""

    crops: dict[str, list[str]]
    stages: list[str] = []
    extent: bool = False

    @cached_property
    def crop_names(self) -> list[str]:
        return list(self.crops)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return [(crop, condition) for crop, conditions in self.crops.items() for condition in conditions]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each crop's conditions lie among the pairs."""
        spans, start = [], 0
        for conditions in self.crops.values():
            spans.append(slice(start, start + len(conditions)))
            start += len(conditions)
        return spans

    @property
    def others(self) -> int:
        return len(self.crops)


class Backbone(Part):
    # A plain timm name: prefixes such as "hf-hub:" would make loading reach for the network.
    architecture: Annotated[str, StringConstraints(pattern=r"^[a-z0-9_.\-]+$")]
    size: int = Field(ge=32, le=1024)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


class Temperatures(Part):
    router: PositiveFloat = 1
    direct: PositiveFloat = 1
    adapters: dict[str, PositiveFloat] = {}
    # Adapters are oversure far from their training photos, so their temperatures grow by exp(growth * distance).
    growth: float = Field(0, ge=0, le=10)


class Thresholds(Part):
    knn_alone: float
    knn_healthy: float
    knn: float
    energy: float
    novelty: float = NEVER
    router_confidence: Probability = 0.55
    expert_confidence: Probability = 0.5


class Manifest(Part):
    format: Literal[1, 2] = 2
    labels: Labels
    backbone: Backbone
    expert_backbone: Backbone | None = None
    # Whether an Expert with its own backbone reads the shared backbone's features too.
    expert_reads_both: bool = False
    head: str = "adapter-moe"
    sentinel_temperature: PositiveFloat = 1
    temperatures: Temperatures = Temperatures()
    # Used only with an Expert backbone, whose head is calibrated apart from the shared one.
    expert_temperatures: Temperatures | None = None
    fusion_alpha: Probability = 0.6
    neighbours: int = Field(5, ge=1)
    thresholds: Thresholds
    tau: Probability
    weights_sha256: str = ""
    training: dict[str, Any] = {}
    metrics: dict[str, Any] = {}

    @property
    def sizes(self) -> tuple[int, ...]:
        """Input sizes: the Sentinel's first, the Expert's last."""
        return tuple(backbone.size for backbone in (self.backbone, self.expert_backbone) if backbone)
