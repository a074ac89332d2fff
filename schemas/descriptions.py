"""Crops and causes, described in words for a vision-language backbone."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from schemas.labels import normalise
from schemas.limits import DESCRIBED_CAUSES, DESCRIBED_CROPS, SENTENCES_A_VIEW


def _listed(written: Any) -> Any:
    return [written] if isinstance(written, str) else written


def _readable(name: str) -> str:
    if not normalise(name) or not name.isprintable():
        raise ValueError("a name needs a letter, and must stay on one line")
    return name


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)]
Name = Annotated[Words, AfterValidator(_readable)]
Sentences = Annotated[list[Words], BeforeValidator(_listed), Field(max_length=SENTENCES_A_VIEW)]


class Described(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Crop(Described):
    looks: Words | None = None
    # The word for it in sentences, where its key is a local name.
    called: Words | None = None
    # How common it is among claims. It settles a doubt where no insured crop is given.
    weight: float = Field(5, gt=0, le=1000)


class Cause(Described):
    """Sentences that describe one cause of damage. `{crop}` in a sentence stands for each crop in turn."""

    plot: Sentences = []
    leaf: Sentences = []

    @model_validator(mode="after")
    def _has_a_sentence(self) -> Self:
        if not self.plot and not self.leaf:
            raise ValueError("describe it with a plot sentence, a leaf sentence or both")
        return self


class Descriptions(Described):
    crops: dict[Name, Crop] = Field({}, max_length=DESCRIBED_CROPS)
    causes: dict[Name, Cause] = Field({}, max_length=DESCRIBED_CAUSES)
    # Photos that show no crop.
    others: Sentences = []
