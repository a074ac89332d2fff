from worker.admin.comparison import why_worse


def test_a_candidate_that_misses_more_damage_is_worse():
    damaged = [True] * 40
    assert "39 of 40" in why_worse(damaged, [True] * 40, [False] + [True] * 39, 0, 0.95)
    assert why_worse(damaged, [True] * 40, [False] + [True] * 39, 0.9, 0.95) is None
