import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from cropclaim.web.app import create_app
from schemas.errors import CropclaimError
from tests.support.ledger import Ledger
from tests.support.pictures import texture
from tests.support.proxy import Relay
from worker.auth.credentials import issue_token
from worker.scoring.heat_maps import draw_heat_maps


@pytest.fixture
def scored(product, s3, scorer_of):
    """One scored photo in a bucket behind a relay, with no copy."""
    s3.put(bucket := s3.new_bucket(), "c/1.jpg", texture(1))
    with Relay(s3.port) as relay:
        scorer = scorer_of(product.configure(s3_endpoint_url=relay.url, keep_photos=False), f"s3://{bucket}")
        scorer.drain(sa.true())
        yield scorer, relay, bucket


@pytest.fixture
def ask(product, scored):
    ledger = Ledger(product.db, product.settings)
    _, token = ledger.do(issue_token, ledger.user("a").name, "test", "test")
    client = TestClient(create_app(product.db, product.settings), headers={"Authorization": f"Bearer {token}"})
    return lambda: client.post("/api/photos/1/heat-map").json()["grid"]


def test_a_request_outlasts_an_outage(scored, ask):
    scorer, relay, _ = scored
    ask()
    relay.stop()
    with pytest.raises(CropclaimError, match="Cannot reach S3"):
        draw_heat_maps(scorer, sa.true())
    assert ask() is None
    relay.start()
    draw_heat_maps(scorer, sa.true())
    assert len(ask()) == 7


def test_a_photo_that_was_away_gets_its_heat_map_once_it_is_back(scored, ask, s3):
    scorer, _, bucket = scored
    s3.client.delete_object(Bucket=bucket, Key="c/1.jpg")
    assert (ask(), draw_heat_maps(scorer, sa.true()), ask()) == (None, 1, [])
    s3.put(bucket, "c/1.jpg", texture(1))
    assert (ask(), draw_heat_maps(scorer, sa.true()), len(ask())) == (None, 1, 7)
