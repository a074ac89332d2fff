import numpy as np
import pytest

from tests.support.simulation import Population, one_certificate, year


def test_the_floor_holds_where_the_empirical_threshold_breaks_it():
    population, draw = Population.drawn(), np.random.default_rng(0)
    certified, empirical = np.mean([one_certificate(population, 200, draw) for _ in range(400)], 0)
    assert certified <= 0.05 < 0.4 < empirical


@pytest.mark.parametrize("finishing", ["at once", "late", "never"])
def test_a_year_of_rounds_does_not_creep(finishing):
    years = [year(Population.drawn(), seed, finishing=finishing) for seed in range(3)]
    assert np.mean([one.recalls[-13:] for one in years]) >= 0.95
    assert all(len(one.recalls) > 40 and one.audit_shares[-1] > 0 for one in years)
    assert finishing != "at once" or all(one.audit_shares[-1] < one.audit_shares[0] == 0.25 for one in years)


def test_a_shift_is_caught():
    assert (
        np.median([year(Population.drawn(), seed, shift_week=20).damaged_audits_to_catch for seed in range(7)]) <= 100
    )
