"""A season's terms: which perils are covered, and how the extent of a loss becomes an amount."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from schemas.labels import normalise
from schemas.perils import Peril, peril_named

Percent = Annotated[Decimal, Field(ge=0, le=100, decimal_places=2)]
BETWEEN_PERILS = re.compile(r"[,;|/+&\n]|\band\b", re.IGNORECASE)


def _each_peril(written: Any) -> Any:
    """Splits a list of perils however it was typed, and gives each its usual name."""
    text = written if isinstance(written, str) else ",".join(map(str, written or ()))
    parts = map(str.strip, BETWEEN_PERILS.split(text))
    return list(dict.fromkeys(str(peril_named(part) or part) for part in parts if part and normalise(part) != "none"))


def _rising(bands: list[tuple[int, Decimal]]) -> list[tuple[int, Decimal]]:
    bands = sorted(bands)
    if len(dict(bands)) < len(bands) or [share for _, share in bands] != sorted(share for _, share in bands):
        raise ValueError("each band needs its own extent, and a worse loss cannot pay less")
    return bands


class Terms(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    uncovered_perils: Annotated[list[str], BeforeValidator(_each_peril)] = Field(
        ["weeds"], description="Perils that are not paid for; all others are covered"
    )
    payout_threshold: int = Field(0, ge=0, le=100, description="Least covered extent, in percent, that is paid")
    payout_bands: Annotated[list[tuple[Annotated[int, Field(ge=1, le=100)], Percent]], AfterValidator(_rising)] = Field(
        [], description="From which extent which percentage of the sum insured is paid; with none, the extent itself"
    )
    payout_cap: Percent = Field(Decimal(100), description="Most that is paid, in percent of the sum insured")

    def covers(self, cause: str, peril: Peril | None) -> bool:
        # A policy from before the list of perils was closed may exclude a single cause, such as rust.
        return peril is not None and not {peril, normalise(cause)} & set(map(normalise, self.uncovered_perils))

    def share_paid(self, extent: int) -> Decimal:
        """The percentage of the sum insured that a covered extent earns."""
        if extent < self.payout_threshold:
            return Decimal(0)
        reached = [share for start, share in self.payout_bands if start <= extent]
        share = max(reached, default=Decimal(0)) if self.payout_bands else Decimal(extent)
        return min(share, self.payout_cap)
