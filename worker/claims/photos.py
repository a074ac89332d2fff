"""A claim's photos, and what follows from them alone: its score, flags and evidence."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

from schemas.certificates import Group
from schemas.crops import crop_name
from schemas.labels import (
    UNSETTLED,
    Flag,
    Outcome,
    PhotoState,
    Route,
    is_healthy,
    normalise,
)
from schemas.reasons import Reason
from schemas.rows import ClaimRow
from schemas.terms import Terms
from worker.claims import series
from worker.claims.flags import Cover, Place, flags_of
from worker.claims.records import ClaimPhoto, ListedRow, PhotoDay, best_day
from worker.claims.suggestion import ScoredPhoto, Suggestion, likeliest_crop, suggest
from worker.policy.rules import ActiveRules


@dataclass(frozen=True)
class ClaimPhotos:
    """The part of a `ClaimContext` that owes nothing to people's answers."""

    rules: ActiveRules
    claim: ClaimRow
    all_photos: Sequence[ClaimPhoto]
    manifest_rows: Sequence[ListedRow]

    @cached_property
    def photos(self) -> list[ClaimPhoto]:
        """The photos that count. Overwriting or deleting one does not withdraw it.

        Only one that was of no use is made good, by a later photo of this claim at the same path.
        """
        latest_at = {photo.key: photo.id for photo in self.all_photos}
        return [
            photo
            for photo in self.all_photos
            if photo.is_usable or photo.state == PhotoState.WAITING or latest_at[photo.key] == photo.id
        ]

    @cached_property
    def scored(self) -> list[ScoredPhoto]:
        """The usable photos, highest score first."""
        usable = (self._scored_photo(photo) for photo in self.photos if photo.is_usable)
        return sorted(usable, key=lambda photo: -photo.p_damaged)

    @cached_property
    def scored_as_another_crop(self) -> list[ClaimPhoto]:
        """The photos that were scored before the insured crop was known or corrected, while that can still matter."""
        if self.claim.status not in UNSETTLED:
            return []
        insured = crop_name(self.claim.insured_crop or "")
        stored = (photo for photo in self.photos if photo.is_usable and photo.is_stored)
        return [
            photo for photo in stored if photo.insured_crop is not None and crop_name(photo.insured_crop) != insured
        ]

    @cached_property
    def score(self) -> float | None:
        return series.series_score(self.in_order) if self.scored else None

    @cached_property
    def in_order(self) -> list[ScoredPhoto]:
        """The usable photos, oldest first."""
        return sorted(self.scored, key=lambda photo: (photo.day, photo.id))

    @cached_property
    def cover(self) -> Cover:
        claim = self.claim
        first_day, last_day = self.rules.seasons.get(normalise(claim.season or ""), (None, None))
        return Cover(claim.insured_crop, claim.season_start or first_day, claim.season_end or last_day, _place(claim))

    @cached_property
    def cover_ends_at(self) -> datetime | None:
        last_day = self.cover.last_day
        return datetime.combine(last_day, time.max, UTC) if last_day else None

    @cached_property
    def cover_runs(self) -> bool:
        return bool(self.cover_ends_at and self.rules.now < self.cover_ends_at and not self.claim.declared_complete)

    @cached_property
    def bundle(self) -> str:
        """The bundle that scored every photo, or "" if there were several."""
        names = {photo.bundle for photo in self.scored}
        return names.pop() if len(names) == 1 else ""

    @cached_property
    def crop(self) -> str:
        return self.claim.insured_crop or likeliest_crop(self.scored) or ""

    @cached_property
    def suggestion(self) -> Suggestion | None:
        return suggest(self.scored)

    @cached_property
    def single_photo(self) -> bool:
        return len({photo.sha256 for photo in self.photos if photo.is_usable}) == 1

    @cached_property
    def group(self) -> Group:
        return self.rules.group(self.crop, self.single_photo, self.claim.region or "")

    @cached_property
    def worst(self) -> ScoredPhoto | None:
        """The photo that best shows the suggested damage."""
        showing = self.suggestion.photo_ids if self.suggestion else ()
        damaged = [photo for photo in self.scored if photo.id in showing and photo.outcome == Outcome.DAMAGED]
        return max(damaged, key=self._covered_score_of, default=None)

    @cached_property
    def covered_score(self) -> float:
        """The chance that the claim shows covered damage, which the fast track compares with its threshold."""
        worst = self.worst
        return self._covered_score_of(worst) if worst and self.covers(worst.condition or "") else 0.0

    @cached_property
    def likely_loss(self) -> float:
        """The expected share of the crop lost to a covered peril, by which the queue is ordered."""
        return max(map(self._likely_loss_of, self.scored), default=0.5)

    @cached_property
    def flags(self) -> dict[int, list[Flag]]:
        """Each photo's flags, by its id."""
        return {photo.id: self._flags_of(photo) for photo in self.photos}

    @cached_property
    def claim_flags(self) -> list[Flag]:
        return sorted({flag for flags in self.flags.values() for flag in flags})

    @cached_property
    def evidence(self) -> str:
        """A hash of the photos and flags. An answer is given on it."""
        return self.evidence_of(self.photos)

    @cached_property
    def quiet_at(self) -> datetime:
        """When the claim counts as complete if no more photos come. A gap in a running season is no end."""
        last = max((photo.received_at for photo in self.photos), default=self.claim.created_at)
        if self.cover_ends_at and last <= self.cover_ends_at:
            return self.cover_ends_at
        return last + timedelta(days=self.rules.policy.quiet_days)

    @cached_property
    def terms(self) -> Terms:
        return self.rules.terms_of(self.claim.season, self.claim.terms_id)

    def covers(self, cause: str) -> bool:
        return self.terms.covers(cause, self.rules.peril_of(cause))

    def day_of(self, photo: ClaimPhoto) -> "PhotoDay":
        row = self._row_of_photo.get(photo.id)
        return best_day(photo.taken_at, row.date if row else None, photo.received_at)

    @cached_property
    def _row_of_photo(self) -> dict[int | None, ListedRow]:
        return {row.photo_id: row for row in self.manifest_rows}

    def evidence_of(self, photos: Sequence[ClaimPhoto]) -> str:
        contents = sorted({photo.sha256 or str(photo.id) for photo in photos})
        flags = sorted({flag for photo in photos for flag in self.flags.get(photo.id, ())})
        return hashlib.sha256(" ".join([*contents, *flags]).encode()).hexdigest()[:24]

    def too_little_evidence(self) -> Reason | None:
        blurred = sum(photo.state == PhotoState.DECIDED and not photo.is_usable for photo in self.photos)
        if blurred > series.MOST_UNJUDGED * len(self.photos):
            return Reason.SOME_UNUSABLE
        if not self.cover.last_day or self.claim.declared_complete or self.cover_runs:
            return None
        days = [photo.day for photo in self.in_order]
        return (
            None
            if series.covers_season(days, self.cover.last_day, self.rules.policy.photo_days)
            else Reason.TOO_LITTLE_EVIDENCE
        )

    def warns(self) -> bool:
        """Whether the model finds the plot likelier damaged than not."""
        if not any(photo.outcome != Outcome.UNRECOGNISED for photo in self.scored):
            return False
        return (self.score or 0) >= series.HIGHEST_TAU

    def _scored_photo(self, photo: ClaimPhoto) -> ScoredPhoto:
        assert photo.outcome and photo.bundle and photo.p_damaged is not None
        return ScoredPhoto(
            id=photo.id,
            day=self.day_of(photo).day,
            outcome=photo.outcome,
            p_damaged=photo.p_damaged,
            route=photo.route,
            view=photo.view,
            crop=photo.crop,
            condition=photo.condition,
            confidence=photo.confidence,
            conditions=photo.conditions,
            stage=photo.stage,
            extent=photo.extent,
            bundle=photo.bundle,
        )

    def _covered_score_of(self, photo: ScoredPhoto) -> float:
        conditions = (photo.conditions or {}).items()
        covered = sum(p for name, p in conditions if not is_healthy(name) and self.covers(name))
        return photo.p_damaged * min(1, covered)

    def _likely_loss_of(self, photo: ScoredPhoto) -> float:
        if photo.outcome == Outcome.UNRECOGNISED:
            return 0.5
        if photo.route == Route.DESCRIBED:
            # Its cause is a guess, and must not push a real loss down the queue.
            return photo.p_damaged
        chance = self._covered_score_of(photo) if photo.conditions else photo.p_damaged
        return chance if photo.extent is None else chance * max(10, photo.extent) / 100

    def _flags_of(self, photo: ClaimPhoto) -> list[Flag]:
        days, places = [photo.taken_at.date() if photo.taken_at else None], [_place(photo)]
        if row := self._row_of_photo.get(photo.id):
            days.append(row.date)
            places.append(_place(row))
        return flags_of(
            self.cover,
            self.rules.policy.far_km,
            reused=photo.reused,
            days=filter(None, days),
            places=filter(None, places),
            crop=None if photo.route == Route.DESCRIBED else photo.crop,
        )


def _place(row: ClaimRow | ClaimPhoto | ListedRow) -> Place | None:
    return None if row.latitude is None or row.longitude is None else (row.latitude, row.longitude)
