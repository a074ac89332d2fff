from datetime import date

import pytest

from worker.claims.flags import Cover, flags_of, kilometres


def test_flags_need_knowledge():
    cover = Cover("Tomatoes", date(2026, 3, 1), date(2026, 8, 31), (-1.0, 37.0))
    assert flags_of(cover, 1, reused=False, days=[], places=[], crop=None) == []
    assert flags_of(cover, 1, reused=False, days=[date(2026, 8, 31)], places=[(-1.005, 37.0)], crop="tomato") == []
    wrong = {"days": [date(2026, 9, 1)], "places": [(-1.02, 37.0)], "crop": "maize"}
    assert flags_of(cover, 1, reused=True, **wrong) == ["reused", "out_of_season", "far_from_plot", "other_crop"]
    assert flags_of(Cover(), 1, reused=False, **wrong) == []
    assert kilometres((0, 179.999), (0, -179.999)) == pytest.approx(0.222, abs=0.001)
