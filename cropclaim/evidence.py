"""Evidence packs: a claim's story, photos, hashes and certificate in one ZIP file that can be checked offline."""

import hashlib
import json
import posixpath
import re
import zipfile
from pathlib import Path
from typing import Any

import jinja2

from schemas import limits
from schemas.errors import BadInput, NotFound
from schemas.labels import Outcome
from schemas.reasons import Reason
from schemas.settings import Settings
from schemas.tables.ledger import photos
from worker.calibration.rule import certify
from worker.calibration.versions import evidence_for
from worker.claims.queries import load_claim
from worker.db.activity import log_activity
from worker.db.database import Database
from worker.db.photo_queries import DecidedPhoto, select_decided_photos
from worker.db.rows import fetch_all
from worker.images.preview import preview
from worker.spreadsheets.writing import replacing
from worker.storage.archive import Archive
from worker.storage.photos import stored_bytes

SUMS, STORY = "SHA256SUMS", "claim.json"


def write_pack(db: Database, settings: Settings, story: dict[str, Any], path: Path, author: str) -> list[str]:
    """Writes a claim's pack, and returns the names of the photos that could not be had."""
    claim_id = story["claim"]["claim_id"]
    query = select_decided_photos().where(photos.c.claim_id == claim_id).order_by(photos.c.id)
    with db.read() as connection:
        scored, erased = fetch_all(connection, DecidedPhoto, query), load_claim(connection, claim_id).erased
        content: dict[str, Any] = story | {"photos": [], "certificate": evidence_for(connection, claim_id)}
    sums = []
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as pack:

        def add(name: str, data: bytes) -> str:
            pack.writestr(name, data)
            sums.append(f"{hashlib.sha256(data).hexdigest()}  {name}\n")
            return name

        for photo in scored:
            name = posixpath.basename(photo.key)
            entry = {"name": name, "sha256": photo.sha256, "file": None, "preview": None, "erased": erased}
            if data := stored_bytes(db, settings, photo.id):
                # A file that is no picture keeps no suffix by which a browser would open it.
                readable = photo.outcome != Outcome.UNREADABLE
                safe_name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-80:] + ("" if readable else ".bin")
                entry["file"] = add(f"photos/{photo.id}-{safe_name}", data)
                entry["preview"] = add(f"previews/{photo.id}.jpg", preview(data)) if readable else None
            content["photos"].append(entry)
        page = jinja2.Environment(loader=jinja2.PackageLoader("cropclaim"), autoescape=True).get_template(
            "evidence.html"
        )
        add("index.html", page.render(content).encode())
        add(STORY, json.dumps(content, indent=1, default=str).encode())
        pack.writestr(SUMS, "".join(sums))
    with db.write() as connection:
        log_activity(connection, author, "evidence pack", f"claim #{claim_id}, SHA-256 {_digest(path)}")
    return [photo["name"] for photo in content["photos"] if not photo["file"] and not erased]


def verify_pack(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise NotFound(f"There is no file {path}.")
    pack = Archive(path, path.name)
    if not {SUMS, STORY} <= pack.members.keys():
        raise BadInput(f"{path.name} is not an evidence pack.")
    found = {
        name: hashlib.sha256(pack.read(name, None, limits.TABLE_BYTES)).hexdigest()
        for name in pack.members
        if name != SUMS
    }
    lines = pack.read(SUMS, None, limits.TABLE_BYTES).decode(errors="replace").splitlines()
    if changed := found.items() ^ {(line[66:], line[:64]) for line in lines}:
        raise BadInput(f"The pack was altered: {min(changed)[0]} does not match {SUMS}.")
    try:
        story = json.loads(pack.read(STORY, None, limits.TABLE_BYTES))
        checks = [
            f"All {len(found)} files match their checksums.",
            _check_photos(story, found),
            *_check_certificate(story),
        ]
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"The pack was altered: {STORY} cannot be read.") from None
    return {"ok": True, "checks": checks, "sha256": _digest(path)}


def _check_photos(story: dict[str, Any], found: dict[str, str]) -> str:
    decided = {decision["sha256"] for decision in story["decisions"]}
    included = [photo["file"] for photo in story["photos"] if photo["file"]]
    if wrong := [name for name in included if found.get(name) not in decided]:
        raise BadInput(f"The pack was altered: {wrong[0]} is not a photo that was scored.")
    # A pack says so where a photo was erased. Any other that it lacks is evidence that was lost.
    if missing := [photo["name"] for photo in story["photos"] if not photo["file"] and not photo.get("erased")]:
        raise BadInput(f"The pack is incomplete: it lacks {len(missing)} of its photos, such as {missing[0]}.")
    erased = "" if len(included) == len(story["photos"]) else " The others were erased."
    return f"{len(included)} of {len(story['photos'])} photos are included, and are the very files scored.{erased}"


def _check_certificate(story: dict[str, Any]) -> list[str]:
    if not (c := story["certificate"]) or c["reason"] != Reason.CLEARED:
        return []
    certified = certify(c["damaged_scores"], c["recall_floor"], c["confidence"], c["unfinished_scores"])
    if not certified or not story["claim"]["score"] < c["tau"] <= certified.tau:
        raise BadInput("The audits in the pack do not support the tau under which the claim was cleared.")
    return [f"{len(c['damaged_scores'])} damaged audits certify tau {c['tau']:.4f}, and the claim's score is below it."]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
