"""Everything recorded about one claim, and the facts that follow from it. `queries.py` loads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from schemas.labels import (
    CONCLUSIVE,
    GroupedBy,
    Outcome,
    PaymentDecision,
    PhotoState,
    Task,
)
from schemas.perils import cause_key, peril_named
from schemas.reasons import Reason
from schemas.review import Loss
from schemas.rows import AppealRow, AssessmentRow, AuditRow, PaymentDecisionRow, QueueRow
from worker.claims import series
from worker.claims.answers import EXTENT_TOLERANCE, Answer
from worker.claims.photos import ClaimPhotos
from worker.claims.records import Relation
from worker.claims.settlement import FoundLoss, MoneyFacts, Transfer
from worker.claims.status import ClaimFacts, SinceAnswer
from worker.policy.rules import CLEARING, FAST_TRACK

# After this long an unanswered audit stops hiding the model's answer. Calibration still counts it, as a possible miss.
AUDIT_LIFE = timedelta(days=30)
CONFLICTS_NAMED = 5


@dataclass(frozen=True)
class ClaimContext(ClaimPhotos):
    """One claim at one moment. To change what is recorded about it, make another with `dataclasses.replace`."""

    assessments: Sequence[AssessmentRow]
    appeals: Sequence[AppealRow]
    audit: AuditRow | None
    queued: QueueRow | None
    relations: Sequence[Relation] = ()
    # Its own, and those of the claims that were merged into it.
    transfers: Sequence[Transfer] = ()
    payment_decision: PaymentDecisionRow | None = None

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
            too_little_evidence=self.too_little_evidence(),
            unknown_to_model=series.unknown_to_model(self.in_order),
            warning=self.cover_runs and self.warns(),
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

    def _since(self, answer: AssessmentRow) -> SinceAnswer:
        seen_ids = set(answer.photo_ids)
        has_changed = answer.evidence != self.evidence
        seen = [photo for photo in self.all_photos if photo.id in seen_ids]
        was_regrouped = any(relation.linked_at and relation.linked_at > answer.at for relation in self.relations)
        is_reported_anew = self.claim.loss_reported not in (None, answer.loss_reported)
        return SinceAnswer(
            undermined=has_changed and (was_regrouped or self.evidence_of(seen) != answer.evidence),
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


def _answer(row: AssessmentRow) -> Answer:
    causes = frozenset(peril_named(loss.cause) or cause_key(loss.cause) for loss in row.losses)
    extent = None if row.extent is None else sum(loss.extent or 0 for loss in row.losses)
    return Answer(row.id, Task(row.task), row.finding, causes, extent, row.wants_second_opinion, row.evidence)
