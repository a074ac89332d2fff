import re

from tests.support.ledger import DARK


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
