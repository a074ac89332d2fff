"""Enrols claims that have no photos yet."""

from schemas.errors import Conflict
from schemas.payments import Enrolment
from schemas.settings import Settings
from worker.db.activity import log_activity
from worker.db.database import Database
from worker.intake.delivery import Intake, Receipt
from worker.intake.importing import Sender, import_manifest
from worker.intake.manifest import ClaimManifest, ListedClaim
from worker.intake.open_rows import ANY_SOURCE
from worker.intake.reading import FileReader


def enrol_manifest(db: Database, settings: Settings, manifest: ClaimManifest, sender: Sender) -> Receipt:
    """Imports a manifest that came with no photos. Any that it lists may come from any source."""
    receipt = import_manifest(db, Intake(FileReader(settings), ANY_SOURCE), manifest, [], sender)
    with db.write() as connection:
        log_activity(connection, sender.name, "enrol", f"{len(receipt.claim_ids)} claims")
    return receipt


def enrol_claim(db: Database, settings: Settings, given: Enrolment, sender: Sender) -> int:
    """Enrols one claim, as a manifest of one row would, and returns its number."""
    fields = {
        name: value for name, value in given.model_dump(exclude={"name", "season"}).items() if value not in (None, "")
    }
    manifest = ClaimManifest("enrolment", [ListedClaim(given.name, given.season or "", fields)], is_table=False)
    if not (ids := enrol_manifest(db, settings, manifest, sender).claim_ids):
        raise Conflict(f"Claim {given.name} was erased. Give another name or season.")
    return ids.pop()
