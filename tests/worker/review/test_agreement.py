import pytest

from worker.review.agreement import Opinion, agreement, measure

HEALTHY, DRY, WET = Opinion("healthy", None), Opinion("damaged", "drought"), Opinion("damaged", "flood")


def test_kappa_discounts_agreement_by_chance():
    figures = measure(
        [(DRY, DRY)] * 15 + [(DRY, WET)] * 5 + [(DRY, HEALTHY)] * 5 + [(HEALTHY, DRY)] * 10 + [(HEALTHY, HEALTHY)] * 15
    )
    assert (figures.finding, figures.kappa, figures.cause) == pytest.approx((0.7, 0.4, 0.75))


def test_there_is_no_kappa_where_all_say_the_same():
    assert measure([(DRY, DRY)] * 3).kappa is None


def test_people_are_compared_with_each_other_and_with_the_model(ledger):
    one, other = ledger.user("a"), ledger.user("b")
    ledger.policy(second_opinion_share=1)
    ledger.add({"c/1.jpg": 0.9})
    ledger.answer(one, "c", "healthy")
    ledger.answer(other, "c", "damaged")
    found = ledger.do(agreement)
    assert (found.between_people.pairs, found.between_people.finding, found.with_model_shown.finding) == (1, 0, 0.5)
