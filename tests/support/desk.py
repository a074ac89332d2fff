"""The desk, served from this process over a ledger whose photos are drawn and whose scores are given.

No worker runs, so nothing changes unless a test changes it.
"""

import itertools
import threading
from contextlib import contextmanager
from datetime import date, timedelta

import numpy as np
import uvicorn

from cropclaim.web.app import create_app
from cropclaim.web.server import listen
from schemas.labels import Role
from schemas.tables.ledger import photos
from tests.support.ledger import DARK, Ledger
from tests.support.pictures import opened, plot, write
from tests.support.servers import eventually
from worker.auth.roles import User
from worker.auth.users import add_user, user_named
from worker.db.bulk import update_each
from worker.images.greenness import greenness
from worker.intake.importing import Sender
from worker.intake.listing import list_source
from worker.intake.surveys import parse_manifest
from worker.storage.photos import stored_bytes
from worker.storage.sources import parse_source

PASSWORD = "a long password"
PEOPLE = {"one": "agronomist", "two": "agronomist", "boss": "supervisor", "auditor": "auditor", "admin": "admin"}


class Desk(Ledger):
    def __init__(self, product):
        super().__init__(product.db, product.settings)
        self.inbox, self.seeds = product.folder / "in", itertools.count(1000)
        self.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
        self.people = {}
        for name, role in PEOPLE.items():
            self.do(add_user, name, Role(role), PASSWORD, "test")
            self.people[name] = User(self.do(user_named, name).id, name, Role(role))

    @contextmanager
    def serving(self):
        with listen("127.0.0.1", 0) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            config = uvicorn.Config(create_app(self.db, self.settings), log_config=None, timeout_graceful_shutdown=1)
            server = uvicorn.Server(config)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                eventually(lambda: server.started)
                yield self
            finally:
                server.should_exit = True
                thread.join()

    def picture(self, condition="drought"):
        return plot(next(self.seeds), "healthy" if condition == DARK else condition)

    def arrive(self, claims, audit=False, weekly=False, **columns):
        """Claims, given as name to its photos' conditions. Unless `columns` say otherwise, they are complete."""
        share, columns = 1 if audit else 1e-9, {"complete": "yes", "crop": "maize"} | columns
        self.policy(audit_share=share, least_audit_share=share)
        files, rows = {}, [",".join(("claim", "photo", "date", *columns))]
        for name, conditions in claims.items():
            for number, condition in enumerate(conditions, 1):
                files[path := f"{name}/{condition}-{next(self.seeds)}.jpg"] = self.picture(condition)
                day = date.today() - timedelta(weeks=len(conditions) - number) if weekly else ""
                rows.append(",".join(map(str, (name, path, day, *columns.values()))))
        manifest = parse_manifest({"m.csv": "\n".join(rows).encode()}, {}, None)
        list_source(
            self.db, self.settings, parse_source(str(write(self.inbox, files))), manifest=(manifest, Sender("test"))
        )
        self.score_waiting()

    def score_waiting(self):
        """Scores each photo as its name says."""
        leased = self.lease()
        self.commit(leased, lambda key: DARK if DARK in key else 0.01 if "healthy" in key else 0.9)
        pixels = {photo.id: np.asarray(opened(stored_bytes(self.db, self.settings, photo.id))) for photo in leased}
        self.do(update_each, photos, [{"id": i, "greenness": greenness(one)} for i, one in pixels.items()])

    def says(self, name, claim, finding, **more):
        return self.answer(self.people[name], claim, finding, **more)

    def page_of(self, claim):
        return f"/claims/{self.claim(claim).id}"

    def answers(self, claim):
        """The finding, cause and extent of each answer that was not undone."""
        standing = f"claim_id = {self.claim(claim).id} AND id NOT IN (SELECT assessment_id FROM retractions)"
        return self.sql(f"SELECT finding, cause, extent FROM assessments WHERE {standing} ORDER BY id")
