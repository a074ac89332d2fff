"""Uploads and bucket events."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date as Day
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from cropclaim.web.context import Config, Db, Number, PageNumber, Reader, Reviewer
from cropclaim.web.guard import EVENTS, UPLOADS
from schemas import limits
from schemas.checking import checked
from schemas.errors import BadFields
from schemas.payments import Amount, ClaimAttributes, Currency, with_currency_of_amount
from schemas.responses import EventReceipt, FollowedItem, PastUpload, UploadReceipt
from schemas.review import Name, RowId
from worker.auth.roles import Right
from worker.broker import wake_workers
from worker.db.paging import Paging
from worker.intake import receipts
from worker.intake.events import receive
from worker.intake.importing import Sender
from worker.intake.manifest import ListedClaim
from worker.intake.unpacking import Files, unpack
from worker.intake.uploads import Instructions, manifest_of_upload, receive_upload

router = APIRouter(tags=["intake"])


class UploadFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    claim: Name = Field("", description="Puts every photo in this claim. Without it, a manifest or folders decide.")
    claim_id: RowId | None = Field(None, description="Adds every photo to the stored claim with this number.")
    season: Name = ""
    plot: Name = ""
    farmer: Name = ""
    farmer_name: Name = ""
    phone: Name = ""
    payee: Name = ""
    sum_insured: Amount | None = None
    currency: Currency = ""
    loss_reported: Day | None = None
    insured_crop: Name = ""
    region: Name = ""
    submitter: Name = ""
    complete: bool = Field(False, description="No more photos will come for this claim.")
    date: Day | None = Field(None, description="When the photos were taken, for those that do not say.")
    date_order: Literal["dmy", "mdy"] | None = None
    column: list[Name] = Field([], description="FIELD=HEADER: your header for a field of the manifest.")
    leave_out: list[str] = Field([], description="Paths of files to ignore, such as a table inside a ZIP file.")

    _currency = model_validator(mode="before")(with_currency_of_amount)

    def instructions(self) -> Instructions:
        fields = self.model_dump(include=set(ClaimAttributes.model_fields) - {"season"}, exclude_defaults=True)
        if not self.claim and (fields or self.season or self.complete or (self.date and not self.claim_id)):
            raise BadFields({"claim": "the other details need the claim that they describe"})
        if self.claim and self.claim_id:
            raise BadFields({"claim_id": "give either this or `claim`"})
        if malformed := [pair for pair in self.column if "=" not in pair]:
            raise BadFields({"column": f"write FIELD=HEADER, not {malformed[0]!r}"})
        claim = ListedClaim(self.claim, self.season, fields | {"declared_complete": self.complete})
        columns = dict(pair.split("=", 1) for pair in self.column)
        return Instructions(
            claim if self.claim else None, self.claim_id, self.date, self.date_order, columns, self.leave_out
        )


FILES = {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}
FORM = {"type": "object", "required": ["files"], "properties": FILES | UploadFields.model_json_schema()["properties"]}


FORM_BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FORM}}}}


@asynccontextmanager
async def _submitted(request: Request) -> AsyncIterator[tuple[Files, Instructions]]:
    """Parses the form. Not left to FastAPI, so that the role is checked before a gigabyte is read."""
    async with request.form(max_files=limits.UPLOAD_FILES, max_fields=200) as form:
        files = [(part.filename or "", part.file) for _, part in form.multi_items() if isinstance(part, UploadFile)]
        texts = {name: text for name, text in form.items() if text and isinstance(text, str)}
        lists = {name: list(filter(None, form.getlist(name))) for name in ("column", "leave_out")}
        yield files, checked(UploadFields, texts | lists).instructions()


@router.post(UPLOADS, status_code=202, openapi_extra=FORM_BODY)
async def upload(request: Request, db: Db, settings: Config, user: Reviewer) -> UploadReceipt:
    """Takes photos, ZIP files, a manifest or all of them. Sending the same upload again changes nothing.

    A photo or a ZIP file that cannot be taken is named under `refused`. A faulty manifest stores nothing.
    """
    sender = Sender(user.name, user.may(Right.SUPERVISE))
    async with _submitted(request) as (files, told):
        receipt = await run_in_threadpool(receive_upload, db, settings, files, told, sender)
    await run_in_threadpool(wake_workers, settings)
    return receipt


@router.post("/api/manifest-checks", status_code=204, openapi_extra=FORM_BODY)
async def check_manifest(request: Request, _: Reviewer) -> None:
    """Reads a manifest as an upload would, and stores nothing. Its faults are then known before the photos are sent."""
    async with _submitted(request) as (files, told):
        await run_in_threadpool(lambda: manifest_of_upload(unpack(files, told.leave_out), told))


@router.get(UPLOADS)
def list_uploads(db: Db, _: Reader, page: PageNumber = 1) -> list[PastUpload]:
    """Earlier uploads, newest first, 50 to a page."""
    with db.read() as connection:
        return receipts.past_uploads(connection, Paging(page))


@router.get(UPLOADS + "/{upload_id}/items")
def list_upload_items(db: Db, _: Reader, upload_id: Number, page: PageNumber = 1) -> list[FollowedItem]:
    """What became of each file, and each row that met no file, trouble first, 1,000 to a page."""
    with db.read() as connection:
        return receipts.items_of(connection, receipts.past_upload(connection, upload_id).id, Paging(page, size=1000))


@router.post(EVENTS)
async def bucket_event(request: Request, db: Db, settings: Config) -> EventReceipt:
    """Takes a bucket notification. The bearer token is CROPCLAIM_EVENT_SECRET."""
    receipt = await run_in_threadpool(receive, db, settings, await request.body())
    if receipt.new:
        await run_in_threadpool(wake_workers, settings)
    return receipt
