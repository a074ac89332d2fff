"""Claims keep their history and links, and photos their hash, their copy and their other places.

Claims that an earlier release had doubled are linked, which holds them from payment.
"""

import json
import unicodedata
from collections import defaultdict
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.history import protect

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
MOMENT = sa.DateTime(timezone=True)
OPEN_ROWS = sa.text("photo_id IS NULL OR by_name_alone")


def upgrade() -> None:
    _add_columns()
    links = _add_tables()
    op.execute("UPDATE photos SET sha256 = (SELECT sha256 FROM decisions WHERE decisions.id = photos.decision_id)")
    op.create_index("photos_sha256_ix", "photos", ["sha256"])
    _pair_exact_copies()
    now = datetime.now(UTC)
    found = {"double": _rekey_claims(), "split": _claims_that_lost_assessed_photos()}
    for kind, pairs in found.items():
        both_ways = sorted({*pairs, *((other, one) for one, other in pairs)})
        op.bulk_insert(
            links, [{"claim_id": one, "other_id": other, "kind": kind, "at": now} for one, other in both_ways]
        )
    has_history = "id IN (SELECT claim_id FROM assessments) OR id IN (SELECT claim_id FROM claim_links)"
    has_copy = "id IN (SELECT claim_id FROM photos JOIN copies ON copies.photo_id = photos.id)"
    refresh = sa.text(f"UPDATE claims SET due_at = :now WHERE NOT erased AND ({has_history} OR {has_copy})")
    op.execute(refresh.bindparams(sa.bindparam("now", now, MOMENT)))


def _add_columns() -> None:
    added: tuple[sa.Column[Any], ...] = (
        *(sa.Column(name, sa.Text()) for name in ("farmer_name", "payee", "sum_insured", "currency")),
        sa.Column("loss_reported", sa.Date()),
        sa.Column("plot_key", KEY),
        sa.Column("enrolled", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("merged_into", ID),
        sa.Column("terms_id", ID),
    )
    for column in added:
        op.add_column("claims", column)
    for name in ("plot_key", "merged_into"):
        op.create_index(f"claims_{name}_ix", "claims", [name])
    for name in ("sha256", "kept_in", "version_id"):
        op.add_column("photos", sa.Column(name, sa.Text()))
    op.add_column("manifest_rows", sa.Column("by_name_alone", sa.Boolean(), nullable=False, server_default=sa.false()))
    columns = ["name", "bucket", "prefix"]
    op.create_index(
        "manifest_rows_open_ix", "manifest_rows", columns, postgresql_where=OPEN_ROWS, sqlite_where=OPEN_ROWS
    )


def _add_tables() -> sa.Table:
    op.create_table(
        "other_places",
        sa.Column("id", ID, primary_key=True),
        sa.Column("photo_id", ID, sa.ForeignKey("photos.id"), nullable=False, index=True),
        sa.Column("bucket", KEY, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("presence", sa.Text(), nullable=False),
        sa.UniqueConstraint("bucket", "key", "version"),
    )
    op.create_table(
        "claim_changes",
        sa.Column("id", ID, primary_key=True),
        sa.Column("claim_id", ID, sa.ForeignKey("claims.id"), nullable=False, index=True),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("old", sa.Text()),
        sa.Column("new", sa.Text()),
    )
    op.create_table("erased_names", sa.Column("sha256", sa.Text(), primary_key=True))
    links = op.create_table(
        "claim_links",
        sa.Column("id", ID, primary_key=True),
        sa.Column("claim_id", ID, sa.ForeignKey("claims.id"), nullable=False, index=True),
        sa.Column("other_id", ID, sa.ForeignKey("claims.id"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", MOMENT, nullable=False),
    )
    protect("claim_links")
    protect("claim_changes", ["delete"])
    return links


def _pair_exact_copies() -> None:
    """Pairs each usable photo with the first of the same bytes, where that is in another claim."""
    first = "SELECT sha256, min(id) AS id FROM photos WHERE sha256 IS NOT NULL GROUP BY sha256 HAVING count(*) > 1"
    pairs = (
        f"FROM ({first}) f JOIN photos one ON one.id = f.id JOIN photos other ON other.sha256 = f.sha256 "
        "JOIN decisions d ON d.id = one.decision_id WHERE other.claim_id != one.claim_id AND d.p_damaged IS NOT NULL"
    )
    for order in ("one.id, other.id", "other.id, one.id"):
        op.execute(f"INSERT INTO copies (photo_id, other_id) SELECT {order} {pairs} ON CONFLICT DO NOTHING")


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _rekey_claims() -> set[tuple[int, int]]:
    """Gives claims the keys under which names are now compared. Returns the pairs that may be one claim."""
    connection = op.get_bind()
    rows = connection.execute(
        sa.text("SELECT id, key, name, plot, reason FROM claims WHERE NOT erased ORDER BY id")
    ).all()
    taken: set[str] = set()
    updates = []
    namesakes: dict[str, list[tuple[int, str]]] = defaultdict(list)
    # Of two that now have one key, it goes to the one that has photos.
    for row in sorted(rows, key=lambda row: row.reason == "empty"):
        key, name = row.key, _name_key(row.name)
        if key.startswith("claim:"):
            season = json.loads(key.removeprefix("claim:"))[1]
            key = "claim:" + json.dumps([name, season], ensure_ascii=False)
            key = f"retired:{row.id}" if key in taken else key
            taken.add(key)
            if row.reason != "empty":
                namesakes[name].append((row.id, season))
        updates.append({"id": row.id, "key": key, "name": name, "plot": _name_key(row.plot) if row.plot else None})
    if updates:
        op.execute("UPDATE claims SET key = 'retired:' || id WHERE key LIKE 'claim:%'")
        rekey = "UPDATE claims SET key = :key, search_name = :name, plot_key = :plot WHERE id = :id"
        connection.execute(sa.text(rekey), updates)
    return {
        (one, other)
        for claims in namesakes.values()
        for (one, season), (other, other_season) in combinations(claims, 2)
        if season == other_season or not season or not other_season
    }


def _claims_that_lost_assessed_photos() -> set[tuple[int, int]]:
    """Each claim whose assessed photos are now in another, with that other."""
    if op.get_bind().dialect.name == "postgresql":
        each = "json_array_elements_text(a.photo_ids) AS listed(value)"
    else:
        each = "json_each(a.photo_ids) AS listed"
    moved = (
        f"SELECT DISTINCT a.claim_id, p.claim_id FROM assessments a CROSS JOIN {each} "
        "JOIN photos p ON p.id = CAST(listed.value AS BIGINT) WHERE p.claim_id != a.claim_id"
    )
    return {(row[0], row[1]) for row in op.get_bind().execute(sa.text(moved))}
