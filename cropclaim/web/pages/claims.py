"""Every claim: searched, filtered, sorted and exported."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Db, Pages, Reader, from_query
from cropclaim.web.pages import words
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.rendering import render
from schemas.labels import CONCLUSIVE, ClaimStatus, PaymentState
from worker.review import claim_list
from worker.review.claim_list import ClaimFilters, ClaimLine

router = APIRouter()
Chosen = Annotated[ClaimFilters, from_query(ClaimFilters)]
COLUMNS = (
    *("claim", "claim_id", "season", "plot", "farmer", "farmer_name", "insured_crop", "region", "photos", "status"),
    *("finding", "losses", "cover", "payment", "entitlement", "paid", "due", "currency"),
)


@router.get("/claims")
def claims_page(request: Request, db: Db, user: Reader, filters: Chosen, paging: Pages) -> Response:
    with db.read() as connection:
        counts = claim_list.count_statuses(connection, user, filters)
        return render(
            request,
            "claims.html",
            lines=claim_list.claim_lines(connection, user, filters, paging),
            counts={status: counts.get(status, 0) for status in ClaimStatus},
            total=sum(number for status, number in counts.items() if filters.status in ("", status)),
            choices=claim_list.claim_choices(connection) | {"finding": CONCLUSIVE, "payment": list(PaymentState)},
            filters=filters,
            paging=paging,
        )


@router.get("/claims.{suffix}")
def claims_file(db: Db, user: Reader, suffix: Suffix, filters: Chosen, paging: Pages) -> Response:
    with db.read() as connection:
        lines = claim_list.every_claim_line(connection, user, filters, paging)
        return download(f"claims.{suffix}", COLUMNS, map(_row, lines))


def _row(line: ClaimLine) -> dict[str, Any]:
    claim = line.claim
    return claim._asdict() | {
        "claim": claim.name,
        "claim_id": claim.id,
        "status": words.named(claim.status, "status"),
        "losses": words.losses(line.losses),
        "cover": line.cover,
        "payment": words.named(claim.payment, "payment"),
    }
