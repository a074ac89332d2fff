"""The policy, bundle and certificates that apply right now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from random import Random

from schemas.certificates import Certificate, Group, TauVersion
from schemas.crops import crop_name
from schemas.labels import normalise
from schemas.payments import TermsVersion
from schemas.perils import Peril, cause_key, peril_named, peril_of
from schemas.policy import Policy
from schemas.terms import Terms

CLEARING, FAST_TRACK = "clearing", "fast_track"
DRIFT = "drift:"


@dataclass(frozen=True)
class ActiveRules:
    now: datetime
    policy: Policy
    bundle: str | None
    version: TauVersion | None
    revoked: frozenset[tuple[int, str, str]] = frozenset()
    drifting: bool = False
    terms_versions: Sequence[TermsVersion] = ()
    mapped_causes: Mapping[str, Peril] = field(default_factory=dict)

    def terms_of(self, season: str | None, terms_id: int | None = None) -> Terms:
        """The terms of a season. Where it has none, those that the claim names, or else the policy's."""
        key = normalise(season or "")
        of_season = (one for one in reversed(self.terms_versions) if key and normalise(one.season) == key)
        version = next(of_season, None) or next((one for one in self.terms_versions if one.id == terms_id), None)
        return version.terms if version else self.policy

    @cached_property
    def seasons(self) -> dict[str, tuple[date, date]]:
        return {normalise(name): days for name, days in self.policy.seasons.items()}

    def peril_of(self, cause: str) -> Peril | None:
        return self.mapped_causes.get(cause_key(cause)) or peril_of(cause)

    @cached_property
    def lapsed(self) -> str | None:
        """Why the latest version certifies nothing, if it does not."""
        version, policy = self.version, self.policy
        if version is None:
            return "Tau has not been calibrated yet."
        if version.bundle != self.bundle:
            return "The active bundle changed after the last recalibration."
        if not version.scores_series:
            return "The last recalibration was made before claims were scored as a series."
        if self.now >= version.expires_at:
            return "The certificates have expired."
        if version.recall_floor < policy.recall_floor or version.confidence < policy.confidence:
            return "The policy now asks for more than the last recalibration certified."
        if version.by_region != (policy.groups == "crop_and_region"):
            return "The policy now groups claims differently."
        return None

    @cached_property
    def taus(self) -> dict[Group, float]:
        """The tau of each group whose claims may be cleared."""
        cap = self.policy.most_damaged_among_cleared
        return {
            certificate.group: tau
            for certificate in self._standing(CLEARING)
            if self.version and (tau := self.version.tau_of(certificate)) is not None
            if cap == 1 or (certificate.damaged_among_cleared or 0) <= cap
        }

    @cached_property
    def fast_tracks(self) -> dict[Group, float]:
        version, policy = self.version, self.policy
        if not (policy.fast_track and version and version.fast_track_precision >= policy.fast_track_precision):
            return {}
        if perils_key(version.uncovered_perils) != perils_key(policy.uncovered_perils):
            return {}
        return {c.group: c.fast_track for c in self._standing(FAST_TRACK) if c.fast_track is not None}

    @property
    def audit_share(self) -> float:
        needed = self.version.audit_share if self.version and self.taus and not self.drifting else 1
        return max(min(needed, self.policy.audit_share), self.policy.least_audit_share)

    def draws_audit(self, chance: Random) -> bool:
        """Draws whether a claim is audited. It is told nothing about the claim, so it cannot depend on the score."""
        return chance.random() < self.audit_share

    def group(self, crop: str, single_photo: bool, region: str) -> Group:
        return Group(
            crop_name(crop), single_photo, normalise(region) if self.policy.groups == "crop_and_region" else ""
        )

    def photo_tau(self, bundle: str, crop: str | None, own_tau: float) -> float:
        """The tau that a photo is compared with.

        A photo's group is not final until its claim is, so it gets its crop's highest tau. The claim is then held to
        its own group's tau before it is cleared.
        """
        if self.version is None or bundle != self.bundle:
            return own_tau
        certified = [tau for group, tau in self.taus.items() if crop and group.crop == crop_name(crop)]
        return max(certified, default=own_tau if self.version.ceiling is None else min(own_tau, self.version.ceiling))

    def _standing(self, track: str) -> list[Certificate]:
        if self.lapsed or not self.version:
            return []
        return [c for c in self.version.certificates if (self.version.id, str(c.group), track) not in self.revoked]


def perils_key(perils: list[str]) -> str:
    return ",".join(sorted({peril_named(peril) or normalise(peril) for peril in perils}))
