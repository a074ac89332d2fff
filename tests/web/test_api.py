import io
import re
import zipfile

import pytest
from fastapi.testclient import TestClient

from cropclaim.web.app import create_app
from schemas import limits
from schemas.labels import Role
from tests.support.ledger import DARK, STRANGE
from tests.support.pictures import texture
from worker.auth.credentials import issue_token, revoke_token
from worker.auth.users import add_user, change_user

PASSWORD = "a long password"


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


def test_nothing_is_open_but_health_sign_in_and_the_description(app):
    stranger = TestClient(app, follow_redirects=False, headers={"Authorization": "Bearer wrong"})
    described = stranger.get("/openapi.json").json()["paths"]
    assert len(described) > 15 and stranger.get("/healthz").status_code == stranger.get("/sign-in").status_code == 200
    for path, methods in (described | {"/api/no-such-route": ["get"]}).items():
        for method in methods if path != "/healthz" else ():
            assert stranger.request(method, re.sub(r"\{\w+\}", "x", path), content=b"{broken").status_code == 401, path
    assert stranger.get("/dashboard").headers["location"] == "/sign-in?then=/dashboard"
    assert "default-src 'none'" in stranger.get("/sign-in").headers["content-security-policy"]


def test_sign_in_csrf_throttling_and_revocation(ledger, app):
    ledger.do(add_user, "Boss", Role.SUPERVISOR, PASSWORD, "test")
    assert ledger.sql("SELECT password_hash FROM users")[0][0].startswith("$argon2id$")
    browser = TestClient(app, follow_redirects=False)
    entered = browser.post("/sign-in", data={"name": "boss", "password": PASSWORD, "then": "//elsewhere.example"})
    assert entered.headers["location"] == "/" and "HttpOnly" in entered.headers["set-cookie"]
    token = re.search(r'name="csrf" content="(\w+)"', browser.get("/").text)[1]
    assert (
        browser.post("/api/queue/next").status_code
        == browser.post("/tau/recalibrate", data={"csrf": "é"}).status_code
        == 403
    )
    assert (
        browser.post("/api/queue/next", headers={"X-CSRF-Token": token, "Sec-Fetch-Site": "cross-site"}).status_code
        == 403
    )
    assert browser.post("/policy", data={"csrf": token, "quiet_days": "3"}).status_code == 303
    assert browser.post("/policy", data={"csrf": token, "retention_days": "3"}).status_code == 403, "it erases"

    guesses = [
        TestClient(app).post("/sign-in", data={"name": "boss", "password": p}).status_code for p in [*"abcde", PASSWORD]
    ]
    assert guesses == [401] * 5 + [429]
    token_id, secret = ledger.do(issue_token, "boss", "x", "test")
    program = TestClient(app, headers={"Authorization": f"Bearer {secret}"})
    assert program.get("/api/status").status_code == 200
    ledger.do(revoke_token, token_id, "test")
    ledger.do(lambda connection: change_user(connection, "boss", "test", disabled=True))
    assert program.get("/api/status").status_code == browser.get("/api/status").status_code == 401


def test_a_review_by_api_with_paging_and_idempotent_writes(ledger, client_of):
    ledger.add({f"c{i}/1.jpg": 0.9 - i / 100 for i in range(5)})
    client, seen, cursor = client_of("agronomist"), [], ""
    while cursor is not None:
        page = client.get("/api/queue", params={"limit": 2, "after": cursor}).json()
        seen, cursor = seen + [item["claim"] for item in page["items"]], page["cursor"]
    assert seen == [f"c{i}" for i in range(5)]

    claim = client.get(f"/api/claims/{client.post('/api/queue/next').json()['claim_id']}").json()
    assert (claim["name"], claim["photos"][0]["decision"]["condition"]) == ("c0", "drought")
    url, answer, key = (
        f"/api/claims/{claim['id']}/assessments",
        {"evidence": claim["evidence"], "finding": "damaged"},
        {"Idempotency-Key": "1"},
    )
    assert client.post(url, json=answer).json() == {"detail": "damage needs a cause."}
    first, again = (client.post(url, json=answer | {"cause": "locusts"}, headers=key) for _ in range(2))
    assert (
        first.status_code == 201
        and first.json() == again.json()
        and ledger.sql("SELECT count(*) FROM assessments") == [(1,)]
    )
    assert client.post(url, json=answer | {"cause": "hail"}, headers=key).status_code == 409
    assert client.get("/api/claims", params={"q": "C0"}).json()["items"][0]["assessment"]["cause"] == "locusts"
    assert client.get("/api/photos/2/similar").json()[0]["cause"] == "locusts"
    assert client.post(f"/api/claims/{claim['id']}/appeals", json={"reason": "Too low."}).status_code == 201
    for bad in (
        "/api/claims/" + "9" * 30,
        "/api/claims?q=%00",
        "/api/queue?after=x",
        "/api/claims/99",
        "/photos/99/preview.jpg",
    ):
        assert 400 <= client.get(bad).status_code < 500


def test_two_blind_claims_look_alike_whatever_the_model_said(ledger, client_of):
    ledger.policy(audit_share=1)
    ledger.manifest("claim,crop\nxhurt,bean\nxfine,bean\nxodd,bean\n")
    ledger.complete({"xhurt": 0.9, "xfine": 0.01, "xodd": STRANGE})
    client = client_of("agronomist")

    def anonymous(text):
        return re.sub(r'x(hurt|fine|odd)|(evidence"?[:=]")\w+|\d+', "", text)

    for path in ("/api/claims/{}", "/claims/{}"):
        assert len({anonymous(client.get(path.format(i)).text) for i in (1, 2, 3)}) == 1
    for path in ("/api/claims", "/api/changes", "/api/queue"):
        assert len({anonymous(str(item)) for item in client.get(path).json()["items"]}) == 1
    assert client.get("/api/photos/1/similar").status_code == client.post("/api/photos/1/heat-map").status_code == 403
    answer = {"evidence": ledger.claim("xhurt").evidence, "finding": "healthy"}
    assert client.post("/api/claims/1/assessments", json=answer).json()["blind"]
    assert client.get("/api/claims/1").json()["suggestion"]["cause"] == "drought"


def test_uploads(ledger, client_of, monkeypatch):
    client = client_of("agronomist")
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        for name in ("a/1.jpg", "../../b/2.jpg", "__MACOSX/._1.jpg"):
            packed.writestr(name, texture(len(name)))
    first, again = (
        client.post("/api/uploads", files={"files": ("x.zip", archive.getvalue())}).json() for _ in range(2)
    )
    assert ([claim["name"] for claim in first["claims"]], first["new"], again["new"]) == (["a", "b"], 2, 0)
    assert all(
        key.startswith(str(ledger.settings.home)) and ".." not in key for (key,) in ledger.sql("SELECT key FROM photos")
    )

    alike = [("files", ("image.jpg", texture(i))) for i in (1, 2)]
    named = client.post("/api/uploads", files=alike, data={"claim": "007", "region": "North"}).json()
    assert (named["photos"], len(named["claims"]), ledger.claim("007").region) == (2, 1, "North")
    assert client.post("/api/uploads", files={"files": ("a.txt", b"x")}).json() == {
        "detail": "The upload holds no photo."
    }
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    assert client.post("/api/uploads", files=alike).status_code == 413
    assert client.post("/api/claims/1/appeals", content=iter([b" " * 2**20] * 5)).status_code == 413
    assert client_of("auditor").post("/api/uploads", files={"files": ("a.jpg", b"x")}).status_code == 403


def test_every_page_renders_and_users_text_stays_text(ledger, client_of):
    ledger.certify(ledger.user("a"))
    ledger.manifest("claim,photo,region,farmer,agent\n<i>x,<i>.jpg,<i>r,<i>f,<i>s\n<i>y,d.jpg,,=1,\n")
    ledger.add({"<i>.jpg": 0.9, "d.jpg": DARK})
    admin, claim = client_of("admin"), ledger.claim("<i>x").id
    assert (
        admin.post("/payments").status_code
        == admin.post("/tau/set", data={"value": 0.1, "reason": "<i>"}).status_code
        == 200
    )
    assert admin.post(f"/claims/{claim}/take").status_code == 200
    pages = (
        "/ /dashboard /tau /agreement /upload /retakes /payments /policy /activity /users /search?q=<i> /?region=<i>"
    )
    for path in (
        *pages.split(),
        f"/claims/{claim}",
        "/claims/1",
        "/api/tau",
        "/metrics",
        "/payments/1.csv",
        "/api/payment-batches/1",
    ):
        page = admin.get(path)
        assert page.status_code == 200, path
        assert path.startswith("/api") or not re.search("<i>(?!cannot be shown)", page.text), path
    assert "'=1" in admin.get("/retakes.csv").text
    assert "shown only now" in admin.post("/users", data={"name": "new", "role": "auditor"}).text
    assert "cc_" in admin.post("/users/change", data={"name": "new", "action": "token"}).text
    assert "quiet_days" in admin.post("/policy", data={"quiet_days": "soon"}).text
