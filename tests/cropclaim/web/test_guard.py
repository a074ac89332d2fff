import re

import pytest
from fastapi.testclient import TestClient

from schemas import limits
from schemas.labels import Role
from tests.support.pictures import texture
from worker.auth.credentials import revoke_token
from worker.auth.users import add_user, change_user


def test_nothing_is_open_but_health_sign_in_and_the_description(app):
    stranger = TestClient(app, follow_redirects=False, headers={"Authorization": "Bearer wrong"})
    described = stranger.get("/openapi.json").json()["paths"]
    assert len(described) > 15 and stranger.get("/healthz").status_code == stranger.get("/sign-in").status_code == 200
    for path, methods in (described | {"/api/no-such-route": ["get"]}).items():
        for method in methods if path != "/healthz" else ():
            assert stranger.request(method, re.sub(r"\{\w+\}", "x", path), content=b"{broken").status_code == 401, path
    assert stranger.get("/dashboard").headers["location"] == "/sign-in?then=/dashboard"
    assert "default-src 'none'" in stranger.get("/sign-in").headers["content-security-policy"]


PASSWORD = "a long password"


@pytest.fixture
def browser_of_boss(ledger, app):
    """A signed-in client, with the CSRF token of its pages."""
    ledger.do(add_user, "Boss", Role.SUPERVISOR, PASSWORD, "test")
    client = TestClient(app, "http://127.0.0.1", follow_redirects=False)
    client.entered = client.post("/sign-in", data={"name": "boss", "password": PASSWORD, "then": "//elsewhere.example"})
    client.token = re.search(r'name="csrf" content="(\w+)"', client.get("/").text)[1]
    return client


def test_signing_in_stays_on_this_site_and_keeps_its_secrets_from_scripts(ledger, browser_of_boss):
    headers = browser_of_boss.entered.headers
    assert headers["location"] == "/" and "HttpOnly" in headers["set-cookie"]
    assert ledger.sql("SELECT password_hash FROM users")[0][0].startswith("$argon2id$")


def test_a_write_needs_the_csrf_token_and_our_own_site(browser_of_boss):
    post, token = browser_of_boss.post, browser_of_boss.token
    assert post("/api/queue/next").status_code == post("/tau/recalibrate", data={"csrf": "é"}).status_code == 403
    assert post("/api/queue/next", headers={"X-CSRF-Token": token, "Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert post("/policy", data={"csrf": token, "quiet_days": "3"}).status_code == 303


def test_only_an_admin_sets_a_policy_that_erases(browser_of_boss):
    assert (
        browser_of_boss.post("/policy", data={"csrf": browser_of_boss.token, "retention_days": "3"}).status_code == 403
    )


def test_guessing_a_password_is_throttled(app, browser_of_boss):
    guesses = [TestClient(app).post("/sign-in", data={"name": "boss", "password": p}) for p in [*"abcde", PASSWORD]]
    assert [guess.status_code for guess in guesses] == [401] * 5 + [429]


def test_a_revoked_token_opens_nothing(ledger, client_of):
    program = client_of("auditor")
    assert program.get("/api/status").status_code == 200
    ledger.do(revoke_token, 1, "test")
    assert program.get("/api/status").status_code == 401


def test_disabling_a_user_ends_their_session(ledger, browser_of_boss):
    ledger.do(lambda connection: change_user(connection, "boss", "test", disabled=True))
    assert browser_of_boss.get("/api/status").status_code == 401


def test_a_request_past_its_limit_is_refused(client_of, monkeypatch):
    client = client_of("agronomist")
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    assert client.post("/api/uploads", files={"files": ("a.jpg", texture(1))}).status_code == 413
    assert client.post("/api/claims/1/appeals", content=iter([b" " * 2**20] * 5)).status_code == 413


@pytest.mark.parametrize(
    ("address", "origin", "secure"),
    [
        ("http://127.0.0.1:8000", None, False),
        ("http://localhost", "http://localhost", False),
        ("http://claims.example", None, True),
        ("http://10.0.0.7", None, True),
        ("http://127.0.0.1:8000", "https://claims.example", True),
    ],
)
def test_the_cookie_is_secure_unless_the_host_is_loopback(app, browser_of_boss, address, origin, secure):
    client = TestClient(app, address, follow_redirects=False, headers={"Origin": origin} if origin else {})
    assert (
        "Secure" in client.post("/sign-in", data={"name": "boss", "password": PASSWORD}).headers["set-cookie"]
    ) == secure


def test_a_browser_that_would_drop_the_cookie_is_told_why(app, browser_of_boss):
    client = TestClient(app, "http://claims.example", headers={"Origin": "http://claims.example"})
    assert "not encrypted" in client.post("/sign-in", data={"name": "boss", "password": PASSWORD}).text


def test_a_failed_sign_in_is_logged_without_what_was_typed(ledger, app):
    TestClient(app).post("/sign-in", data={"name": "my-password-123", "password": ""})
    logged = ledger.sql("SELECT actor, detail FROM activity WHERE action = 'failed sign-in'")
    assert logged == [("(unknown)", "No such user, from testclient.")]


def test_a_token_expires(client_of, later):
    program = client_of("auditor")
    later(days=89)
    assert program.get("/api/status").status_code == 200
    later(days=2)
    assert program.get("/api/status").status_code == 401


def test_a_token_outlives_a_new_role_and_does_not_come_back_with_its_user(ledger, client_of):
    program, statuses = client_of("auditor"), []
    for change in ({"role": Role.SUPERVISOR}, {"disabled": True}, {"disabled": False}):
        ledger.do(lambda connection, change=change: change_user(connection, "auditor", "test", **change))
        statuses.append(program.get("/api/status").status_code)
    assert statuses == [200, 401, 401]
