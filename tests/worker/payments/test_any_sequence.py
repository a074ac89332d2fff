"""Whatever people do, in whatever order, each loss is paid once and nothing is lost."""

import os
import shutil
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations, count
from random import Random

import pytest
import sqlalchemy as sa
from more_itertools import map_reduce

from schemas.errors import BadInput
from schemas.labels import Role, normalise
from schemas.payments import Correction, NewPaymentDecision, NewRuling
from schemas.review import NewAssessment
from schemas.rows import AssessmentRow, ClaimRow
from schemas.tables.claims import assessments, claims
from worker.claims.corrections import correct_claim
from worker.claims.queries import load_context
from worker.claims.refresh import refresh_claims, refresh_due
from worker.db.rows import fetch_all
from worker.payments.batches import batch_payments, make_batch
from worker.payments.decisions import decide_payment, mark_returned, rule_on
from worker.payments.terms import change_terms
from worker.review import assessing
from worker.review.appealing import appeal

SEEDS, STEPS = int(os.environ.get("SEEDS", 4)), 70
NAMES = ["007", "7", "A", "a ", "B", "C", "D"]
SEASONS = ["", "LR26", "lr26", "SR26"]
PERILS = {"drought": "drought", "WD": "weeds", "rust": "disease", "???": None}


class World:
    """Acts at random, and keeps its own record of what must be true."""

    def __init__(self, office, seed):
        self.office, self.draw, self.serial = office, Random(seed), count()
        self.people = [office.user(f"supervisor{i}", Role.SUPERVISOR) for i in range(3)]
        self.terms, self.batches, self.photos = {}, {}, {}

    def step(self):
        weights = {
            **{self.new_photos: 5, self.rename: 1, self.link: 1, self.copy_folder: 1, self.copy_photo: 1},
            **{self.delete: 1, self.manifest: 5, self.upload: 2, self.correct: 2, self.answer: 10, self.appeal: 1},
            **{self.change_terms: 1, self.decide: 1, self.rule: 3, self.send_back: 1, self.pay: 5},
        }
        (action,) = self.draw.choices(list(weights), list(weights.values()))
        # A refusal is fine, as long as nothing is lost by it.
        with suppress(BadInput):
            action()
        self.office.score_waiting()
        refresh_due(self.office.db)
        return action.__name__

    def pick(self, choices):
        if not (choices := list(choices)):
            raise BadInput("There is none yet.")
        return self.draw.choice(choices)

    def folder(self):
        return self.pick(sorted(path for path in self.office.inbox.iterdir() if any(path.iterdir())))

    def file(self):
        return self.pick(sorted(self.folder().iterdir()))

    def claims(self):
        return self.office.do(fetch_all, ClaimRow, sa.select(claims).order_by(claims.c.id))

    def claim(self, *states):
        return self.pick(
            one for one in self.claims() if not states or {one.status, one.reason, one.payment} & set(states)
        )

    def content(self):
        return f"{self.pick(['dry', 'dry', 'fine'])} {next(self.serial)}"

    def new_photos(self):
        name = self.pick(NAMES).strip()
        self.office.score({f"{name}/IMG_{self.draw.randrange(4)}.jpg": self.content() for _ in range(2)})

    def rename(self):
        self.folder().rename(self.office.inbox / f"moved {next(self.serial)}")
        self.office.score()

    def link(self):
        (linked := self.office.inbox.with_name(f"link {next(self.serial)}")).symlink_to(self.office.inbox)
        self.office.score(folder=linked)

    def copy_folder(self):
        shutil.copytree(self.folder(), self.office.inbox / f"copy {next(self.serial)}")
        self.office.score()

    def copy_photo(self):
        self.office.score({f"{self.folder().name}/{next(self.serial)}.jpg": self.file().read_text()})

    def delete(self):
        self.file().unlink()
        self.office.score()

    def manifest(self):
        lists_photos, rows = self.draw.random() < 0.7, []
        for name in self.draw.sample(NAMES, self.pick([1, 1, 2])):
            folder = self.folder()
            cells = [self.pick([name, folder.name]), self.pick(SEASONS), self.pick(["", "", "P1", "P2", "P3"])]
            cells += [
                self.pick(["", "", "F1", "F2"]),
                self.pick(["", "1000", "1000", "333.33"]),
                str(next(self.serial)),
            ]
            files = [file for file in sorted(folder.iterdir()) if self.draw.random() < 0.85]
            rows += [[*cells, f"{folder.name}/{file.name}"] for file in files] if lists_photos else [cells]
        text = (
            "claim,season,plot,farmer,sum_insured,payee"
            + ",photo" * lists_photos
            + "".join(f"\n{','.join(row)}" for row in rows)
        )
        self.pick([self.office.enrol, *[lambda text: self.office.score(manifest=text)] * 3])(text)

    def upload(self):
        folder = self.folder()
        contents = {f"{folder.name}/{file.name}": file.read_text() for file in sorted(folder.iterdir())}
        more = {f"{folder.name}/more.jpg": self.content()}
        self.office.upload(
            self.pick([contents, more, contents | more]), self.pick([None, self.claim().name]), self.pick(SEASONS)
        )

    def correct(self):
        values = self.pick(
            [{"name": self.pick(NAMES)}, {"season": self.pick(SEASONS)}, {"sum_insured": self.pick([500, 2000])}]
        )
        self.office.do(correct_claim, self.claim().id, Correction(**values), "boss")

    def answer(self):
        claim = self.claim("in_review", "later_photos")
        found = {"finding": self.pick(["damaged"] * 5 + ["healthy"]), "extent": self.pick([0, 10, 25, 40, 40, 80])}
        given = NewAssessment(evidence=claim.evidence, cause=self.pick([*PERILS, *["drought"] * 4]), **found)
        self.office.do(assessing.assess, self.pick(self.people), claim.id, given)

    def appeal(self):
        self.office.do(appeal, self.office.agronomist, self.claim("assessed").id, "Too little.")

    def change_terms(self):
        season, uncovered, cap = self.pick(SEASONS[1:]), self.pick(["weeds", "disease", ""]), self.pick([50, 100])
        self.office.do(change_terms, season, {"uncovered_perils": uncovered, "payout_cap": str(cap)}, "boss")
        self.terms[normalise(season)] = (uncovered, cap)

    def decide(self):
        decided = NewPaymentDecision(
            decision=self.pick(["hold", "not_payable", "release", "release"]), reason="Because."
        )
        self.office.do(decide_payment, self.claim("assessed").id, decided, "boss")

    def rule(self):
        claim = self.claim("held")
        other = self.pick(one for one in self.office.do(load_context, claim.id).relations if one.needs_ruling)
        ruled = NewRuling(other_id=other.other_id, ruling=self.pick(["one_claim", "one_claim", "both_stand"]))
        self.office.do(rule_on, claim.id, ruled, "boss")

    def send_back(self):
        self.office.do(
            mark_returned, self.pick(self.office.sql("SELECT reference FROM payments ORDER BY 1"))[0], "", "boss"
        )

    def pay(self):
        if number := self.office.do(make_batch, "finance").batch:
            self.batches[number] = self.batch(number)
            for row in self.batches[number]:
                self.check_payment(next(claim for claim in self.claims() if claim.id == row.claim_id), row)
        assert all(claim.payment != "due" for claim in self.claims())

    def batch(self, number):
        return self.office.do(lambda connection: list(batch_payments(connection, number)))

    def owners(self):
        return {claim.id: claim.merged_into or claim.id for claim in self.claims()}

    def assessments(self):
        return {one.id: one for one in self.office.do(fetch_all, AssessmentRow, sa.select(assessments))}

    def transfers(self):
        """Each claim's transfers, as their assessment, amount and share."""
        kept = "SELECT claim_id, assessment_id, amount, share FROM payments LEFT JOIN returns r USING (reference)"
        owner = self.owners()
        return map_reduce(self.office.sql(f"{kept} WHERE r.at IS NULL"), lambda row: owner[row[0]], lambda row: row[1:])

    def earned_share(self, claim):
        final = self.assessments().get(claim.assessment_id)
        uncovered, cap = self.terms.get(normalise(claim.season or ""), ("weeds", 100))
        return min(final.extent, cap) if final and final.cause and PERILS[final.cause] not in (uncovered, None) else 0

    def balance(self, claim):
        """What a claim has earned, less what it was paid. Without a sum insured, only whether it went out."""
        transfers = self.transfers().get(claim.id, [])
        if claim.sum_insured is None:
            return bool(self.earned_share(claim)) - len(transfers)

        def worth(share):
            return (claim.sum_insured * Decimal(share) / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)

        return worth(self.earned_share(claim)) - sum(Decimal(amount or worth(share)) for _, amount, share in transfers)

    def check_payment(self, claim, row):
        assert self.balance(claim) == 0 and (row.amount is None or row.amount > 0)

    def check(self):
        self.check_no_picture_backs_two_payments()
        self.check_nothing_is_lost()
        assert {number: self.batch(number) for number in self.batches} == self.batches
        for claim in (claim for claim in self.claims() if claim.assessment_id):
            assert self.balance(claim) == 0 or claim.payment == "due" or claim.why_unpaid, claim

    def check_no_picture_backs_two_payments(self):
        hash_of, owner, answers = (
            dict(self.office.sql("SELECT id, sha256 FROM photos")),
            self.owners(),
            self.assessments(),
        )
        ruled = {(owner[one], owner[other]) for one, other in self.office.sql("SELECT claim_id, other_id FROM rulings")}
        pictures = {
            claim_id: {hash_of[photo] for assessment_id, *_ in transfers for photo in answers[assessment_id].photo_ids}
            for claim_id, transfers in self.transfers().items()
        }
        for one, other in combinations(pictures, 2):
            assert not pictures[one] & pictures[other] or (one, other) in ruled

    def check_nothing_is_lost(self):
        holder_of = dict(self.office.sql("SELECT id, claim_id FROM photos"))
        self.photos = {photo: self.office.content(photo) for photo in holder_of} | self.photos
        assert all(content and self.office.content(photo) == content for photo, content in self.photos.items())
        assert set(holder_of.values()) <= self.office.standing().keys()
        linked = set(self.office.sql("SELECT claim_id, other_id FROM claim_links"))
        for answer in self.assessments().values():
            for holder in {holder_of[photo] for photo in answer.photo_ids} - {answer.claim_id}:
                assert (holder, answer.claim_id) in linked

    def check_accounts_were_current(self):
        before = [(claim.status, claim.reason, claim.payment, claim.due) for claim in self.claims()]
        self.office.do(refresh_claims, list(self.owners()))
        assert [(claim.status, claim.reason, claim.payment, claim.due) for claim in self.claims()] == before


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_loss_is_paid_once_and_nothing_is_lost(office, seed):
    world = World(office, seed)
    for _ in range(STEPS):
        print(world.step())
        world.check()
        world.check_accounts_were_current()
