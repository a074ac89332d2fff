import pytest


@pytest.fixture
def boss(ledger, client_of):
    """A supervisor's client, with one claim that is due 400."""
    client = client_of("supervisor")
    client.post("/api/claims", json={"name": "A", "season": "LR26", "farmer_name": "Wanjirũ", "sum_insured": 1000})
    ledger.add({"A/1.jpg": 0.9})
    ledger.answer(ledger.user("a"), "A", "damaged", extent=40)
    return client


def test_the_feed_tells_each_change_to_an_account(boss):
    cursor = boss.get("/api/changes").json()["cursor"]
    boss.post("/api/payment-batches")
    (claim,) = boss.get("/api/changes", params={"after": cursor}).json()["items"]
    assert claim["payment"] == {
        "state": "paid",
        "entitlement": "400.00",
        "paid": "400.00",
        "due": "0.00",
        "why_unpaid": None,
    }


def test_new_terms_and_a_correction_change_what_is_due(boss):
    boss.put("/api/terms", json={"season": "lr26", "terms": {"payout_cap": 30}})
    assert boss.patch("/api/claims/1", json={"sum_insured": "2,000"}).json()["payment"]["due"] == "600.00"


def test_a_held_claim_is_in_the_dry_run(boss):
    boss.post("/api/claims/1/payment-decisions", json={"decision": "hold", "reason": "Why not."})
    assert [one["why_unpaid"] for one in boss.get("/api/payment-batches/next").json()["held"]] == ["Held: Why not."]


def test_a_returned_transfer_is_due(boss):
    boss.post("/api/payment-batches")
    assert boss.post("/api/payments/B00001-C0000001/return", json={}).json()["state"] == "due"


def test_a_download_tells_excel_its_encoding(boss):
    boss.post("/api/payment-batches")
    assert boss.get("/payments/1.csv").content.startswith(b"\xef\xbb\xbfbatch,")


def test_a_manifest_can_be_uploaded_alone(boss, ledger):
    boss.post("/api/uploads", files={"files": ("m.csv", b"claim,payee\nA,0722\nB,0733\n")})
    assert (ledger.claim("A").payee, ledger.status("B")) == ("0722", ("open", "enrolled"))


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("PATCH", "claims/1"),
        ("POST", "claims/1/rulings"),
        ("POST", "claims/1/payment-decisions"),
        ("PUT", "terms"),
        ("PUT", "causes"),
        ("POST", "payments/x/return"),
    ],
)
def test_money_is_for_supervisors(client_of, method, path):
    assert client_of("agronomist").request(method, f"/api/{path}", json={}).status_code == 403
