"""One claim: its season, what people and the model found, and the form that answers it."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy import Connection

from cropclaim.evidence import write_pack
from cropclaim.web.context import Config, Db, Filters, Inspector, Number, Reader, Reviewer, Supervisor
from cropclaim.web.pages.downloads import download_file
from cropclaim.web.pages.notices import go_back
from cropclaim.web.pages.queue import with_filters
from cropclaim.web.pages.rendering import render
from cropclaim.web.pages.timeline import season_timeline
from schemas.errors import Forbidden
from schemas.labels import CONCLUSIVE, is_healthy
from schemas.perils import Peril
from schemas.review import ClaimDetail, GivenAnswer, Note
from worker.auth.roles import Right, User
from worker.claims.settlement import needs_extent
from worker.policy.bundle_roles import bundle_in_role, manifest_of
from worker.reports.story import story
from worker.review import appealing, assessing, blinding, undoing
from worker.review.viewing import view_claim, view_in_context

router = APIRouter()
STAGES = ["sowing", "vegetative", "flowering", "maturity"]
MOST_SKIPPED = 100


@router.get("/claims/{claim_id}")
def claim_page(request: Request, db: Db, user: Reader, filters: Filters, claim_id: Number) -> Response:
    claim, context = view_in_context(db, user, claim_id)
    standing = [answer for answer in claim.answers if not answer.undone_at]
    is_mine = bool(claim.task and claim.locked_by == user.name)
    is_offered = user.may(Right.REVIEW) and not is_mine and (claim.task or claim.reason in assessing.GATHERING)
    with db.read() as connection:
        return render(
            request,
            "claim/page.html",
            claim=claim,
            standing=standing,
            marks={photo: label for answer in standing for photo, label in answer.photo_labels.items()},
            timeline=season_timeline(claim, context.cover.first_day, context.cover.last_day),
            is_mine=is_mine,
            is_offered=is_offered,
            why_not_takeable=assessing.why_not_takeable(connection, user, context) if is_offered else None,
            may_appeal=user.may(Right.REVIEW) and appealing.may_be_appealed(context.claim),
            is_erased=context.claim.erased,
            is_held_by_hand=bool(context.payment_decision and context.payment_decision.decision != "release"),
            covered_perils={peril: context.terms.covers(peril, peril) for peril in Peril},
            needs_extent=needs_extent(context.money_facts(True, [])),
            vocabulary=_vocabulary(connection) if is_mine else {},
            start=_start(claim, user),
            last=undoing.last_answer(connection, user),
            link=lambda path, **changes: with_filters(path, filters, **changes),
            skipped=[*filters.skip, claim_id][-MOST_SKIPPED:],
        )


@router.post("/claims/{claim_id}/take")
def take(request: Request, db: Db, user: Reviewer, claim_id: Number) -> Response:
    db.transact(lambda connection: assessing.take_claim(connection, user, claim_id))
    return go_back(request, f"/claims/{claim_id}")


@router.post("/claims/{claim_id}/appeal")
def appeal(
    request: Request, db: Db, user: Reviewer, claim_id: Number, reason: Annotated[Note, Form(min_length=1)]
) -> Response:
    db.transact(lambda connection: appealing.appeal(connection, user, claim_id, reason))
    return go_back(
        request, f"/claims/{claim_id}", "The appeal is lodged. It goes to someone who has not assessed the claim."
    )


@router.post("/claims/{claim_id}/reveal")
def reveal(request: Request, db: Db, user: Supervisor, claim_id: Number) -> Response:
    db.transact(lambda connection: blinding.reveal(connection, user, claim_id))
    return go_back(request, f"/claims/{claim_id}")


@router.get("/claims/{claim_id}/evidence.zip")
def evidence_pack(db: Db, settings: Config, user: Inspector, claim_id: Number) -> Response:
    claim = view_claim(db, user, claim_id)
    if claim.blind or claim.answers_withheld:
        raise Forbidden("You could still give this claim's audit or second opinion. Choose to see all of it first.")
    with db.read() as connection:
        told = story(connection, claim_id)
    return download_file(f"claim-{claim_id}.zip", lambda path: write_pack(db, settings, told, path, user.name))


def _start(claim: ClaimDetail, user: User) -> dict[str, Any]:
    """What the form opens with: the answer that this person just undid, or else the finding that stands."""
    crop = claim.insured_crop or (claim.crop if claim.suggestion or not claim.impression else None)
    last = claim.answers[-1] if claim.answers else None
    if last and last.undone_at and last.author == user.name:
        return _as_form(last) | {"finding": last.finding, "note": last.note, "photos": _marks(last)}
    final = claim.assessment
    stands = next((one for one in claim.answers if final and one.id == final.id and one.finding in CONCLUSIVE), None)
    return _as_form(stands) | {"crop": stands.crop or crop} if stands else {"crop": crop}


def _as_form(answer: GivenAnswer) -> dict[str, Any]:
    return answer.model_dump(mode="json", include={"crop", "cause", "stage", "extent", "other_causes", "loss_date"})


def _marks(answer: GivenAnswer) -> Any:
    return answer.model_dump(mode="json")["photo_labels"]


def _vocabulary(connection: Connection) -> dict[str, list[str]]:
    """Suggestions for the form. They are the same for every claim, so they give nothing away."""
    manifest = manifest_of(connection, bundle_in_role(connection) or "")
    labels, described = manifest.known, manifest.language.descriptions.causes if manifest.language else ()
    conditions = {*(condition for _, condition in labels.pairs), *described} - set(Peril)
    return {
        "crop": manifest.crop_names,
        "cause": [*Peril, *sorted(name for name in conditions if not is_healthy(name))],
        "stage": labels.stages or STAGES,
    }
