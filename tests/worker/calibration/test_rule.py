import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from worker.calibration.rule import certify, certify_precision, contradicted_at


@pytest.mark.parametrize(
    ("damaged", "rank"), [(0, None), (58, None), (59, 1), (92, 1), (93, 2), (124, 3), (300, 9), (1000, 39)]
)
def test_the_published_ranks(damaged, rank):
    certified = certify(list(range(damaged, 0, -1)), 0.95, 0.95)
    assert (certified and certified.tau) == rank
    assert not certified or certified.recall_bound >= 0.95


@given(st.integers(0, 10**6), st.integers(59, 300), st.integers(1, 40))
def test_unfinished_audits_never_raise_tau_however_they_would_have_ended(seed, finished, unfinished):
    draw = np.random.default_rng(seed)
    known, open_ = (list(draw.random(n).round(2)) for n in (finished, unfinished))
    ended = [score for score in open_ if draw.random() < 0.5]
    assert certify(known, 0.95, 0.95, open_).tau <= certify(known + ended, 0.95, 0.95).tau


def test_repeated_looks_keep_false_alarms_at_their_risk():
    errors = np.random.default_rng(0).random((400, 1500)) < 0.05
    assert np.mean([contradicted_at(run, 0.05, 0.05) is not None for run in errors]) <= 0.05


def test_a_searched_fast_track_threshold_keeps_its_precision():
    def true_precision(threshold):
        return 1 - 0.2 * (1 - threshold)

    draw, found = np.random.default_rng(0), []
    for _ in range(300):
        scores = draw.random(8000)
        found.append(certify_precision(scores, draw.random(8000) > 0.4 * (1 - scores), 0.98, 0.95))
    assert sum(threshold is not None for threshold in found) > 20
    assert np.mean([threshold is not None and true_precision(threshold) < 0.98 for threshold in found]) <= 0.05
