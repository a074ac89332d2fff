import pytest
import sqlalchemy as sa

from schemas.errors import CropclaimError, ModelBroken, Unavailable
from worker.claims import refresh

pytestmark = pytest.mark.slow
ONLY_C3_FAILED = {f"c{i}": "failed" if i == 3 else "decided" for i in range(6)}


def states(product):
    return dict(product.sql("SELECT claims.name, state FROM photos JOIN claims ON claims.id = claim_id"))


def execute(product, *statements):
    with product.db.write() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def test_a_photo_that_breaks_inference_is_quarantined_alone_and_goes_to_a_person(product, scorer_of, break_inference):
    scorer = scorer_of(product)
    break_inference()
    assert scorer.drain(sa.true()) == 6
    assert states(product) == ONLY_C3_FAILED
    assert product.sql("SELECT status, reason FROM claims WHERE name = 'c3'") == [("in_review", "some_unusable")]


def test_a_model_that_fails_on_everything_is_blamed_on_no_photo(product, scorer_of, break_inference):
    scorer = scorer_of(product)
    break_inference(always=True)
    with pytest.raises(ModelBroken, match="planted"):
        scorer.drain(sa.true())
    assert product.count("photos WHERE state = 'waiting' AND attempts = 0 AND leased_by IS NULL") == 6


@pytest.mark.parametrize("recorders", [0, 1])
def test_a_photo_that_breaks_the_commit_is_quarantined_alone(product, postgres, scorer_of, recorders):
    scorer = scorer_of(product.configure(database_url=postgres.new_database(), recorders=recorders))
    execute(product, "ALTER TABLE decisions ADD CHECK (photo_id != 4)")
    scorer.drain(sa.true())
    assert states(product) == ONLY_C3_FAILED


def test_a_claim_that_cannot_be_refreshed_stops_no_other_and_is_reported(product, scorer_of):
    scorer = scorer_of(product)
    execute(
        product,
        "CREATE TRIGGER t BEFORE INSERT ON claim_events WHEN NEW.claim_id = 4 BEGIN SELECT RAISE(ABORT, 'no'); END",
    )
    scorer.drain(sa.true())
    assert states(product) == ONLY_C3_FAILED
    with pytest.raises(CropclaimError, match="claim #4"):
        refresh.refresh_due(product.db)


def test_a_database_that_refuses_every_commit_is_blamed_on_no_photo(product, postgres, scorer_of):
    scorer = scorer_of(product.configure(database_url=postgres.new_database()))
    execute(product, "ALTER TABLE decisions RENAME TO elsewhere")
    with pytest.raises(Unavailable, match="does not exist"):
        scorer.drain(sa.true())
    assert product.count("photos WHERE state = 'waiting' AND attempts = 0") == 6


def test_killing_the_commit_pool_loses_no_photo(product, scorer_of):
    scorer = scorer_of(product.configure(recorders=2, batch_size=2))
    scorer.commits.check()
    for process in scorer.commits.executor._processes.values():
        process.kill()
    assert scorer.drain(sa.true()) == product.count("decisions") == 6
