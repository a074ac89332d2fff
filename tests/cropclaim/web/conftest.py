import pytest
from fastapi.testclient import TestClient

from cropclaim.web.app import create_app
from schemas.labels import Role
from worker.auth.credentials import issue_token


@pytest.fixture
def app(ledger):
    return create_app(ledger.db, ledger.settings)


@pytest.fixture
def client_of(ledger, app):
    def client(role, name=None):
        user = ledger.user(name or role, Role(role))
        return TestClient(
            app, headers={"Authorization": f"Bearer {ledger.do(issue_token, user.name, 'test', 'test')[1]}"}
        )

    return client
