from datetime import timedelta

import pytest
from hypothesis import settings as hypothesis_settings

from cropclaim.demo.season import draw_training_set
from schemas.errors import Unavailable
from tests.support import servers
from tests.support.ledger import Ledger
from tests.support.office import Office
from tests.support.product import SHARED, Product
from worker import clock
from worker.inference.field_bundle import field_bundle

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis_settings.load_profile("seeded")


SLOW_FIXTURES = {"postgres", "redis", "s3", "tiny", "field", "training_table", "browser", "shared"}
# These take many steps on a ledger before their test begins.
SLOW_FIXTURES |= {"office", "certified", "plot", "boss"}


def pytest_collection_modifyitems(items):
    """Marks what `make test-fast` leaves out: the tests that start servers, run commands, train or set much up."""
    for item in items:
        on_postgres = hasattr(item, "callspec") and item.callspec.params.get("any_database") == "postgres"
        if on_postgres or SLOW_FIXTURES & set(item.fixturenames) or item.path.parent.name == "cli":
            item.add_marker("slow")


@pytest.fixture(scope="session")
def postgres():
    with servers.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with servers.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with servers.s3_server() as server:
        yield server


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def dummy_aws_keys(monkeypatch):
    for name, value in servers.AWS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def product(tmp_path, cache):
    with Product(tmp_path / "product", cache) as running:
        yield running


@pytest.fixture
def service(product, postgres, redis, s3):
    """The product with a database, a broker and storage of its own, and no process started yet."""
    redis.client.flushall()
    return product.on(postgres, redis, s3, storage_url=f"s3://{s3.new_bucket()}/own")


@pytest.fixture(params=["sqlite", "postgres"])
def any_database(request, product):
    if request.param == "postgres":
        product.configure(database_url=request.getfixturevalue("postgres").new_database())
    return product


@pytest.fixture
def ledger(any_database):
    """With no chance draws, unless a test asks for them."""
    made = Ledger(any_database.db, any_database.settings)
    made.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
    return made


@pytest.fixture
def office(any_database):
    return Office(any_database)


@pytest.fixture
def later(monkeypatch):
    """Moves this process's clock forward."""

    def move(**interval):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(**interval))

    return move


@pytest.fixture(scope="session")
def training_table(tmp_path_factory):
    return draw_training_set(tmp_path_factory.mktemp("synthetic") / "photos", each=36)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, cache, training_table):
    """A bundle that knows synthetic maize and bean plots."""
    with Product(tmp_path_factory.mktemp("tiny"), cache) as trainer:
        trainer.run("train", training_table, "--out", "bundle", "--preset", "tiny")
    return trainer.folder / "bundle"


@pytest.fixture(scope="session")
def field(cache):
    """The default bundle, whose backbone is downloaded once for each machine."""
    try:
        return field_bundle(cache)
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public photos are not beside this checkout")
    return SHARED
