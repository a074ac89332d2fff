"""A plot that is photographed each week."""

from datetime import timedelta

import pytest

from schemas.labels import Role
from tests.support.ledger import DARK
from worker import clock
from worker.claims.refresh import refresh_due
from worker.review.assessing import take_claim
from worker.review.retakes import retakes
from worker.review.watching import view_watch_list

MONITORED = ("open", "monitoring")


class Plot:
    def __init__(self, ledger, later):
        self.ledger, self.later, self.week, self.user = ledger, later, 0, ledger.user("a")

    def enrol(self, weeks=10):
        end = clock.now().date() + timedelta(weeks=weeks, days=-1)
        self.ledger.manifest(f"claim,season,season_end,agent,phone,sum_insured\np,LR,{end},Agent,0711,1000\n")
        return self

    def weeks(self, *scores):
        """None is a week without a photo."""
        for score in scores:
            if score is not None:
                self.ledger.add({f"p/{self.week}.jpg": score})
            self.week += 1
            self.later(weeks=1)
            refresh_due(self.ledger.db)
        return self.ledger.status("p")

    def report_loss(self):
        self.ledger.manifest(f"claim,loss_reported\np,{clock.now().date()}\n")

    def answer(self, finding, **more):
        self.ledger.answer(self.user, "p", finding, **more)


@pytest.fixture
def plot(ledger, later):
    return Plot(ledger, later)


def test_photos_gather_until_the_season_ends_and_a_gap_draws_no_audit(ledger, plot):
    ledger.policy(audit_share=1)
    assert plot.enrol().weeks(0.01, 0.9, None, None, None, 0.9, 0.9, 0.9, 0.9) == MONITORED
    assert plot.weeks(0.9) == ("in_review", "audit")


def test_a_warning_goes_to_the_watch_list_and_opens_a_review_only_by_policy(ledger, plot):
    plot.enrol().weeks(0.01, 0.9)
    assert [one.claim for one in view_watch_list(ledger.db, plot.user, 0, 10).items] == ["p"]
    ledger.policy(review_warnings=True)
    assert plot.weeks(None) == ("in_review", "damage")


def test_a_reported_loss_is_paid_despite_later_photos_and_looked_at_once_more(ledger, plot):
    plot.enrol().weeks(0.01, 0.9)
    plot.report_loss()
    plot.answer("damaged", extent=30)
    assert plot.weeks(*[0.9] * 7) == ("assessed", "later_photos")
    assert plot.weeks(0.9) == ("in_review", "new_evidence")
    assert ledger.pay() == {"p": 300}
    plot.answer("damaged", extent=50)
    assert ledger.pay() == {"p": 200}


def test_lowering_a_loss_is_a_disagreement(ledger, plot):
    plot.weeks(0.9)
    plot.answer("damaged", cause="flood", extent=90)
    plot.weeks(0.01, None, None)
    ledger.answer(ledger.user("b"), "p", "healthy")
    assert ledger.status("p") == ("in_review", "disagreement")


def test_a_later_photo_withdraws_no_escalation(ledger, plot):
    ledger.user("boss", Role.SUPERVISOR)
    plot.weeks(0.9)
    plot.answer("escalate")
    assert plot.weeks(0.01) == ("in_review", "escalated")


def test_with_no_seasons_end_only_new_damage_brings_a_claim_back_early(plot):
    assert plot.weeks(0.01)[0] == "in_review"
    plot.answer("healthy")
    assert plot.weeks(0.01, 0.01) == ("assessed", "later_photos")
    assert plot.weeks(0.9) == ("in_review", "new_evidence")
    plot.answer("damaged", extent=40)
    assert plot.weeks(0.9, 0.9) == ("assessed", "later_photos")


def test_fewer_quiet_days_apply_to_an_assessed_claim(ledger, plot):
    plot.weeks(0.01)
    plot.answer("healthy")
    plot.weeks(0.01)
    ledger.policy(quiet_days=3)
    assert plot.weeks() == ("assessed", "later_photos") and refresh_due(ledger.db)
    assert ledger.status("p") == ("in_review", "new_evidence")


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        ([0.01] * 9 + [DARK], "cleared"),
        ([0.01] * 4 + [0.9] + [0.01] * 5, "damage"),
        ([0.01, DARK] * 5, "some_unusable"),
        ([0.01] * 5 + [None] * 5, "too_little_evidence"),
    ],
)
def test_what_bars_clearing(ledger, plot, scores, reason):
    ledger.policy(certificate_days=365)
    ledger.certify(plot.user)
    assert plot.enrol().weeks(*scores)[1] == reason


def test_a_request_for_a_photo_closes_when_a_usable_one_comes(ledger, plot):
    def requests():
        return [(one.submitter, one.season, one.phone, one.what_to_do[:20]) for one in ledger.do(retakes)]

    plot.enrol().weeks(0.01, None)
    assert requests() == [("Agent", "LR", "0711", "Its photo was due on")]
    plot.weeks(DARK)
    assert requests() == [("Agent", "LR", "0711", "The photo is too dar")]
    plot.weeks(0.01)
    assert requests() == []


def test_a_person_may_review_a_plot_in_mid_season_and_if_they_leave_it_goes_back(ledger, plot):
    plot.enrol().weeks(0.9)
    ledger.do(take_claim, plot.user, 1)
    assert ledger.status("p") == ("in_review", "opened")
    assert plot.weeks(None) == MONITORED
