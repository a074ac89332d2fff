"""The manifest of a bundle: everything about a model except its weights."""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, StringConstraints

from schemas.descriptions import Descriptions

FORMAT = 3
# A threshold that no score reaches.
NEVER = 1e9
Probability = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Labels(Part):
    """The crops, conditions and stages that some heads know.

    Networks number crops in this order with Others last, and (crop, condition) pairs crop by crop.
    """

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
    novelty: float
    router_confidence: Probability = 0.55
    expert_confidence: Probability = 0.5


class Kernel(Part):
    """Heads that weigh a photo's likeness to each labelled photo in their bank."""

    # For each backbone: how fast likeness falls with distance.
    sharpness: list[PositiveFloat]
    # The crop, condition and stage of each kind of photo in the bank.
    kinds: list[tuple[str, str, str]]


class Doubt(Part):
    """How far the descriptions may favour another cause before a condition is no longer named."""

    cause: str
    limit: float


class Heads(Part):
    """What one Sentinel, router and set of adapters know, and how they are calibrated."""

    labels: Labels
    # None for heads that are part of the networks.
    kernel: Kernel | None = None
    sentinel_temperature: PositiveFloat = 1
    temperatures: Temperatures = Temperatures()
    # Used only with an Expert backbone, whose head is calibrated apart from the shared one.
    expert_temperatures: Temperatures | None = None
    fusion_alpha: Probability = 0.6
    neighbours: int = Field(5, ge=1)
    thresholds: Thresholds
    tau: Probability
    # By crop and condition. Only heads that learnt from close-ups alone have them.
    doubts: dict[str, dict[str, Doubt]] = {}


class Language(Part):
    """A vision-language backbone beside the tuned one, and the descriptions that it compares photos with."""

    backbone: Backbone
    descriptions: Descriptions
    # A photo whose damage score is at `midpoint` gets a P(damaged) of one half.
    midpoint: float = 0
    temperature: PositiveFloat = 1


class Manifest(Heads):
    """Everything about a bundle except its weights.

    The fields of `Heads` are those of the heads that the bundle was made with.
    """

    format: Literal[2, 3] = 3
    backbone: Backbone
    expert_backbone: Backbone | None = None
    # Whether an Expert with its own backbone reads the shared backbone's features too.
    expert_reads_both: bool = False
    head: str = "adapter-moe"
    language: Language | None = None
    # Heads fitted later, on a programme's own photos. They are asked first.
    programme: Heads | None = None
    weights_sha256: str = ""
    # The `networks` of the bundle that this one was made from without changing them.
    inherited_networks: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]*$")] = ""
    training: dict[str, Any] = {}
    metrics: dict[str, Any] = {}

    @property
    def sizes(self) -> tuple[int, ...]:
        """Input sizes: the Sentinel's first, the Expert's last."""
        return tuple(backbone.size for backbone in (self.backbone, self.expert_backbone) if backbone)

    @property
    def networks(self) -> str:
        """Names the networks. Bundles that share them share their embeddings and their export."""
        return self.inherited_networks or self.weights_sha256[:16]

    @property
    def cascade(self) -> list[Heads]:
        """Each set of heads, in the order in which they are asked."""
        return [self.programme, self] if self.programme else [self]

    @property
    def known(self) -> Labels:
        """All that it has labelled photos of."""
        crops: dict[str, list[str]] = {}
        for heads in self.cascade:
            for crop, conditions in heads.labels.crops.items():
                crops[crop] = sorted({*crops.get(crop, ()), *conditions})
        return Labels(crops=crops, stages=next((h.labels.stages for h in self.cascade if h.labels.stages), []))

    @property
    def crop_names(self) -> list[str]:
        """The crops that it has photos or a description of."""
        described = self.language.descriptions.crops if self.language else {}
        return sorted({*self.known.crops, *described})
