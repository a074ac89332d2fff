"""One labelled photo, and the labels that a set of them gives a bundle."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from schemas.bundle import Labels
from schemas.crops import crop_name
from schemas.errors import BadInput
from schemas.labels import is_healthy, normalise
from training.data.class_names import known_spelling, usual_condition

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}


@dataclass(frozen=True, slots=True)
class Example:
    """One labelled photo. Empty labels are unknown. A photo with neither crop nor condition is Others."""

    path: Path
    crop: str = ""
    condition: str = ""
    stage: str = ""
    extent: float | None = None
    group: str = ""
    split: str = ""
    source: str = ""

    @property
    def damaged(self) -> bool | None:
        return not is_healthy(self.condition) if self.condition else None

    @property
    def is_no_crop(self) -> bool:
        return not self.crop and not self.condition


@dataclass
class DataSet:
    examples: list[Example]
    # Reason to the photos left out for it.
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def why_left_out(self) -> str:
        """Sentences that say which photos were left out and why, to follow an error."""
        return "".join(
            f" {len(names):,} left out: {why} (first: {names[0]})." for why, names in self.left_out.items() if names
        )

    def summary_of_left_out(self) -> dict[str, dict[str, object]]:
        return {why: {"photos": len(names), "first": names[:3]} for why, names in self.left_out.items() if names}


def count_classes(examples: Sequence[Example]) -> dict[str, int]:
    return dict(sorted(Counter(f"{e.crop}/{e.condition}".strip("/") or "no crop" for e in examples).items()))


def unify_spellings(examples: Sequence[Example]) -> list[Example]:
    """Gives each label one spelling. "Maize" and "maize " are one crop, spelled the way most rows spell it."""

    def usual(values: list[str]) -> dict[str, str]:
        spelling: dict[str, str] = {}
        counts = Counter(values).most_common()
        return {value: spelling.setdefault(normalise(value), value) for value, _ in counts}

    crops, stages = usual([e.crop for e in examples]), usual([e.stage for e in examples])
    conditions = usual([e.condition for e in examples])
    only_crop = next(iter(named)) if len(named := set(crops.values()) - {""}) == 1 else ""
    return [
        replace(
            e,
            crop=crops[e.crop] or (only_crop if e.condition else ""),
            condition=usual_condition(conditions[e.condition], e.crop),
            stage=stages[e.stage],
        )
        for e in examples
    ]


def spell_as_known(data: DataSet, known: Labels) -> list[str]:
    """Gives conditions the names that a bundle has for them, and returns the classes of its crops that it lacks."""
    of_crop = {crop_name(crop): conditions for crop, conditions in known.crops.items()}
    data.examples = [
        replace(e, condition=known_spelling(e.condition, e.crop, of_crop.get(crop_name(e.crop), ())))
        for e in data.examples
    ]
    labelled = (e for e in data.examples if e.condition and crop_name(e.crop) in of_crop)
    return list(count_classes([e for e in labelled if e.condition not in of_crop[crop_name(e.crop)]]))


def keep_new_crops(data: DataSet, known: Labels, wanted: Sequence[str]) -> list[str]:
    """Narrows `data` to the `wanted` crops, or to all that are not `known`, and names them."""
    covered, found = {crop_name(crop) for crop in known.crops}, labels_of(data.examples, wanted).crop_names
    if not (new := [crop for crop in found if crop_name(crop) not in covered]) or (wanted and new != found):
        raise BadInput(f"The bundle already covers {', '.join(crop for crop in found if crop not in new)}.")
    data.examples = [example for example in data.examples if example.crop in new]
    return new


def labels_of(examples: Sequence[Example], covered: Sequence[str] = ()) -> Labels:
    """The labels that the training rows can teach. `covered` names the crops wanted; empty means all."""
    conditions: dict[str, set[str]] = defaultdict(set)
    for example in examples:
        if example.crop and example.condition:
            conditions[example.crop].add(example.condition)
    if not conditions:
        raise BadInput("No training photo has both a crop and a condition.")
    by_fold = {normalise(crop): crop for crop in conditions}
    if missing := [crop for crop in covered if normalise(crop) not in by_fold]:
        raise BadInput(f"No labelled training photo of {', '.join(missing)}. Found: {', '.join(sorted(conditions))}.")
    crops = sorted({by_fold[normalise(crop)] for crop in covered} or conditions)
    own = [example for example in examples if example.crop in crops]
    return Labels(
        crops={crop: sorted(conditions[crop]) for crop in crops},
        stages=sorted({example.stage for example in own} - {""}),
        extent=any(example.extent is not None for example in own),
    )
