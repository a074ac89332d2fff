"""Everything recorded about one claim, and the facts that follow from it. `queries.py` loads it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

from schemas.certificates import Group
from schemas.crops import crop_name
from schemas.labels import (
    CONCLUSIVE,
    UNSETTLED,
    Flag,
    GroupedBy,
    Outcome,
    PaymentDecision,
    PhotoState,
    Route,
    Task,
    is_healthy,
    normalise,
)
from schemas.perils import cause_key, peril_named
from schemas.reasons import Reason
from schemas.review import Loss
from schemas.rows import AppealRow, AssessmentRow, AuditRow, ClaimRow, PaymentDecisionRow, QueueRow
from schemas.terms import Terms
from worker.claims import series
from worker.claims.answers import EXTENT_TOLERANCE, Answer
from worker.claims.flags import Cover, Place, flags_of
from worker.claims.records import ClaimPhoto, ListedRow, PhotoDay, Relation, best_day
from worker.claims.settlement import FoundLoss, MoneyFacts, Transfer
from worker.claims.status import ClaimFacts, SinceAnswer
from worker.claims.suggestion import ScoredPhoto, Suggestion, likeliest_crop, suggest
from worker.policy.rules import CLEARING, FAST_TRACK, ActiveRules

# After this long an unanswered audit stops hiding the model's answer. Calibration still counts it, as a possible miss.
AUDIT_LIFE = timedelta(days=30)
CONFLICTS_NAMED = 5


@dataclass(frozen=True)
class ClaimContext:
    """One claim at one moment. To change what is recorded about it, make another with `dataclasses.replace`."""

    rules: ActiveRules
    claim: ClaimRow
    all_photos: Sequence[ClaimPhoto]
    manifest_rows: Sequence[ListedRow]
    assessments: Sequence[AssessmentRow]
    appeals: Sequence[AppealRow]
    audit: AuditRow | None
    queued: QueueRow | None
    relations: Sequence[Relation] = ()
    # Its own, and those of the claims that were merged into it.
    transfers: Sequence[Transfer] = ()
    payment_decision: PaymentDecisionRow | None = None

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
        return self._evidence_of(self.photos)

    @cached_property
    def quiet_at(self) -> datetime:
        """When the claim counts as complete if no more photos come. A gap in a running season is no end."""
        last = max((photo.received_at for photo in self.photos), default=self.claim.created_at)
        if self.cover_ends_at and last <= self.cover_ends_at:
            return self.cover_ends_at
        return last + timedelta(days=self.rules.policy.quiet_days)

    @cached_property
    def by_people(self) -> list[AssessmentRow]:
        """The assessments, without those of the fast track."""
        return [assessment for assessment in self.assessments if assessment.user_id]

    @cached_property
    def open_appeal(self) -> AppealRow | None:
        answered = {assessment.appeal_id for assessment in self.by_people}
        return next((appeal for appeal in self.appeals if appeal.id not in answered), None)

    @cached_property
    def audit_pending(self) -> bool:
        if not self.audit or self.rules.now >= self.audit.drawn_at + AUDIT_LIFE:
            return False
        return not any(one.ends_audit or (one.blind and one.finding in CONCLUSIVE) for one in self.by_people)

    @cached_property
    def facts(self) -> ClaimFacts:
        """What `claim_status` decides from."""
        certified = self.bundle == self.rules.bundle
        # The fast track was certified for the policy's perils.
        has_usual_perils = self.terms.uncovered_perils == self.rules.policy.uncovered_perils
        fast_track = self.rules.fast_tracks.get(self.group) if certified and has_usual_perils else None
        return ClaimFacts(
            outcomes={photo.outcome for photo in self.scored},
            unusable=sum(photo.state == PhotoState.DECIDED and not photo.is_usable for photo in self.photos),
            failed=sum(photo.state == PhotoState.FAILED for photo in self.photos),
            waiting=sum(photo.state == PhotoState.WAITING for photo in self.photos),
            missing=sum(row.photo_id is None for row in self.manifest_rows),
            flagged=bool(self.claim_flags),
            stands_alone=self.claim.tie == GroupedBy.ALONE,
            cover_runs=self.cover_runs,
            quiet=self.rules.now >= self.quiet_at,
            too_little_evidence=self._too_little_evidence(),
            unknown_to_model=series.unknown_to_model(self.in_order),
            warning=self.cover_runs and self._warns(),
            reviews_warnings=self.rules.policy.review_warnings,
            declared_complete=self.claim.declared_complete,
            score=self.score,
            tau=self.rules.taus.get(self.group) if certified else None,
            passes_fast_track=fast_track is not None and self.covered_score > fast_track,
            drawn_for_audit=self.audit is not None,
            audit_pending=self.audit_pending,
            being_reviewed=bool(self.queued and self.queued.holder(self.rules.now)),
            answers=list(map(_answer, self.by_people)),
            since_answer=self._since(self.by_people[-1]) if self.by_people else SinceAnswer(),
            enrolled=self.claim.enrolled,
            merged=self.claim.merged_into is not None,
            regrouped=any(relation.linked_at for relation in self.relations),
            loss_reported=self.claim.loss_reported is not None,
            appealed=self.open_appeal is not None,
            settled_by_machine=self._settled_by_machine(),
        )

    @cached_property
    def terms(self) -> Terms:
        return self.rules.terms_of(self.claim.season, self.claim.terms_id)

    def covers(self, cause: str) -> bool:
        return self.terms.covers(cause, self.rules.peril_of(cause))

    def money_facts(self, settled: bool, losses: Sequence[Loss]) -> MoneyFacts:
        """What `settle` decides from, given the claim's final assessment."""
        decided = self.payment_decision
        reason_for = {decided.decision: decided.reason} if decided else {}
        conflicts = list(dict.fromkeys(relation.why for relation in self.relations if relation.needs_ruling))
        return MoneyFacts(
            settled=settled,
            losses=[FoundLoss(loss.cause, self.rules.peril_of(loss.cause), loss.extent) for loss in losses],
            terms=self.terms,
            sum_insured=self.claim.sum_insured,
            currency=self.claim.currency,
            transfers=self.transfers,
            held_because=reason_for.get(PaymentDecision.HOLD),
            not_payable_because=reason_for.get(PaymentDecision.NOT_PAYABLE),
            conflicts=[*conflicts[:CONFLICTS_NAMED], "A supervisor must rule on that."] if conflicts else [],
        )

    def day_of(self, photo: ClaimPhoto) -> "PhotoDay":
        row = self._row_of_photo.get(photo.id)
        return best_day(photo.taken_at, row.date if row else None, photo.received_at)

    @cached_property
    def _row_of_photo(self) -> dict[int | None, ListedRow]:
        return {row.photo_id: row for row in self.manifest_rows}

    def _evidence_of(self, photos: Sequence[ClaimPhoto]) -> str:
        contents = sorted({photo.sha256 or str(photo.id) for photo in photos})
        flags = sorted({flag for photo in photos for flag in self.flags.get(photo.id, ())})
        return hashlib.sha256(" ".join([*contents, *flags]).encode()).hexdigest()[:24]

    def _since(self, answer: AssessmentRow) -> SinceAnswer:
        seen_ids = set(answer.photo_ids)
        has_changed = answer.evidence != self.evidence
        seen = [photo for photo in self.all_photos if photo.id in seen_ids]
        was_regrouped = any(relation.linked_at and relation.linked_at > answer.at for relation in self.relations)
        is_reported_anew = self.claim.loss_reported not in (None, answer.loss_reported)
        return SinceAnswer(
            undermined=has_changed and (was_regrouped or self._evidence_of(seen) != answer.evidence),
            later_photos=has_changed,
            usable_photo=any(photo.id not in seen_ids for photo in self.scored),
            new_damage=has_changed and self._shows_more_than(answer),
            # A loss that was found in these very photos needs no second look for being reported.
            loss_reported=is_reported_anew and (has_changed or not answer.losses),
        )

    def _shows_more_than(self, answer: AssessmentRow) -> bool:
        """Whether a later photo shows another peril than the answer, or a clearly greater extent."""
        seen_ids, peril_of = set(answer.photo_ids), self.rules.peril_of
        damaged = [photo for photo in self.scored if photo.outcome == Outcome.DAMAGED]
        later = [photo for photo in damaged if photo.id not in seen_ids]
        if not answer.losses:
            return bool(later)
        # The person has already weighed what the model said of the earlier photos.
        seen = [photo for photo in damaged if photo.id in seen_ids]
        perils = {peril_of(loss.cause) for loss in answer.losses} | {peril_of(photo.condition or "") for photo in seen}
        extent = max([sum(loss.extent or 0 for loss in answer.losses), *(photo.extent or 0 for photo in seen)])
        return any(
            peril_of(photo.condition or "") not in perils or (photo.extent or 0) > extent + EXTENT_TOLERANCE
            for photo in later
        )

    def _too_little_evidence(self) -> Reason | None:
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

    def _warns(self) -> bool:
        """Whether the model sees damage that has lasted, or that has only just come."""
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

    def _settled_by_machine(self) -> Reason | None:
        claim = self.claim
        if claim.decided_under is None:
            return None
        track = FAST_TRACK if claim.reason == Reason.FAST_TRACK else CLEARING
        certificate = (claim.decided_under, claim.certificate_group, track)
        if claim.reason == Reason.REVOKED or certificate in self.rules.revoked:
            return Reason.REVOKED
        settled = claim.reason in (Reason.CLEARED, Reason.FAST_TRACK) and claim.evidence == self.evidence
        return claim.reason if settled else None


def _place(row: ClaimRow | ClaimPhoto | ListedRow) -> Place | None:
    return None if row.latitude is None or row.longitude is None else (row.latitude, row.longitude)


def _answer(row: AssessmentRow) -> Answer:
    causes = frozenset(peril_named(loss.cause) or cause_key(loss.cause) for loss in row.losses)
    extent = None if row.extent is None else sum(loss.extent or 0 for loss in row.losses)
    return Answer(row.id, Task(row.task), row.finding, causes, extent, row.wants_second_opinion, row.evidence)
