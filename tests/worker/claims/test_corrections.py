import pytest

from schemas.errors import Conflict
from schemas.payments import Correction
from worker.claims.corrections import correct_claim
from worker.intake.importing import Sender

MANIFEST = "claim,season,payee,sum_insured,photo\nA,LR26,0711,1000,1.jpg\n"


@pytest.fixture
def office(office):
    office.score({"1.jpg": "dry 1"}, MANIFEST)
    office.assess("A")
    return office


def correct(office, **values):
    office.do(correct_claim, 1, Correction(**values), "boss")


def test_a_change_is_history_with_its_old_and_new_value(office):
    correct(office, name="B", payee="0722")
    assert 'boss changed its payee from "0711" to "0722"' in office.explain("A")


def test_an_old_manifest_does_not_undo_a_correction(office):
    correct(office, name="B", payee="0722")
    office.score(manifest=MANIFEST)
    assert (office.standing(), office.claim("B").payee) == ({1: "B"}, "0722")


def test_a_correction_can_be_corrected(office):
    correct(office, name="B")
    correct(office, name="A")
    office.score(manifest=MANIFEST)
    assert office.standing() == {1: "A"}


def test_a_name_that_another_claim_has_is_refused(office):
    office.enrol("claim,season\nB,LR26\n")
    with pytest.raises(Conflict, match="merge them"):
        correct(office, name=" b ")


def test_a_payee_changed_by_an_agronomists_upload_waits_for_a_supervisor(office):
    office.upload({"1.jpg": "dry 1"}, claim="A", sender=Sender("agronomist", may_pay=False), payee="0799")
    assert office.pay() == {}
    assert office.claim("A").why_unpaid == "Held: An upload changed its payee."


def test_a_currency_beside_the_amount_is_kept(office):
    correct(office, sum_insured="KES 2,000")
    assert (office.claim("A").due, office.claim("A").currency) == (800, "KES")
