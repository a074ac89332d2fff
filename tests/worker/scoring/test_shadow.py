import sqlalchemy as sa

from worker.inference.bundle import load_bundle
from worker.policy.bundle_roles import SHADOW, give_role
from worker.policy.registry import register
from worker.scoring.shadow import score_in_shadow


def test_a_photo_that_breaks_the_bundle_on_trial_is_left_out_alone(product, tiny, scorer_of, break_inference):
    scorer, name = scorer_of(product), register(product.db, product.settings, load_bundle(tiny))
    product.db.transact(lambda connection: give_role(connection, SHADOW, name, "test", ""))
    scorer.drain(sa.true())
    break_inference()
    assert [score_in_shadow(scorer, sa.true(), name) for _ in range(2)] == [6, 0]
    assert product.sql("SELECT photo_id FROM shadow_decisions WHERE outcome IS NULL") == [(4,)]
