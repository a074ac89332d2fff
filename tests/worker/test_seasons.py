import pytest

from tests.support.live_season import LiveSeason
from tests.support.pictures import plot
from tests.support.seasons import Programme, with_auc
from worker.calibration import evidence


@pytest.mark.slow
def test_a_small_season_is_certified_early_and_the_rest_is_cleared(product, monkeypatch):
    monkeypatch.setattr(evidence, "DAMAGED_AUDITS_WANTED", 60)
    product.run("policy", "set", "audit_share=0.6", "refit_claims=10")
    (season,) = Programme(product, 600, with_auc(0.999)).run(seasons=1)
    assert (season["paid_wrongly"], season["stuck"]) == (0, 0) and season["damaged_reached"] >= 0.95
    assert season["cleared"] > 150 and product.count("audit_releases") > 50


def test_a_season_learns_and_is_promoted_on_s3_celery_and_postgres(service, s3):
    causes = {f"p{i}": None if i % 2 else "drought" for i in range(80)}
    plots = {
        name: ([plot(2 * i), plot(2 * i + 1, cause or "healthy")], cause)
        for i, (name, cause) in enumerate(causes.items())
    }
    season = LiveSeason(service, s3, "maize", plots).run()
    assert (season["queued_in_season"], season["paid_wrongly"]) == (0, 0)
    assert season["active"] == season["comparison"]["candidate"] and season["reviews"] < 80
