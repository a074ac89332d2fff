import pytest
import sqlalchemy as sa

from schemas.errors import BadInput
from schemas.payments import Correction, NewPaymentDecision
from schemas.tables import metadata
from worker.admin import erasure
from worker.claims.corrections import correct_claim
from worker.images.fingerprint import Fingerprint
from worker.payments.decisions import decide_payment
from worker.scoring.reuse import store_fingerprints

MANIFEST = """claim,season,farmer_id,farmer_name,payee,village,sum_insured,photo
Wanjiru-1,LR26,F1,Wanjiru Ä,Wanjiru's phone,Wanjiru's farm,1000,north/Wanjiru/1.jpg
Other,LR26,F2,Someone,,,1000,other/1.jpg
"""


@pytest.fixture
def office(office):
    office.score({"north/Wanjiru/1.jpg": "dry Wanjiru", "north/Wanjiru/.DS_Store": "", "other/1.jpg": "dry other"})
    office.score(manifest=MANIFEST)
    office.assess("Wanjiru-1", note="Wanjiru says so.")
    return office


def erase(office, farmer="WANJIRU ä"):
    erasure.erase_claims(office.db, office.settings, office.do(erasure.claims_of_farmer, farmer), "admin")


def traces(office):
    """The tables and files that hold the name, in their bytes or their path."""
    with office.db.read() as connection:
        texts = {
            table.name: str(connection.execute(sa.select(table)).all()).encode() for table in metadata.sorted_tables
        }
    for path in office.inbox.parent.rglob("*"):
        texts[path] = bytes(path) + (path.read_bytes() if path.is_file() else b"")
    return [where for where, text in texts.items() if b"wanjiru" in text.lower()]


def test_no_trace_is_left_and_the_same_manifest_brings_none_back(office):
    office.do(correct_claim, 1, Correction(name="Wanjiru-2", payee="Wanjiru's bank"), "boss")
    office.pay()
    office.do(decide_payment, 1, NewPaymentDecision(decision="hold", reason="Wanjiru moved."), "boss")
    erase(office)
    assert traces(office) == []
    assert (office.score(manifest=MANIFEST).erased_claims, office.enrol(MANIFEST).erased) == (1, 1)
    assert traces(office) == [] and office.sql("SELECT amount FROM payments") == [("400.00",)]


def test_an_erased_photo_is_not_taken_in_again(office):
    erase(office)
    assert office.upload({"again/1.jpg": "dry Wanjiru"}).erased == 1
    assert traces(office) == []


def test_another_farmers_file_at_the_same_path_stays(office):
    office.write({"north/Wanjiru/1.jpg": "dry someone else's"})
    erase(office)
    assert (office.inbox / "north/Wanjiru/1.jpg").exists()


def test_another_claims_copy_stays_and_is_still_held(office):
    office.score({"other/2.jpg": "dry Wanjiru"})
    erase(office)
    office.assess("Other")
    assert (office.content(3), office.claim("Other").payment) == ("dry Wanjiru", "held")


def test_a_photo_erased_while_it_is_scored_leaves_no_thumbnail(office):
    erase(office)
    store_fingerprints(office.db, {1: Fingerprint(b"code", b"thumbnail")})
    assert office.sql("SELECT count(*) FROM fingerprints") == [(0,)]


def test_a_name_that_two_farmers_have_is_refused(office):
    office.enrol("claim,farmer_id,farmer_name\nThird,F3,someone\n")
    with pytest.raises(BadInput, match="F2, F3"):
        erase(office, "Someone")


def test_retention_spares_a_claim_until_a_month_after_it_is_paid(office, later):
    office.policy(retention_days=5)
    later(days=10)
    assert office.do(erasure.claims_older_than, 5) == []
    office.pay()
    assert erasure.erase_expired(office.db, office.settings) == 0
    later(days=31)
    assert erasure.erase_expired(office.db, office.settings) == 1


def test_a_retention_longer_than_the_calendar_erases_nothing(office):
    office.policy(retention_days=10**20)
    assert erasure.erase_expired(office.db, office.settings) == 0
