"""Requests drawn from the API's own OpenAPI document. None may end in a server error."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error

from schemas.labels import Role
from tests.support.desk import Desk
from tests.support.product import Product
from worker.auth.credentials import issue_token

EXAMPLES = int(os.environ.get("API_EXAMPLES", "8"))


@pytest.fixture(scope="module")
def desk(tmp_path_factory, cache, postgres):
    with Product(tmp_path_factory.mktemp("contract"), cache, database_url=postgres.new_database()) as product:
        desk = Desk(product)
        desk.arrive({"C1": ["drought"], "C2": ["healthy", "weeds"]})
        with desk.serving():
            yield desk


def test_no_drawn_request_is_a_server_error(desk):
    def headers(name):
        return {"Authorization": f"Bearer {desk.do(issue_token, desk.user(name, Role.ADMIN).name, 'test', 'test')[1]}"}

    api = schemathesis.openapi.from_url(f"{desk.url}/openapi.json", headers=headers("reader"))
    operations = [found.ok() for found in api.get_all_operations()]
    assert len(operations) > 40
    for number, operation in enumerate(operations):
        # A drawn request may revoke its own token.
        send_drawn_requests(operation, headers(f"caller{number}"))


def send_drawn_requests(operation, headers):
    modes = schemathesis.GenerationMode

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(modes.POSITIVE) | operation.as_strategy(modes.NEGATIVE))
    def send(case):
        case.call_and_validate(headers=headers, checks=[not_a_server_error])

    send()
