import re

import pytest

from tests.support.ledger import STRANGE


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


@pytest.fixture
def client(ledger, client_of):
    """An agronomist's, with five claims in the queue."""
    ledger.add({f"c{i}/1.jpg": 0.9 - i / 100 for i in range(5)})
    return client_of("agronomist")


def answer(client, key=None, **fields):
    body = {"evidence": client.get("/api/claims/1").json()["evidence"], "finding": "damaged"} | fields
    return client.post("/api/claims/1/assessments", json=body, headers={"Idempotency-Key": key} if key else {})


def test_the_description_gives_every_json_response_a_model(app):
    for path, methods in app.openapi()["paths"].items():
        for status, response in (one for method in methods.values() for one in method["responses"].items()):
            if schema := response.get("content", {}).get("application/json", {}).get("schema"):
                assert "$ref" in schema.get("items", schema), (path, status)
            else:
                assert status == "204" or path == "/metrics" or path.endswith(".jpg"), (path, status)


def test_the_queue_comes_in_pages(client):
    seen, cursor = [], ""
    while cursor is not None:
        page = client.get("/api/queue", params={"limit": 2, "after": cursor}).json()
        seen, cursor = seen + [item["claim"] for item in page["items"]], page["cursor"]
    assert seen == [f"c{i}" for i in range(5)]


def test_next_names_a_claim_with_its_decisions(client):
    claim = client.get(f"/api/claims/{client.post('/api/queue/next').json()['claim_id']}").json()
    assert (claim["name"], claim["photos"][0]["decision"]["condition"]) == ("c0", "drought")


def test_damage_needs_a_cause(client):
    assert answer(client).json() == {"detail": "damage needs a cause."}


def test_an_idempotency_key_makes_one_write_and_fits_no_other(ledger, client):
    first, again = (answer(client, "1", cause="locusts") for _ in range(2))
    assert (first.status_code, first.json()) == (201, again.json())
    assert ledger.sql("SELECT count(*) FROM assessments") == [(1,)]
    assert answer(client, "1", cause="hail").status_code == 409


def test_an_answer_shows_in_search_and_beside_similar_photos(client):
    answer(client, cause="locusts")
    assert client.get("/api/claims", params={"q": "C0"}).json()["items"][0]["assessment"]["cause"] == "locusts"
    assert client.get("/api/photos/2/similar").json()[0]["cause"] == "locusts"


def test_an_answer_can_be_appealed(client):
    answer(client, cause="locusts")
    lodged = client.post("/api/claims/1/appeals", json={"reason": "Too low."})
    assert (lodged.status_code, lodged.json()) == (201, {"id": 1})


def test_a_bad_address_is_the_callers_error(client):
    for bad in (
        "/api/claims/" + "9" * 30,
        "/api/claims?q=%00",
        "/api/queue?after=x",
        "/api/claims/99",
        "/photos/99/preview.jpg",
    ):
        assert 400 <= client.get(bad).status_code < 500


def test_an_answer_that_arrives_after_its_correction_is_refused(ledger, client_of):
    ledger.complete({"c": 0.9})
    client, answer = client_of("agronomist"), {"evidence": ledger.claim("c").evidence, "finding": "healthy"}
    path, corrected = "/api/claims/1/assessments", answer | {"finding": "escalate"}
    assert client.post(path, json=corrected, headers={"Idempotency-Key": "b", "Replaces-Keys": "a"}).status_code == 201
    assert client.post(path, json=answer, headers={"Idempotency-Key": "a"}).status_code == 409
    assert ledger.sql("SELECT finding FROM assessments") == [("escalate",)]


@pytest.mark.parametrize("query", ["staus=open", "status=opn", "reason=nonsense"])
def test_a_filter_that_is_not_known_is_refused(client_of, query):
    assert client_of("admin").get(f"/api/claims?{query}").status_code in (400, 422)


@pytest.mark.parametrize("path", ["/claims?q=%00", "/api/claims?region=%00", "/%00", "/queue?region=a%00"])
def test_a_null_in_a_url_is_no_server_error(client_of, path):
    assert client_of("admin").get(path).status_code < 500
