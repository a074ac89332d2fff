"""Everything recorded about a claim, loaded for many claims at once, and what follows from it."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime, timedelta
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import Group
from schemas.crops import crop_name
from schemas.labels import (
    UNSETTLED,
    Finding,
    Flag,
    GroupedBy,
    Outcome,
    PhotoState,
    Route,
    StorageState,
    Task,
    is_healthy,
    normalise,
)
from schemas.reasons import Reason
from schemas.tables.claims import appeals, assessments, claims, retractions, review_queue
from schemas.tables.governance import audits
from schemas.tables.ledger import copies, decisions, manifest_rows, photos
from worker.claims.flags import Cover, flags_of
from worker.claims.status import Answer, ClaimFacts
from worker.claims.suggestion import ScoredPhoto, Suggestion, likeliest_crop, suggest
from worker.db import database
from worker.db.database import Query, Record, in_values, records
from worker.policy.rules import CLEARING, FAST_TRACK, ActiveRules

# After this long an unanswered audit stops hiding the model's answer. Calibration still counts it, as a possible miss.
AUDIT_LIFE = timedelta(days=30)
CONCLUSIVE = (Finding.HEALTHY, Finding.DAMAGED)
SCORED_FIELDS = [field.name for field in fields(ScoredPhoto) if field.name != "day"]

_other = photos.alias("other")
_reused = sa.exists().where(
    copies.c.photo_id == photos.c.id, _other.c.id == copies.c.other_id, _other.c.claim_id != photos.c.claim_id
)
_decided = sa.and_(decisions.c.id == photos.c.decision_id, photos.c.state == PhotoState.DECIDED.value)
PHOTOS = (
    sa.select(
        *photos.c["id", "claim_id", "key", "presence", "state", "error", "received_at", "flags"],
        *photos.c["taken_at", "latitude", "longitude"],
        *decisions.c["sha256", "bundle", "outcome", "reason", "p_damaged", "crop", "condition", "conditions"],
        *decisions.c["confidence", "stage", "extent", "route", "view", "tau", "insured_crop"],
        _reused.label("reused"),
    )
    .select_from(photos.outerjoin(decisions, _decided))
    .order_by(photos.c.id)
)
UNRETRACTED_ASSESSMENTS = (
    sa.select(assessments)
    .where(~sa.exists().where(retractions.c.assessment_id == assessments.c.id))
    .order_by(assessments.c.id)
)


@dataclass
class ClaimContext:
    rules: ActiveRules
    claim: Record
    all_photos: Sequence[Record]
    manifest_rows: Sequence[Record]
    assessments: Sequence[Record]
    appeals: Sequence[Record]
    audit: Record | None
    queued: Record | None

    @cached_property
    def photos(self) -> list[Record]:
        """Overwriting or deleting a photo does not withdraw it. Only a useless one is made good by its replacement."""
        return [
            p for p in self.all_photos if p.presence != StorageState.REPLACED or p.p_damaged is not None or _waits(p)
        ]

    @cached_property
    def judged(self) -> list[Record]:
        """The photos that have a score, highest first."""
        return sorted((p for p in self.photos if p.p_damaged is not None), key=lambda photo: -photo.p_damaged)

    @cached_property
    def scored_as_another_crop(self) -> list[Record]:
        """The photos that were scored before the insured crop was known or corrected, while that can still matter."""
        if self.claim.status not in UNSETTLED:
            return []
        told = (p for p in self.judged if p.insured_crop is not None and p.presence == StorageState.PRESENT)
        return [photo for photo in told if crop_name(photo.insured_crop) != crop_name(self.claim.insured_crop or "")]

    @cached_property
    def score(self) -> float | None:
        return float(self.judged[0].p_damaged) if self.judged else None

    @cached_property
    def bundle(self) -> str:
        """Empty unless one bundle scored every photo."""
        return str(names.pop()) if len(names := {photo.bundle for photo in self.judged}) == 1 else ""

    @cached_property
    def scored(self) -> list[ScoredPhoto]:
        return [
            ScoredPhoto(day=self.day_of(photo)[0], **{name: getattr(photo, name) for name in SCORED_FIELDS})
            for photo in self.judged
        ]

    @cached_property
    def crop(self) -> str:
        return str(self.claim.insured_crop or likeliest_crop(self.scored) or "")

    @cached_property
    def suggestion(self) -> Suggestion | None:
        return suggest(self.scored)

    @cached_property
    def single_photo(self) -> bool:
        return len({photo.sha256 for photo in self.judged}) == 1

    @cached_property
    def group(self) -> Group:
        return self.rules.group(self.crop, self.single_photo, self.claim.region or "")

    @cached_property
    def worst(self) -> Record | None:
        """The photo that best shows the suggested damage."""
        showing = self.suggestion.photo_ids if self.suggestion else ()
        damaged = [photo for photo in self.judged if photo.id in showing and photo.outcome == Outcome.DAMAGED]
        return max(damaged, key=self.covered_score_of, default=None)

    @cached_property
    def covered_score(self) -> float:
        worst = self.worst
        return self.covered_score_of(worst) if worst and self.rules.policy.covers(worst.condition) else 0.0

    def covered_score_of(self, photo: Record) -> float:
        conditions = (photo.conditions or {}).items()
        covered = sum(p for name, p in conditions if not is_healthy(name) and self.rules.policy.covers(name))
        return float(photo.p_damaged * min(1, covered))

    @cached_property
    def likely_loss(self) -> float:
        def loss(photo: Record) -> float:
            if photo.outcome == Outcome.UNRECOGNISED:
                return 0.5
            if photo.route == Route.DESCRIBED:
                # Its cause is a guess, and must not push a real loss down the queue.
                return float(photo.p_damaged)
            chance = self.covered_score_of(photo) if photo.conditions else photo.p_damaged
            return float(chance * (1 if photo.extent is None else max(10, photo.extent) / 100))

        return max(map(loss, self.judged), default=0.5)

    @cached_property
    def listed(self) -> dict[int, Record]:
        return {row.photo_id: row for row in self.manifest_rows}

    def day_of(self, photo: Record) -> tuple[date, str]:
        row = self.listed.get(photo.id)
        return best_day(photo, row.date if row else None)

    @cached_property
    def flags(self) -> dict[int, list[Flag]]:
        claim, policy = self.claim, self.rules.policy
        seasons = {normalise(name): days for name, days in policy.seasons.items()}
        first_day, last_day = seasons.get(normalise(claim.season or ""), (None, None))
        plot = None if claim.latitude is None else (claim.latitude, claim.longitude)
        cover = Cover(claim.insured_crop, claim.season_start or first_day, claim.season_end or last_day, plot)

        def of(photo: Record, row: Record | None) -> list[Flag]:
            days = [day for day in (photo.taken_at and photo.taken_at.date(), row and row.date) if day]
            places = [(at.latitude, at.longitude) for at in (photo, row) if at and at.latitude is not None]
            crop = None if photo.route == Route.DESCRIBED else photo.crop
            return flags_of(cover, policy.far_km, reused=photo.reused, days=days, places=places, crop=crop)

        return {photo.id: of(photo, self.listed.get(photo.id)) for photo in self.photos}

    @cached_property
    def claim_flags(self) -> list[Flag]:
        return sorted({flag for flags in self.flags.values() for flag in flags})

    @cached_property
    def evidence(self) -> str:
        """Names what there is to look at. An answer holds only while this stays the same."""
        contents = sorted({photo.sha256 or str(photo.id) for photo in self.photos})
        return hashlib.sha256(" ".join([*contents, *self.claim_flags]).encode()).hexdigest()[:24]

    @cached_property
    def quiet_at(self) -> datetime:
        last: datetime = max((photo.received_at for photo in self.photos), default=self.claim.created_at)
        return last + timedelta(days=self.rules.policy.quiet_days)

    @cached_property
    def by_people(self) -> list[Record]:
        return [assessment for assessment in self.assessments if assessment.user_id]

    @cached_property
    def open_appeal(self) -> Record | None:
        answered = {assessment.appeal_id for assessment in self.by_people}
        return next((appeal for appeal in self.appeals if appeal.id not in answered), None)

    @cached_property
    def audit_pending(self) -> bool:
        if not self.audit or self.rules.now >= self.audit.drawn_at + AUDIT_LIFE:
            return False
        return not any(assessment.blind and assessment.finding in CONCLUSIVE for assessment in self.by_people)

    @cached_property
    def facts(self) -> ClaimFacts:
        certified = self.bundle == self.rules.bundle
        fast_track = self.rules.fast_tracks.get(self.group) if certified else None
        return ClaimFacts(
            outcomes={Outcome(photo.outcome) for photo in self.judged},
            unusable=sum(photo.outcome is not None and photo.p_damaged is None for photo in self.photos),
            failed=sum(photo.state == PhotoState.FAILED for photo in self.photos),
            waiting=sum(map(_waits, self.photos)),
            missing=sum(row.photo_id is None for row in self.manifest_rows),
            flagged=bool(self.claim_flags),
            stands_alone=self.claim.tie == GroupedBy.ALONE,
            quiet=self.rules.now >= self.quiet_at,
            declared_complete=self.claim.declared_complete,
            score=self.score,
            tau=self.rules.taus.get(self.group) if certified else None,
            passes_fast_track=fast_track is not None and self.covered_score > fast_track,
            drawn_for_audit=self.audit is not None,
            audit_pending=self.audit_pending,
            answers=[answer_of(assessment) for assessment in self.by_people if assessment.evidence == self.evidence],
            ever_answered=bool(self.by_people),
            appealed=self.open_appeal is not None,
            settled_by_machine=self._settled_by_machine(),
        )

    def _settled_by_machine(self) -> Reason | None:
        claim = self.claim
        if claim.decided_under is None:
            return None
        track = FAST_TRACK if claim.reason == Reason.FAST_TRACK else CLEARING
        if (
            claim.reason == Reason.REVOKED
            or (claim.decided_under, claim.certificate_group, track) in self.rules.revoked
        ):
            return Reason.REVOKED
        settled = claim.reason in (Reason.CLEARED, Reason.FAST_TRACK) and claim.evidence == self.evidence
        return Reason(claim.reason) if settled else None


def best_day(photo: Record, listed: date | None) -> tuple[date, str]:
    """The best that is known of when a photo was taken, and how it is known."""
    if photo.taken_at:
        return photo.taken_at.date(), "taken"
    return (listed, "listed") if listed else (photo.received_at.date(), "received")


def _waits(photo: Record) -> bool:
    return bool(photo.state == PhotoState.WAITING)


def answer_of(row: Record) -> Answer:
    return Answer(row.id, Task(row.task), Finding(row.finding), row.cause, row.extent, row.wants_second_opinion)


def audit_answers(connection: Connection, among_claims: Query) -> dict[int, Record]:
    """An audit's label is its claim's first conclusive blind answer."""
    blind = (assessments.c.blind, assessments.c.finding.in_(CONCLUSIVE), assessments.c.claim_id.in_(among_claims))
    return {answer.claim_id: answer for answer in reversed(records(connection, UNRETRACTED_ASSESSMENTS.where(*blind)))}


def load_claims(connection: Connection, ids: Collection[int], lock: bool = False) -> list[Record]:
    """Whoever changes a claim or its photos locks the claim first, in order of id."""
    query = sa.select(claims).where(in_values(connection, claims.c.id, ids)).order_by(claims.c.id)
    if not lock:
        return records(connection, query)
    database.lock(connection, database.TAU_LOCK, shared=True)
    return records(connection, query.with_for_update(key_share=True))


def load_contexts(connection: Connection, found: Sequence[Record], rules: ActiveRules) -> list[ClaimContext]:
    ids = [claim.id for claim in found]

    def by_claim(query: Query, table: sa.Table) -> dict[int, list[Record]]:
        grouped = defaultdict(list)
        for row in records(connection, query.where(in_values(connection, table.c.claim_id, ids))):
            grouped[row.claim_id].append(row)
        return grouped

    listed = sa.select(*manifest_rows.c["claim_id", "photo_id", "date", "latitude", "longitude"])
    lists = (
        by_claim(PHOTOS, photos),
        by_claim(listed, manifest_rows),
        by_claim(UNRETRACTED_ASSESSMENTS, assessments),
        by_claim(sa.select(appeals).order_by(appeals.c.id), appeals),
    )
    drawn, queued = by_claim(sa.select(audits), audits), by_claim(sa.select(review_queue), review_queue)
    return [
        ClaimContext(
            rules,
            claim,
            lists[0][claim.id],
            lists[1][claim.id],
            lists[2][claim.id],
            lists[3][claim.id],
            next(iter(drawn[claim.id]), None),
            next(iter(queued[claim.id]), None),
        )
        for claim in found
    ]
