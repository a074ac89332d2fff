"""Uploads and bucket events."""

from datetime import date
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, model_validator
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from cropclaim.web.context import Config, Db, Reviewer
from cropclaim.web.guard import EVENTS, UPLOADS
from schemas import limits
from schemas.checking import checked
from schemas.errors import BadInput
from schemas.payments import Amount, Currency, with_currency_of_amount
from schemas.responses import EventReceipt, UploadReceipt
from schemas.review import Name
from worker.auth.roles import Right
from worker.broker import wake_workers
from worker.intake.events import receive
from worker.intake.importing import Sender
from worker.intake.manifest import ListedClaim
from worker.intake.uploads import receive_upload

router = APIRouter(tags=["intake"])


class UploadFields(BaseModel):
    claim: Name = Field("", description="Puts every photo in this claim. Without it, a manifest or folders decide.")
    season: Name = ""
    plot: Name = ""
    farmer: Name = ""
    farmer_name: Name = ""
    phone: Name = ""
    payee: Name = ""
    sum_insured: Amount | None = None
    currency: Currency = ""
    loss_reported: date | None = None
    insured_crop: Name = ""
    region: Name = ""
    submitter: Name = ""
    complete: bool = Field(False, description="No more photos will come for this claim.")
    date_order: Literal["dmy", "mdy"] | None = None

    _currency = model_validator(mode="before")(with_currency_of_amount)

    def listed_claim(self) -> ListedClaim | None:
        fields = self.model_dump(exclude={"claim", "season", "complete", "date_order"}, exclude_defaults=True)
        if not self.claim and (fields or self.season or self.complete):
            raise BadInput("Fields that describe a claim need `claim` too.")
        return (
            ListedClaim(self.claim, self.season, fields | {"declared_complete": self.complete}) if self.claim else None
        )


FILES = {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}
FORM = {"type": "object", "required": ["files"], "properties": FILES | UploadFields.model_json_schema()["properties"]}


@router.post(
    UPLOADS,
    status_code=202,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FORM}}}},
)
async def upload(request: Request, db: Db, settings: Config, user: Reviewer) -> UploadReceipt:
    """Takes photos, ZIP files, a manifest or all of them. Sending the same upload again changes nothing."""
    # Parsed here, not by FastAPI, so that the role is checked before a gigabyte is read.
    async with request.form(max_files=limits.UPLOAD_FILES, max_fields=20) as form:
        files = [(part.filename or "", part.file) for _, part in form.multi_items() if isinstance(part, UploadFile)]
        fields = checked(UploadFields, {name: text for name, text in form.items() if text and isinstance(text, str)})
        receipt = await run_in_threadpool(
            receive_upload,
            db,
            settings,
            files,
            fields.listed_claim(),
            fields.date_order,
            Sender(user.name, user.may(Right.SUPERVISE)),
        )
    await run_in_threadpool(wake_workers, settings)
    return receipt


@router.post(EVENTS)
async def bucket_event(request: Request, db: Db, settings: Config) -> EventReceipt:
    """Takes a bucket notification. The bearer token is CROPCLAIM_EVENT_SECRET."""
    receipt = await run_in_threadpool(receive, db, settings, await request.body())
    if receipt.new:
        await run_in_threadpool(wake_workers, settings)
    return receipt
