"""Photo rows and claim rows, as `score --out` and `export` write them."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Outcome, PhotoState, StorageState
from schemas.reasons import REASON_WORDS, Reason
from schemas.review import Label, Loss, Visit, Watched
from schemas.tables.claims import assessments, claims
from schemas.tables.ledger import decisions, manifest_rows, photos
from schemas.tables.payments import payments
from worker.claims.queries import NOT_RETURNED
from worker.db.database import Query, in_values
from worker.db.photo_queries import PHOTOS_WITH_DECISION, PLACES
from worker.intake.places import under
from worker.storage.sources import Source, address

CLAIM_FIELDS = ("plot", "farmer", "season", "insured_crop", "region", "submitter")
ACCOUNT_FIELDS = (
    *("farmer_name", "payee", "sum_insured", "currency", "loss_reported"),
    *("payment", "entitlement", "paid", "due", "why_unpaid"),
)
PHOTO_COLUMNS = (
    *("photo", "claim", "outcome", "reason", "p_damaged", "tau", "crop", "condition", "confidence", "route"),
    *("stage", "extent", "flags", "model", "claim_status", "claim_id", "state", "presence", "sha256", "runtime"),
    *("tau_version", "received_at", "decided_at", "taken_at", "date", *CLAIM_FIELDS, "view"),
)
CLAIM_COLUMNS = (
    *("claim", "claim_id", "status", "reason", "photos", "score", "crop", "flags", *CLAIM_FIELDS),
    *("finding", "cause", "stage", "extent", "assessed_at", "payment_batch", "tau_version", "source", "created_at"),
    *("assessed_crop", "other_causes", "loss_date", "photo_marks", *ACCOUNT_FIELDS, "merged_into"),
)
# A failed photo has no decision, and whoever reads a report still needs to know that it must be sent again.
OUTCOME = sa.case((photos.c.state == PhotoState.FAILED.value, Outcome.UNREADABLE.value), else_=decisions.c.outcome)
Report = tuple[Sequence[str], Iterator[dict[str, Any]]]


@dataclass(frozen=True)
class Filters:
    """Which rows to report. With a source, only the photos that it holds now, named by their path under it."""

    source: Source | None = None
    claim: str | None = None
    status: str | None = None
    outcome: str | None = None
    state: str | None = None
    crop: str | None = None
    region: str | None = None
    season: str | None = None
    flagged: bool = False
    since: datetime | None = None
    until: datetime | None = None

    def of_claims(self) -> list[sa.ColumnElement[bool]]:
        exact = {claims.c.name: self.claim, claims.c.status: self.status}
        any_case = {claims.c.crop: self.crop, claims.c.region: self.region, claims.c.season: self.season}
        return [column == value for column, value in exact.items() if value] + [
            sa.func.lower(column) == sa.func.lower(value) for column, value in any_case.items() if value
        ]

    def among(self, connection: Connection, rows: Iterable[Visit | Watched]) -> Iterable[Visit | Watched]:
        """Those rows whose claims pass the filters."""
        chosen = set(connection.scalars(sa.select(claims.c.id).where(*self.choosing_claims())))
        return (row for row in rows if row.claim_id in chosen)

    def choosing_claims(self) -> list[sa.ColumnElement[bool]]:
        """The conditions on claims, and that they have a photo which meets those on photos."""
        if not (of_photos := self.of_photos()):
            return self.of_claims()
        with_photo = sa.select(photos.c.claim_id).select_from(PHOTOS_WITH_DECISION).where(*of_photos)
        return [*self.of_claims(), claims.c.id.in_(with_photo)]

    def of_photos(self) -> list[sa.ColumnElement[bool]]:
        wanted = (
            photos.c.id.in_(sa.select(PLACES.c.photo_id).where(is_held_by(self.source))) if self.source else None,
            OUTCOME.in_([self.outcome]) if self.outcome else None,
            photos.c.state == self.state if self.state else None,
            photos.c.flags != "" if self.flagged else None,
            photos.c.received_at >= self.since if self.since else None,
            photos.c.received_at <= self.until if self.until else None,
        )
        return [condition for condition in wanted if condition is not None]


def is_held_by(source: Source) -> sa.ColumnElement[bool]:
    """Whether one of `PLACES` is a file that the source holds now."""
    return under(PLACES, source) & (PLACES.c.presence == StorageState.PRESENT)


def photo_rows(connection: Connection, filters: Filters) -> Report:
    """A row for each photo. With a source, a row for each of its files."""
    place = PLACES if filters.source else photos
    listed = manifest_rows.alias("listed")
    own_row = sa.select(sa.func.max(listed.c.id)).where(listed.c.photo_id == photos.c.id).correlate(photos)
    query = (
        sa.select(
            *place.c["bucket", "key", "presence"],
            *photos.c["claim_id", "state", "flags", "received_at", "taken_at"],
            OUTCOME.label("outcome"),
            sa.func.coalesce(decisions.c.reason, photos.c.error).label("reason"),
            *decisions.c["p_damaged", "tau", "crop", "condition", "confidence", "route", "stage", "extent"],
            *decisions.c["sha256", "runtime", "decided_at", "view"],
            decisions.c.bundle.label("model"),
            decisions.c.tau_version_id.label("tau_version"),
            claims.c.name.label("claim"),
            claims.c.status.label("claim_status"),
            *claims.c[CLAIM_FIELDS],
            *manifest_rows.c["date", "extra"],
        )
        .select_from(PHOTOS_WITH_DECISION.join(claims, claims.c.id == photos.c.claim_id))
        .outerjoin(manifest_rows, manifest_rows.c.id == own_row.scalar_subquery())
        .where(*filters.of_claims(), *replace(filters, source=None).of_photos())
    )
    if filters.source:
        query = query.join(PLACES, PLACES.c.photo_id == photos.c.id).where(is_held_by(filters.source))
    kept = query.with_only_columns(manifest_rows.c.extra).where(manifest_rows.c.id.is_not(None))
    columns, rows = _with_extras(connection, query.order_by(place.c.bucket, place.c.key), kept, PHOTO_COLUMNS)

    def name(row: dict[str, Any]) -> str:
        return str(
            row["key"].removeprefix(filters.source.prefix) if filters.source else address(row["bucket"], row["key"])
        )

    return columns, (row | {"photo": name(row)} for row in rows)


def claim_query() -> Query:
    last_batch = sa.select(sa.func.max(payments.c.batch_id)).where(payments.c.claim_id == claims.c.id, NOT_RETURNED)
    return (
        sa.select(
            claims.c.name.label("claim"),
            claims.c.id.label("claim_id"),
            *claims.c["status", "reason", "photos", "score", "crop", "flags", "source", "created_at", "extra"],
            *claims.c[CLAIM_FIELDS],
            claims.c.decided_under.label("tau_version"),
            *assessments.c["finding", "cause", "stage", "extent"],
            assessments.c.at.label("assessed_at"),
            last_batch.scalar_subquery().label("payment_batch"),
            assessments.c.crop.label("assessed_crop"),
            *assessments.c["other_causes", "loss_date", "photo_labels"],
            *claims.c[*ACCOUNT_FIELDS, "merged_into"],
        )
        .select_from(claims.outerjoin(assessments, assessments.c.id == claims.c.assessment_id))
        .where(claims.c.reason != Reason.EMPTY)
    )


def claim_rows(connection: Connection, filters: Filters) -> Report:
    query = claim_query().where(*filters.choosing_claims())
    kept = query.with_only_columns(claims.c.extra).where(claims.c.extra.is_not(None))
    columns, rows = _with_extras(connection, query.order_by(claims.c.id), kept, CLAIM_COLUMNS)

    def in_words(row: dict[str, Any]) -> dict[str, Any]:
        return row | {
            "reason": REASON_WORDS[row["reason"]],
            "other_causes": losses_in_words(Loss(**loss) for loss in row["other_causes"] or ()) or None,
            "photo_marks": marks_in_words(connection, row["photo_labels"] or {}) or None,
        }

    return columns, map(in_words, rows)


def losses_in_words(losses: Iterable[Loss]) -> str:
    return "; ".join(loss.cause if loss.extent is None else f"{loss.cause} {loss.extent}%" for loss in losses)


def marks_in_words(connection: Connection, labels: Mapping[Any, Any]) -> str:
    """What an assessment says of single photos, such as "a.jpg: drought 40%; b.jpg: retake"."""
    if not labels:
        return ""
    label_of = {int(photo_id): Label.model_validate(label) for photo_id, label in labels.items()}
    named = sa.select(photos.c.id, photos.c.key).where(in_values(connection, photos.c.id, label_of))
    marks = []
    for photo_id, key in connection.execute(named.order_by(photos.c.id)):
        label = label_of[photo_id]
        found = losses_in_words([Loss(cause=label.cause, extent=label.extent)]) if label.cause else label.finding
        marks.append(f"{posixpath.basename(key)}: {found}")
    return "; ".join(marks)


def _with_extras(connection: Connection, query: Query, extras: Query, own: Sequence[str]) -> Report:
    """Adds the manifests' other columns, as they were given."""
    stream = {"yield_per": 2000}
    found = (header for extra in connection.scalars(extras.execution_options(**stream)) for header in extra)
    taken = {*own, *query.selected_columns.keys()} - {"extra"}
    names = {header: f"manifest_{header}" if header in taken else header for header in dict.fromkeys(found)}

    def rows() -> Iterator[dict[str, Any]]:
        result = connection.execute(query.execution_options(**stream))
        keys = list(result.keys())
        for values in result:
            row = dict(zip(keys, values, strict=True))
            yield row | {names.get(header, ""): cell for header, cell in (row.pop("extra") or {}).items()}

    return [*own, *names.values()], rows()
