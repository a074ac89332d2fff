from concurrent.futures import ThreadPoolExecutor

from schemas.labels import Role
from worker.payments.batches import batch_payments, make_batch
from worker.payments.preview import preview_batch
from worker.review.appealing import appeal


def first_batch(office):
    return office.do(lambda connection: list(batch_payments(connection, 1)))


def test_racing_supervisors_pay_a_covered_loss_once(assessed):
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: assessed.do(make_batch, "boss").batch, range(2))) == {1, None}
    (row,) = first_batch(assessed)
    assert (row.claim, row.amount, row.currency, row.payee) == ("dry", 300, "KES", "+254700000001")


def test_a_worse_loss_is_topped_up(assessed):
    assessed.pay()
    assessed.score({"dry/2.jpg": "dry 2"})
    assessed.assess("dry", 80)
    assert (assessed.pay(), assessed.pay()) == ({"dry": 500}, {})


def test_an_upheld_appeal_is_paid(assessed):
    assessed.pay()
    assessed.do(appeal, assessed.agronomist, assessed.claim("dry").id, "It was worse.")
    assessed.answer(assessed.colleague, "dry", "damaged", extent=45)
    assert assessed.pay() == {"dry": 150}


def test_an_overpayment_is_listed(assessed):
    assessed.pay()
    assessed.enrol("claim,sum_insured\ndry,500\n")
    assert [(one.claim, one.due) for one in assessed.do(preview_batch, "boss").overpaid] == [("dry", -150)]


def test_a_later_manifest_changes_no_batch(assessed):
    assessed.pay()
    before = first_batch(assessed)
    assessed.enrol("claim,payee,region\ndry,0799,South\n")
    assert first_batch(assessed) == before
    assert 'changed its payee from "+254700000001" to "0799"' in assessed.explain("dry")


def test_a_dry_run_gives_the_totals_of_the_batch(assessed):
    preview = assessed.do(preview_batch, "boss")
    assert (preview.claims, preview.totals) == (1, assessed.do(make_batch, "boss").totals)


def test_a_supervisors_own_assessment_waits_for_another_where_there_is_one(office):
    boss = office.user("boss", Role.SUPERVISOR)
    office.score({"a/1.jpg": "dry 1", "b/1.jpg": "dry 2"})
    office.answer(boss, "a", "damaged")
    assert office.pay("boss") == {"a": None}
    office.user("deputy", Role.SUPERVISOR)
    office.answer(boss, "b", "damaged")
    assert office.pay("boss") == office.pay("cli:Boss") == {}
    assert "another supervisor" in office.do(preview_batch, "boss").held[0].why_unpaid
    assert office.pay("deputy") == {"b": None}
