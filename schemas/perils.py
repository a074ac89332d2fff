"""The closed list of perils, and the many ways in which people and models name them."""

from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

from schemas.labels import DAMAGE_CODES, name_key, normalise


class Peril(StrEnum):
    DROUGHT = "drought"
    HEAT = "heat"
    FLOOD = "flood"
    WIND = "wind"
    HAIL = "hail"
    FROST = "frost"
    FIRE = "fire"
    PEST = "pest"
    DISEASE = "disease"
    NUTRIENT = "nutrient"
    WEEDS = "weeds"
    ANIMALS = "animals"
    OTHER = "other"


# Other names for a whole peril.
ALIASES = {
    Peril.DROUGHT: "dry_spell water_stress moisture_stress",
    Peril.HEAT: "heat_stress heatwave",
    Peril.FLOOD: "flooding flooded waterlogging waterlogged water_logging excess_rain excess_rainfall",
    Peril.WIND: "windstorm strong_wind",
    Peril.HAIL: "hailstorm hailstone",
    Peril.FIRE: "wildfire bushfire",
    Peril.PEST: "insect",
    Peril.NUTRIENT: "deficiency nutrient_deficiency nutrient_deficit",
    Peril.WEEDS: "weed weedy weed_infestation",
    Peril.ANIMALS: "animal livestock wildlife",
}
# Words that name one condition within a peril, as in "northern leaf blight".
CONDITIONS = {
    Peril.PEST: "armyworm faw bollworm cutworm borer stemborer locust aphid mite termite thrip whitefly weevil beetle "
    "caterpillar",
    Peril.DISEASE: "rust blight leaf_spot bacterial_spot target_spot mildew mold mould rot scab esca smut blast virus "
    "mosaic streak anthracnose necrosis fungus fungal",
    Peril.NUTRIENT: "nitrogen phosphorus potassium",
    Peril.WEEDS: "striga",
    Peril.ANIMALS: "bird cattle goat elephant monkey baboon rodent",
}
# "No drought" names no peril.
NEGATIONS = {"no", "not", "non", "without"}

PERIL_NAMED = (
    {peril.value: peril for peril in Peril}
    | {alias: peril for peril, aliases in ALIASES.items() for alias in aliases.split()}
    | {code: Peril(name) for code, name in DAMAGE_CODES.items() if name in set(Peril)}
)
# Codes and "other" mean a peril only when they stand alone.
PERIL_OF_WORD = {
    word: peril for word, peril in PERIL_NAMED.items() if word not in DAMAGE_CODES and peril != Peril.OTHER
} | {word: peril for peril, words in CONDITIONS.items() for word in words.split()}


def peril_named(text: str) -> Peril | None:
    """The peril that `text` names as a whole. "WD" does, and "rust" does not."""
    name = normalise(text)
    return PERIL_NAMED.get(name) or PERIL_NAMED.get(name.removesuffix("s"))


@lru_cache(maxsize=4096)
def peril_of(cause: str) -> Peril | None:
    """The peril that a cause falls under. None where its words fit no peril, or several."""
    if peril := peril_named(cause):
        return peril
    words = normalise(cause).split("_")
    phrases = [*words, *map("_".join, pairwise(words))]
    found = {PERIL_OF_WORD.get(phrase) or PERIL_OF_WORD.get(phrase.removesuffix("s")) for phrase in phrases} - {None}
    return found.pop() if len(found) == 1 and not NEGATIONS.intersection(words) else None


def cause_key(cause: str) -> str:
    """The form in which a supervisor's mapping of a cause is stored. One with no letter, such as ???, has one too."""
    return normalise(cause) or name_key(cause)
