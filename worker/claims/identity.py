"""How a claim is found again by its name. Its identity is its number, and its name can change."""

import hashlib
import json

from schemas.labels import name_key, normalise

# A number that a spreadsheet stripped of its zeros is looked for at every width up to this.
WIDEST_NUMBER = 12


def claim_key(name: str, season: str | None) -> str:
    """The key of a claim that a manifest names. It holds no source, since the insurer's own ids hold across them."""
    return "claim:" + json.dumps([name_key(name), normalise(season or "")], ensure_ascii=False)


def retired_key(claim_id: int) -> str:
    """A key that no name leads to, for a claim that has given up its own."""
    return f"retired:{claim_id}"


def erased_digest(name: str, season: str | None) -> str:
    """What is kept of an erased claim's name."""
    return hashlib.sha256(claim_key(without_zeros(name), season).encode()).hexdigest()


def without_zeros(name: str) -> str:
    key = name_key(name)
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def zero_variants(name: str) -> set[str]:
    """The name as it is compared, and for a number, that number with more or fewer leading zeros."""
    bare = without_zeros(name)
    widths = range(len(bare), WIDEST_NUMBER + 1) if bare.isdecimal() else ()
    return {name_key(name), *map(bare.zfill, widths)}
