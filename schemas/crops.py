"""The many names of one crop."""

from functools import lru_cache

from schemas.labels import normalise

SYNONYMS = {
    "bean": ("common_bean", "dry_bean", "french_bean", "kidney_bean", "haricot", "haricot_bean"),
    "cassava": ("manioc", "tapioca"),
    "cowpea": ("cow_pea", "black_eyed_pea"),
    "grape": ("grapevine",),
    "green_gram": ("greengram", "mung", "mung_bean", "mungbean", "moong"),
    "groundnut": ("ground_nut", "peanut"),
    "maize": ("corn", "corn_maize"),
    "millet": ("pearl_millet", "finger_millet", "bajra"),
    "potato": ("irish_potato",),
    "rice": ("paddy",),
    "sorghum": ("jowar",),
    "soybean": ("soy", "soya", "soy_bean", "soya_bean", "soyabean"),
}
USUAL_NAMES = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}


@lru_cache(maxsize=4096)
def crop_name(written: str) -> str:
    """The form in which "Tomatoes" on a policy equals "tomato" in a bundle."""
    name = normalise(written)
    if name.endswith("oes"):
        name = name[:-2]
    elif name.endswith("s") and not name.endswith(("ss", "us")):
        name = name[:-1]
    return USUAL_NAMES.get(name, name)
