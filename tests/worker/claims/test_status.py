import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.labels import ClaimStatus, Finding, Outcome, Task
from schemas.reasons import Reason
from worker.claims.answers import Answer
from worker.claims.status import ClaimFacts, claim_status

CLEAN = {"outcomes": {Outcome.HEALTHY}, "declared_complete": True, "score": 0.1, "tau": 0.3}


FAULTS = {
    "outcomes": st.sets(st.sampled_from([Outcome.HEALTHY, Outcome.DAMAGED, Outcome.UNCERTAIN, Outcome.UNRECOGNISED])),
    **dict.fromkeys(("unusable", "failed", "waiting", "missing"), st.integers(0, 2)),
    **dict.fromkeys(("flagged", "stands_alone", "quiet", "declared_complete", "drawn_for_audit"), st.booleans()),
    **dict.fromkeys(("audit_pending", "appealed", "passes_fast_track", "loss_reported", "regrouped"), st.booleans()),
    **dict.fromkeys(("too_little_evidence", "unknown_to_model"), st.sampled_from([None, Reason.UNRECOGNISED])),
    "score": st.floats(0, 1),
    "tau": st.none() | st.floats(0, 1),
}


changes = st.lists(st.one_of([st.tuples(st.just(name), values) for name, values in FAULTS.items()]), max_size=4)


@settings(max_examples=1000)
@given(changes)
def test_the_machine_clears_only_when_nothing_at_all_is_wrong(changed):
    c = ClaimFacts(**CLEAN | dict(changed))
    result = claim_status(c)
    blockers = (
        c.too_little_evidence,
        c.unknown_to_model,
        c.failed,
        c.waiting,
        c.missing,
        c.flagged,
        c.stands_alone,
        c.drawn_for_audit,
        c.loss_reported,
        c.regrouped,
    )
    all_is_well = (
        bool(c.outcomes) and Outcome.DAMAGED not in c.outcomes and c.complete and c.tau is not None and c.score < c.tau
    )
    may_clear = all_is_well and not any(blockers) and not (c.audit_pending or c.appealed or c.passes_fast_track)
    assert (result.status == ClaimStatus.NO_DAMAGE_FOUND) == may_clear
    assert (result.task is not None) == (result.status == ClaimStatus.IN_REVIEW)


def said(finding, task=Task.REVIEW, cause="drought", extent=40, second=False, evidence="first"):
    return Answer(1, task, Finding(finding), frozenset([cause]), extent, second, evidence)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([said("damaged")], ("assessed", None)),
        ([said("retake")], ("retake", None)),
        ([said("escalate")], ("in_review", "escalation")),
        ([said("damaged", second=True)], ("in_review", "second_opinion")),
        ([said("damaged", second=True), said("damaged", Task.SECOND_OPINION, extent=60)], ("assessed", None)),
        ([said("damaged", second=True), said("damaged", Task.SECOND_OPINION, extent=70)], ("in_review", "escalation")),
        ([said("damaged"), said("damaged", Task.APPEAL, "weeds")], ("in_review", "escalation")),
        ([said("healthy"), said("damaged", evidence="later")], ("assessed", None)),
        ([said("damaged"), said("damaged", extent=90, evidence="later")], ("assessed", None)),
        ([said("damaged"), said("damaged", extent=35, evidence="later")], ("in_review", "escalation")),
        ([said("damaged"), said("healthy", evidence="later")], ("in_review", "escalation")),
        ([said("healthy"), said("damaged", Task.APPEAL), said("healthy", Task.ESCALATION)], ("assessed", None)),
    ],
)
def test_peoples_answers(answers, expected):
    result = claim_status(ClaimFacts(**CLEAN, answers=answers))
    assert (result.status, result.task) == expected
