"""Reads a crop and a condition from the names that published data sets give their classes."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from schemas.crops import SYNONYMS, crop_name
from schemas.labels import HEALTHY, is_healthy, normalise

CROPS = {
    *SYNONYMS,
    *["apple", "banana", "barley", "blueberry", "cabbage", "cashew", "cherry", "chilli", "citrus", "cocoa"],
    *["coffee", "cotton", "cucumber", "guava", "mango", "onion", "orange", "peach", "raspberry", "squash"],
    *["pepper", "bell_pepper", "pepper_bell", "strawberry", "sugarcane", "tea", "tomato", "wheat"],
}
OTHERS = {"others", "other", "background", "background_without_leaves", "nonplant", "non_plant"}
BETWEEN = re.compile(r"_{2,}|-{2,}| - |\s*[:|]\s*")
HEALTHY_WORDS = {
    *["normal", "ok", "fresh", "health", "healthy", "sound", "asymptomatic", "no_symptoms"],
    *["no_disease", "not_diseased", "non_diseased", "undiseased", "disease_free"],
    *["sain", "saine", "sains", "saines", "sano", "sana", "sanas", "saludable", "saudável", "sadia", "sehat", "gesund"],
}
FILLERS = {"leaf", "leaves", "plant", "plants", "crop", "crops", "image", "images"}


def split_class(name: str, by_crop_name: bool) -> tuple[str, str]:
    """The crop and the condition in "Tomato___Late_blight". With `by_crop_name`, also in "Tomato late blight"."""
    crop, *rest = BETWEEN.split(name, maxsplit=1)
    words = re.split(r"[\s_-]+", name)
    length = next((n for n in (2, 1) if len(words) > n and crop_name(" ".join(words[:n])) in CROPS), 0)
    is_separated = rest and ("___" in name or not length or crop_name(crop) in CROPS or not by_crop_name)
    if is_separated:
        return crop, rest[0]
    return (" ".join(words[:length]), " ".join(words[length:])) if length and by_crop_name else ("", name)


def all_start_with_a_crop(names: Collection[str]) -> bool:
    """Whether the classes are named "crop condition". A lone "bean rust" beside "healthy" is only a condition."""
    return all(split_class(name, True)[0] for name in names if normalise(name) not in OTHERS)


def crop_in(name: str) -> str | None:
    """The crop in a name such as "Bean Leaves" or "rice_leaf_diseases"."""
    words = re.split(r"[\W_]+", name)
    phrases = (*map(" ".join, pairwise(words)), *words)
    return next((phrase for phrase in phrases if crop_name(phrase) in CROPS), None)


def usual_condition(condition: str, crop: str) -> str:
    """The condition, as "healthy" if that is what it says. PlantDoc calls a healthy leaf just "Tomato leaf"."""
    words = normalise(condition).split("_")
    telling = "_".join(word for word in words if word not in FILLERS and not _names_crop(word, crop))
    return HEALTHY if telling in HEALTHY_WORDS or is_healthy(telling) or (words == ["leaf"] and crop) else condition


def known_spelling(condition: str, crop: str, known: Sequence[str]) -> str:
    """A bundle's own name for a condition that a data set gives with its crop, as in "bean rust"."""
    without_crop = "_".join(word for word in normalise(condition).split("_") if not _names_crop(word, crop))
    spelt = {normalise(name): name for name in known}
    return spelt.get(normalise(condition)) or spelt.get(without_crop) or condition


def _names_crop(word: str, crop: str) -> bool:
    return bool(crop) and crop_name(word) == crop_name(crop)
