import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.bundle import Doubt, Heads, Labels, Thresholds
from schemas.labels import Outcome, Route, View
from schemas.scores import Diagnosis, Triage, ZeroShotScores
from worker.inference.outcome import Opinion, conclude, decide, needs_expert

GATES = Thresholds(knn_alone=0.5, knn_healthy=0.4, knn=0.3, energy=-3, novelty=2)


TRIAGE = Triage(p_damaged=0.9, crop="maize", crop_confidence=0.9, energy=-5, knn_distance=0.1, novelty=1)


RUST = Diagnosis("maize", "rust", 0.8, Route.ADAPTER)


MAIZE = Heads(labels=Labels(crops={"maize": ["healthy", "rust"]}), thresholds=GATES, tau=0.3)


CAUSES = {"healthy": Doubt(cause="healthy", limit=0.5), "rust": Doubt(cause="disease", limit=0.5)}


LEAVES = MAIZE.model_copy(update={"doubts": {"maize": CAUSES}})


DISEASED = ZeroShotScores(View.LEAF, "maize", 0.8, {"healthy": 0, "disease": 3, "pest": 1})


CHEWED = replace(DISEASED, causes={"healthy": 0, "disease": 1, "pest": 3})


share = st.floats(0, 1)


@pytest.mark.parametrize(
    ("scores", "diagnosis", "expected"),
    [
        ({"crop": None, "p_damaged": 0.0}, None, ("unrecognised", "others", None, None)),
        ({"knn_distance": 0.51}, None, ("unrecognised", "ood", None, None)),
        ({"knn_distance": 0.31, "energy": -2}, None, ("unrecognised", "ood", None, None)),
        ({"knn_distance": 0.45, "p_damaged": 0.0}, None, ("unrecognised", "ood", None, None)),
        ({"knn_distance": math.nan, "p_damaged": 0.0}, None, ("unrecognised", "ood", None, None)),
        ({"novelty": 2.1, "p_damaged": 0.0}, None, ("unrecognised", "ood", None, None)),
        ({"novelty": 2.1}, RUST, ("uncertain", "adapter", "maize", "rust")),
        ({"novelty": math.nan}, RUST, ("uncertain", "adapter", "maize", "rust")),
        ({"p_damaged": 0.29}, None, ("healthy", None, "maize", "healthy")),
        ({"p_damaged": 0.3}, RUST, ("damaged", "adapter", "maize", "rust")),
        ({"knn_distance": 0.45}, RUST, ("damaged", "adapter", "maize", "rust")),
        ({"energy": 0}, RUST, ("damaged", "adapter", "maize", "rust")),
        ({}, replace(RUST, confidence=0.49, route=Route.FUSION), ("uncertain", "fusion", "maize", "rust")),
        ({}, replace(RUST, condition="healthy"), ("uncertain", "adapter", "maize", "healthy")),
        ({}, replace(RUST, crop=None), ("unrecognised", "others", None, None)),
    ],
)
def test_the_table_of_outcomes(scores, diagnosis, expected):
    triage = replace(TRIAGE, **scores)
    verdict = decide(triage, diagnosis, 0.3, GATES)
    assert (verdict.outcome, verdict.route, verdict.crop, verdict.condition) == expected
    assert needs_expert(triage, 0.3, GATES) == (diagnosis is not None)


@given(
    st.builds(Triage, share, st.sampled_from(["maize", None]), share, st.floats(-9, 0), share, st.floats(0, 3)),
    share,
    share,
)
def test_healthy_needs_open_gates_and_survives_a_higher_tau(triage, tau, other_tau):
    if decide(triage, RUST, tau, GATES).outcome == Outcome.HEALTHY:
        assert triage.crop and triage.knn_distance <= GATES.knn_healthy and triage.p_damaged < tau
        assert decide(triage, RUST, max(tau, other_tau), GATES).outcome == Outcome.HEALTHY


def opinion(heads=LEAVES, diagnosis=RUST, **scores):
    return Opinion(heads, 0.3, replace(TRIAGE, **scores), diagnosis)


@pytest.mark.parametrize(
    ("opinions", "zero_shot", "expected"),
    [
        ([opinion()], DISEASED, ("damaged", "adapter", "rust")),
        ([opinion()], CHEWED, ("uncertain", "described", "pest")),
        ([opinion(MAIZE)], CHEWED, ("damaged", "adapter", "rust")),
        ([opinion(p_damaged=0)], CHEWED, ("uncertain", "described", "pest")),
        ([opinion()], replace(DISEASED, view=View.PLOT), ("uncertain", "described", "disease")),
        ([opinion(crop_confidence=0.8)], replace(DISEASED, crop="rice"), ("uncertain", "described", "disease")),
        ([opinion(crop_confidence=0.99)], replace(DISEASED, crop="rice"), ("damaged", "adapter", "rust")),
        ([opinion(novelty=3)], DISEASED, ("uncertain", "described", "disease")),
        ([opinion(novelty=3)], None, ("uncertain", "adapter", "rust")),
        ([opinion(crop=None)], replace(DISEASED, p_damaged=0.1), ("uncertain", "described", None)),
        ([opinion(crop=None)], replace(DISEASED, crop=None), ("unrecognised", "others", None)),
        ([opinion(MAIZE, p_damaged=0), opinion()], CHEWED, ("healthy", None, "healthy")),
        ([opinion(MAIZE, knn_distance=9), opinion()], DISEASED, ("damaged", "adapter", "rust")),
        ([opinion(MAIZE, knn_distance=9), opinion(crop=None)], None, ("unrecognised", "ood", None)),
    ],
)
def test_the_first_heads_that_know_such_photos_answer(opinions, zero_shot, expected):
    verdict = conclude(opinions, zero_shot).verdict
    assert (verdict.outcome, verdict.route, verdict.condition) == expected


@given(share, st.floats(-20, 20), st.sampled_from(View))
def test_descriptions_alone_give_a_score_and_never_a_finding(p_damaged, logit, view):
    zero_shot = ZeroShotScores(view, "rice", p_damaged, {"healthy": 0, "flood": logit})
    verdict, _, triage = conclude([opinion(knn_distance=9)], zero_shot)
    assert (verdict.outcome, verdict.crop, verdict.confidence, triage.p_damaged) == (
        "uncertain",
        "rice",
        None,
        p_damaged,
    )
