"""A ledger fed from real files. A photo's bytes are a text, and one that starts with "dry" is scored as damaged."""

import io
import zipfile

from tests.support.ledger import Ledger
from tests.support.pictures import write
from worker.claims.search import claim_named
from worker.intake.enrolling import enrol_manifest
from worker.intake.importing import Sender
from worker.intake.listing import list_source
from worker.intake.manifest import ListedClaim
from worker.intake.surveys import parse_manifest
from worker.intake.uploads import Instructions, receive_upload
from worker.reports.story import story
from worker.storage.photos import stored_bytes
from worker.storage.sources import parse_source

CLERK = Sender("clerk")


class Office(Ledger):
    def __init__(self, product):
        super().__init__(product.db, product.settings)
        self.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
        self.inbox = product.folder / "in"
        self.inbox.mkdir()
        self.agronomist, self.colleague = self.user("agronomist"), self.user("colleague")

    def write(self, contents):
        write(self.inbox, {path: text.encode() for path, text in contents.items()})

    def score(self, contents=None, manifest=None, folder=None):
        """As `cropclaim score` does, after writing `contents`."""
        self.write(contents or {})
        sent = manifest and (parse_manifest({"manifest.csv": manifest.encode()}, {}, None), CLERK)
        listing = list_source(self.db, self.settings, parse_source(str(folder or self.inbox)), manifest=sent)
        self.score_waiting()
        return listing

    def score_waiting(self):
        leased = self.lease()
        scores = {photo.key: 0.9 if self.content(photo.id).startswith("dry") else 0.01 for photo in leased}
        self.commit(leased, scores.__getitem__)

    def enrol(self, manifest):
        receipt = enrol_manifest(
            self.db, self.settings, parse_manifest({"manifest.csv": manifest.encode()}, {}, None), CLERK
        )
        self.score_waiting()
        return receipt

    def upload(self, contents, claim=None, season="", sender=CLERK, **fields):
        """Sends files as one ZIP."""
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
            for path, text in contents.items():
                packed.writestr(path, text)
        listed = claim and ListedClaim(claim, season, fields)
        receipt = receive_upload(self.db, self.settings, [("photos.zip", archive)], Instructions(listed), sender)
        self.score_waiting()
        return receipt

    def content(self, photo_id):
        return (stored_bytes(self.db, self.settings, photo_id) or b"").decode()

    def assess(self, name, extent=40, **more):
        return self.answer(self.agronomist, name, "damaged", extent=extent, **more)

    def assess_all(self, extent=40):
        """Finds every queued claim damaged, as someone who sees no history would."""
        for (name,) in self.sql("SELECT name FROM claims WHERE status = 'in_review'"):
            self.assess(name, extent)

    def standing(self):
        return dict(self.sql("SELECT id, name FROM claims WHERE reason != 'empty' AND merged_into IS NULL"))

    def explain(self, name):
        told = self.do(lambda connection: story(connection, claim_named(connection, name)))
        return "\n".join([told["headline"], told["account"], *(step["text"] for step in told["steps"])])
