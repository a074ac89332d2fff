"""The upload page, and each upload's receipt."""

from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Db, Number, Pages, Reader, Reviewer
from cropclaim.web.pages import words
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.rendering import render
from schemas import limits
from schemas.labels import Fate
from worker.intake import receipts

router = APIRouter()
# The fields that a person is offered, when a manifest's headers are not known.
ASKED_COLUMNS = (
    *("claim", "plot", "photo", "date", "season", "insured_crop", "region"),
    *("farmer", "farmer_name", "phone", "payee", "sum_insured", "currency", "loss_reported"),
)
UPLOADS_A_PAGE, ITEMS_A_PAGE = 15, 200


@router.get("/upload")
def upload_page(request: Request, db: Db, _: Reviewer, paging: Pages) -> Response:
    with db.read() as connection:
        past = receipts.past_uploads(connection, paging := paging._replace(size=UPLOADS_A_PAGE))
    shown = {"limits": limits, "asked_columns": ASKED_COLUMNS, "fates": list(Fate)}
    return render(request, "upload.html", past=past, paging=paging, **shown)


@router.get("/uploads/{upload_id}/receipt.{suffix}")
def receipt_file(db: Db, _: Reader, upload_id: Number, suffix: Suffix) -> Response:
    with db.read() as connection:
        items = receipts.items_of(connection, receipts.past_upload(connection, upload_id).id)
    rows = (dict(item) | {"file": item.name, "fate": words.named(item.fate, "fate")} for item in items)
    return download(f"upload-{upload_id}.{suffix}", ["file", "fate", "claim", "remark", "problem"], rows)


@router.get("/uploads/{upload_id}")
def receipt_page(request: Request, db: Db, _: Reader, upload_id: Number, paging: Pages) -> Response:
    with db.read() as connection:
        upload = receipts.past_upload(connection, upload_id)
        items = receipts.items_of(connection, upload_id, paging := paging._replace(size=ITEMS_A_PAGE))
    return render(request, "receipt.html", upload=upload, items=items, paging=paging, fates=list(Fate))
