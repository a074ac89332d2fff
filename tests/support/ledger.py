"""Drives the real ledger, leases, commits and reviews with given scores in place of a network."""

import hashlib
import itertools
from dataclasses import replace

import sqlalchemy as sa

from schemas.labels import Role, Route
from schemas.review import NewAssessment, QueueFilters
from schemas.rows import ClaimRow
from schemas.scores import Diagnosis, Triage
from schemas.tables.access import users
from schemas.tables.claims import claims
from worker import clock
from worker.auth.roles import User
from worker.claims.refresh import refresh_due
from worker.db.rows import fetch_all
from worker.images.exif import Capture
from worker.inference.cascade import Judgement
from worker.inference.outcome import decide, needs_expert, too_poor
from worker.intake.delivery import Intake
from worker.intake.importing import Sender, import_manifest
from worker.intake.ledger import enter
from worker.intake.reading import FileReader
from worker.intake.surveys import parse_manifest
from worker.payments.batches import batch_payments, make_batch
from worker.policy.bundle_roles import manifest_of
from worker.policy.current import active_rules
from worker.policy.programme import change_policy
from worker.policy.registry import active_bundle
from worker.review import assessing, queue
from worker.scoring.commit import Results, Scored, commit
from worker.scoring.queue import leases
from worker.scoring.reuse import exact_copies
from worker.storage.base import Address, StoredFile
from worker.storage.sources import Source

SOURCE = Source("s3://field", "in/")
FAMILIAR = Triage(0, "maize", 0.99, -9, 0, 1)
DARK, STRANGE = "dark", "strange"


def judgement(score, tau, thresholds, cause="drought", confidence=0.9):
    if score == DARK:
        return Judgement(too_poor("The photo is too dark."), tau, "given")
    triage = (
        replace(FAMILIAR, p_damaged=0.01, knn_distance=9) if score == STRANGE else replace(FAMILIAR, p_damaged=score)
    )
    diagnosis = (
        Diagnosis("maize", cause, confidence, Route.ADAPTER, 40, {cause: 1})
        if needs_expert(triage, tau, thresholds)
        else None
    )
    conditions = diagnosis and diagnosis.conditions
    return Judgement(
        decide(triage, diagnosis, tau, thresholds),
        tau,
        "given",
        triage,
        diagnosis,
        conditions,
        signature=bytes(range(96)),
    )


class MemoryStorage(FileReader):
    """Files that exist only here, each with a text for its bytes."""

    def __init__(self, settings):
        super().__init__(settings)
        self.stored, self.versions = {}, itertools.count()

    def put(self, source, path, content):
        file = StoredFile(source.prefix + path, str(next(self.versions)), 9)
        self.stored[source.bucket, file.key] = (file, hashlib.sha256(content.encode()).hexdigest())
        return file

    def files_in(self, source):
        return sorted(file for (bucket, key), (file, _) in self.stored.items() if source.holds(bucket, key))

    def read(self, bucket, files):
        return [Address(bucket, *file, self.stored[bucket, file.key][1]) for file in files]

    def must_read_again(self, place):
        return False

    def vacated(self, places):
        return {place.number for place in places if (place.bucket, place.key) not in self.stored}


class Ledger:
    def __init__(self, db, settings):
        self.db, self.settings, self.versions = db, settings, itertools.count()
        self.storage = MemoryStorage(settings)
        with db.read() as connection:
            self.bundle_manifest = manifest_of(connection, active_bundle(db, settings))

    def policy(self, **rules):
        with self.db.write() as connection:
            change_policy(connection, {name: str(value) for name, value in rules.items()}, "test")

    def manifest(self, text, source=SOURCE, **options):
        """Imports a manifest with the source as it is now."""
        listed = parse_manifest({"manifest.csv": text.encode()}, {}, None)
        files = self.storage.files_in(source)
        return import_manifest(self.db, Intake(self.storage, source), listed, files, Sender("test", **options))

    def store(self, contents, source=SOURCE):
        """Writes files, given as path to content, and tells the ledger nothing."""
        return [self.storage.put(source, path, content) for path, content in contents.items()]

    def receive(self, *paths, fresh=False, source=SOURCE):
        """Writes files that each have bytes of their own, and enters them."""
        files = self.store({path: f"bytes {next(self.versions)}" for path in paths}, source)
        return enter(self.db, Intake(self.storage, source, fresh), files)

    def lease(self, worker="w", size=10_000):
        with self.db.write() as connection:
            return leases.lease_batch(connection, worker, sa.true(), size)

    def commit(self, leased, score_of, worker="w", cause="drought", capture=None, sha=None, expert=lambda score: 0.9):
        with self.db.read() as connection:
            rules = active_rules(connection)
        tau = rules.photo_tau(rules.bundle, "maize", self.bundle_manifest.tau)
        results = Results(rules.bundle, rules.version and rules.version.id)
        for photo in leased:
            score = score_of(photo.key.removeprefix(SOURCE.prefix))
            judged = judgement(score, tau, self.bundle_manifest.thresholds, cause, expert(score))
            results.scored.append(Scored(photo, judged, sha or photo.sha256, capture or Capture()))
        usable = [one.photo.id for one in results.scored if one.judgement.triage]
        with self.db.read() as connection:
            results.copies = exact_copies(connection, usable)
        return self.db.transact(lambda connection: commit(connection, worker, results))

    def add(self, scores, **options):
        """Receives and decides photos, given as path to score."""
        self.receive(*scores)
        self.commit(self.lease(), scores.__getitem__, **options)

    def complete(self, scores, photos=2, **options):
        """Adds complete claims, given as name to score."""
        paths = {f"{name}/{i}.jpg": score for name, score in scores.items() for i in range(photos)}
        self.manifest("claim,photo,complete\n" + "".join(f"{path.partition('/')[0]},{path},yes\n" for path in paths))
        self.add(paths, **options)

    def claim(self, name):
        with self.db.read() as connection:
            return fetch_all(
                connection, ClaimRow, sa.select(claims).where(claims.c.name == name).order_by(claims.c.id.desc())
            )[0]

    def status(self, name):
        return (claim := self.claim(name)).status, claim.reason

    def user(self, name, role=Role.AGRONOMIST):
        with self.db.write() as connection:
            made = users.insert().values(name=name, role=role, password_hash="", created_at=clock.now())
            return User(connection.scalar(made.returning(users.c.id)), name, role)

    def next(self, user, reserve=False, **filters):
        return self.db.transact(lambda connection: queue.take_next(connection, user, QueueFilters(**filters), reserve))

    def answer(self, user, name, finding, **more):
        claim = self.claim(name)
        given = {"evidence": claim.evidence, "finding": finding, "cause": "drought", "crop": "maize"} | more
        return self.db.transact(lambda connection: assessing.assess(connection, user, claim.id, NewAssessment(**given)))

    def pay(self, author="finance"):
        """Makes a batch, and returns the amount of each claim in it."""
        refresh_due(self.db)
        number = self.do(make_batch, author).batch
        rows = self.do(lambda connection: list(batch_payments(connection, number))) if number else []
        return {row.claim: row.amount for row in rows}

    def do(self, function, *arguments):
        return self.db.transact(lambda connection: function(connection, *arguments))

    def sql(self, statement):
        with self.db.read() as connection:
            return [tuple(row) for row in connection.execute(sa.text(statement))]

    def certify(self, user, damaged=70, healthy=10):
        """Answers enough blind audits for a certificate of maize claims with several photos, at tau 0.4."""
        from worker.calibration.versions import recalibrate

        self.policy(audit_share=1, least_audit_share=1, second_opinion_share=0)
        tag = next(self.versions)
        scores = {f"d{tag}-{i}": 0.4 + 0.59 * i / damaged for i in range(damaged)} | {
            f"h{tag}-{i}": 0.02 for i in range(healthy)
        }
        self.complete(scores)
        for name in scores:
            self.answer(user, name, "damaged" if name.startswith("d") else "healthy")
        self.policy(audit_share=1e-9, least_audit_share=1e-9)
        return recalibrate(self.db, "test")
