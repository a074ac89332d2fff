"""The recipes that `train --preset` names."""

from dataclasses import dataclass, replace

from schemas.bundle import Backbone
from schemas.errors import BadInput

SMALL = "tf_efficientnet_b0.ns_jft_in1k"


@dataclass(frozen=True)
class Tuning:
    """How one backbone is pre-calibrated before its features are cached."""

    backbone: Backbone
    epochs: int
    learning_rate: float
    # The share of its layers, from the input, that stay as pretrained. They cost the most and learn the least.
    frozen: float
    # The picture sizes of equal parts of the epochs. Small pictures first teach nearly as much in half the time.
    sizes: tuple[int, ...] = ()
    # Augmented copies of each training photo that the heads see beside the clean one.
    views: int = 2
    # Start from the starter bundle's backbone instead of downloading weights.
    from_starter: bool = False


@dataclass(frozen=True)
class Preset:
    shared: Tuning
    expert: Tuning | None = None


DINOV2_SMALL = Backbone(architecture="vit_small_patch14_dinov2.lvd142m", size=224)
FAST = Tuning(
    Backbone(architecture=SMALL, size=224),
    epochs=20,
    learning_rate=1.5e-3,
    frozen=1 / 3,
    sizes=(160, 160, 160, 224, 224),
)
EXPERT = Tuning(DINOV2_SMALL, epochs=8, learning_rate=6e-5, frozen=1 / 3, sizes=(126,) * 7 + (168,), views=0)

# The default. It tunes no backbone: see training/heads.
HEADS = "heads"
PRESETS = {
    "tiny": Preset(Tuning(Backbone(architecture=SMALL, size=96), 3, 1e-3, frozen=0.7, views=1, from_starter=True)),
    "fast": Preset(FAST),
    "accurate": Preset(FAST, expert=EXPERT),
}


def preset_named(name: str, epochs: int | None = None) -> Preset:
    if name not in PRESETS:
        raise BadInput(f"There is no preset {name!r}. Choose from: {', '.join([HEADS, *PRESETS])}.")
    preset = PRESETS[name]
    if epochs is None:
        return preset
    return replace(
        preset,
        shared=replace(preset.shared, epochs=epochs),
        expert=preset.expert and replace(preset.expert, epochs=epochs),
    )
