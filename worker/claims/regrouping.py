"""Moves photos between claims, and merges and links claims. Callers hold the intake lock."""

from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, LinkKind, PaymentDecision
from schemas.rows import ClaimRow, LinkRow, PaymentDecisionRow
from schemas.tables.claims import assessments, claim_folders, claim_links, claims
from schemas.tables.ledger import manifest_rows, photos
from schemas.tables.payments import payment_decisions
from worker import clock
from worker.claims.corrections import ATTRIBUTES, Change, apply_changes
from worker.claims.identity import retired_key
from worker.claims.queries import claims_with_copies, claims_with_history, load_claims, lock_claims
from worker.claims.relations import assessed_claims_on
from worker.db.bulk import insert_each, update_each
from worker.db.database import in_values
from worker.db.rows import fetch_all


def has_identity(claim: ClaimRow, with_history: Collection[int]) -> bool:
    """Whether a claim is more than a way to group files: it has a history, or a name of the insurer's and photos."""
    return claim.id in with_history or (claim.tie == GroupedBy.MANIFEST and claim.photos > 0)


def move_photos(connection: Connection, moves: Mapping[int, int], tie: GroupedBy) -> set[int]:
    """Moves each photo to another claim, and returns the claims that need a refresh.

    A claim that loses a photo is linked to the one that gets it, unless it only grouped files. So is any claim
    that assessed the photo before.
    """
    if not moves:
        return set()
    found = sa.select(photos.c.id, photos.c.claim_id).where(in_values(connection, photos.c.id, moves))
    loser_of = {photo_id: claim_id for photo_id, claim_id in connection.execute(found) if claim_id != moves[photo_id]}
    losers = set(loser_of.values())
    earlier = {(claim_id, moves[photo_id]) for photo_id, claim_id in _assessed_before(connection, loser_of)}
    touched = losers | set(moves.values()) | claims_with_copies(connection, moves) | {one for one, _ in earlier}
    lock_claims(connection, touched)
    with_history = claims_with_history(connection, losers)
    linked = {claim.id for claim in load_claims(connection, losers) if has_identity(claim, with_history)}
    pairs = {(loser, moves[photo_id]) for photo_id, loser in loser_of.items() if loser in linked}
    link_claims(connection, pairs | earlier, LinkKind.SPLIT)
    update_each(
        connection, photos, [{"id": photo, "claim_id": claim, "tie": tie.value} for photo, claim in moves.items()]
    )
    now_elsewhere = sa.exists().where(
        photos.c.id == manifest_rows.c.photo_id, photos.c.claim_id != manifest_rows.c.claim_id
    )
    connection.execute(
        manifest_rows.delete().where(in_values(connection, manifest_rows.c.photo_id, moves), now_elsewhere)
    )
    return touched


def _assessed_before(connection: Connection, holder_of: Mapping[int, int]) -> list[tuple[int, int]]:
    """Each of these photos with each claim in which it was assessed before it came to its holder."""
    linked = sa.select(claim_links.c.other_id).where(
        in_values(connection, claim_links.c.claim_id, set(holder_of.values()))
    )
    answers = sa.select(assessments.c.claim_id, assessments.c.photo_ids).where(assessments.c.claim_id.in_(linked))
    found = connection.execute(answers) if holder_of else ()
    return [(photo_id, claim_id) for claim_id, photo_ids in found for photo_id in photo_ids if photo_id in holder_of]


def link_claims(connection: Connection, pairs: Iterable[tuple[int, int]], kind: LinkKind) -> None:
    both_ways = sorted({way for one, other in pairs if one != other for way in ((one, other), (other, one))})
    rows = [{"claim_id": one, "other_id": other, "kind": kind.value, "at": clock.now()} for one, other in both_ways]
    insert_each(connection, claim_links, rows)


def merge_claims(connection: Connection, into: Mapping[int, int], author: str, keep_names: bool = False) -> set[int]:
    """Merges each claim into another, and returns the claims that need a refresh.

    The survivor gets the photos, manifest rows, folders, links and holds, and the attributes that it lacks. Payments
    stay where they were made, and count towards it. With `keep_names`, a merged claim's name leads to the survivor.
    """
    if not into:
        return set()
    lock_claims(connection, {*into, *into.values()})
    claim_of = {claim.id: claim for claim in load_claims(connection, {*into, *into.values()})}
    with_history = claims_with_history(connection, into)
    touched = set(claim_of) | _carry_links(connection, into) | _carry_photos(connection, into)
    link_claims(
        connection, [pair for pair in into.items() if has_identity(claim_of[pair[0]], with_history)], LinkKind.MERGE
    )
    _carry_manifest_rows(connection, into)
    _carry_holds(connection, into, author)
    _redirect(connection, into, claim_of, keep_names)
    lacking: dict[int, dict[str, object]] = {survivor: {} for survivor in into.values()}
    for merged, survivor in into.items():
        # Its season is part of the survivor's key, and is the caller's to set.
        for name in (name for name in ATTRIBUTES if name != "season" and getattr(claim_of[survivor], name) is None):
            if (value := getattr(claim_of[merged], name)) is not None:
                lacking[survivor].setdefault(name, value)
    touched |= apply_changes(connection, [Change(claim_of[one], values) for one, values in lacking.items()], author)
    return touched | assessed_claims_on(connection, {claim_of[merged].plot_key for merged in into})


def _carry_photos(connection: Connection, into: Mapping[int, int]) -> set[int]:
    held = sa.select(photos.c.id, photos.c.claim_id).where(in_values(connection, photos.c.claim_id, into))
    moves = [{"id": photo_id, "claim_id": into[claim_id]} for photo_id, claim_id in connection.execute(held)]
    update_each(connection, photos, moves)
    return claims_with_copies(connection, [move["id"] for move in moves])


def _carry_links(connection: Connection, into: Mapping[int, int]) -> set[int]:
    query = sa.select(claim_links).where(in_values(connection, claim_links.c.claim_id, into))
    links = fetch_all(connection, LinkRow, query)
    for kind in LinkKind:
        pairs = [(into[link.claim_id], into.get(link.other_id, link.other_id)) for link in links if link.kind == kind]
        link_claims(connection, pairs, kind)
    return {link.other_id for link in links}


def _carry_manifest_rows(connection: Connection, into: Mapping[int, int]) -> None:
    of_merged = in_values(connection, manifest_rows.c.claim_id, into)
    columns = [column for column in manifest_rows.c if column.name != "id"]
    rows = connection.execute(sa.select(*columns).where(of_merged)).mappings().all()
    connection.execute(manifest_rows.delete().where(of_merged))
    insert_each(
        connection, manifest_rows, [{**row, "claim_id": into[row["claim_id"]]} for row in rows], skip_known=True
    )


def _carry_holds(connection: Connection, into: Mapping[int, int], author: str) -> None:
    decided = sa.select(payment_decisions).where(in_values(connection, payment_decisions.c.claim_id, into))
    latest = {
        row.claim_id: row for row in fetch_all(connection, PaymentDecisionRow, decided.order_by(payment_decisions.c.id))
    }
    signed = {"at": clock.now(), "author": author, "decision": PaymentDecision.HOLD.value}
    holds = [
        signed | {"claim_id": into[merged], "reason": f"Claim #{merged}, now part of it, was stopped: {row.reason}"}
        for merged, row in latest.items()
        if row.decision != PaymentDecision.RELEASE
    ]
    insert_each(connection, payment_decisions, holds)


def _redirect(
    connection: Connection, into: Mapping[int, int], claim_of: Mapping[int, ClaimRow], keep_names: bool
) -> None:
    """Makes whatever led to the merged claims lead to their survivors."""
    earlier = sa.select(claims.c.id, claims.c.merged_into).where(in_values(connection, claims.c.merged_into, into))
    update_each(
        connection,
        claims,
        [{"id": i, "merged_into": into[old], "feed_position": None} for i, old in connection.execute(earlier)],
    )
    adopted = sa.select(claim_folders).where(in_values(connection, claim_folders.c.claim_id, into))
    update_each(
        connection,
        claim_folders,
        [{"key": key, "claim_id": into[old]} for key, old in connection.execute(adopted)],
        "key",
    )
    merged, folders = [], []
    for claim in map(claim_of.__getitem__, into):
        keeps_key = keep_names and claim.tie == GroupedBy.MANIFEST
        key = claim.key if keeps_key else retired_key(claim.id)
        merged.append({"id": claim.id, "key": key, "merged_into": into[claim.id], "feed_position": None})
        if claim.tie == GroupedBy.FOLDER:
            folders.append({"key": claim.key, "claim_id": into[claim.id]})
    update_each(connection, claims, merged)
    insert_each(connection, claim_folders, folders, skip_known=True)
