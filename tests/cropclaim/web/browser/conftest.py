import pytest

from tests.support.browsing import chromium, visitors
from tests.support.desk import Desk


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def desk(product):
    with Desk(product).serving() as serving:
        yield serving


@pytest.fixture
def visit(browser, desk):
    with visitors(browser, desk.url) as sign_in:
        yield sign_in
