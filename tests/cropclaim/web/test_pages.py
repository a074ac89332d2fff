import csv
import re
import zipfile
from io import BytesIO

import pytest
from starlette.datastructures import FormData

from cropclaim.web.pages.rule_fields import FIELDS, as_typed
from cropclaim.web.pages.rule_forms import with_form
from schemas.policy import Policy
from tests.support.desk import Desk
from tests.support.ledger import DARK
from tests.support.pictures import texture
from worker.review.appealing import appeal
from worker.review.assessing import heed_miss

PAGES = "/ /queue /claims /dashboard /tau /tau/cost /model /agreement /upload /uploads/1 /retakes /watch /payments "
PAGES += "/payments?show=held /payments/1 /report /terms /policy /activity /users /claims?q=<u> /queue?region=<u>"
FILES = "/queue.csv /claims.csv /retakes.csv /activity.csv /payments/1.csv /report.csv /uploads/1/receipt.csv"


def test_users_text_stays_text_on_every_page_and_in_every_file(ledger, client_of):
    ledger.manifest(
        "claim,photo,region,farmer,agent,season\n<u>x,<u>.jpg,<u>r,<u>f,<u>s,<u>1\n=2,d.jpg,,=1,,\n=3,p.jpg,=4,,,\n"
    )
    ledger.add({"<u>.jpg": 0.9, "d.jpg": DARK, "p.jpg": 0.9})
    reviewer, claim = ledger.user("a"), ledger.claim("<u>x").id
    ledger.answer(reviewer, "=3", "damaged")
    ledger.answer(reviewer, "<u>x", "damaged", cause="<u>c", stage="<u>", note="<u>n")
    ledger.do(appeal, reviewer, claim, "<u>a")
    admin = client_of("admin")
    for path, fields in {
        "/payments": {},
        "/tau/set": {"value": 0.1, "reason": "<u>"},
        "/terms": {"season": "<u>1", "payout_cap": "90"},
        f"/claims/{claim}/payment": {"decision": "hold", "reason": "<u>"},
        f"/claims/{claim}/take": {},
    }.items():
        assert admin.post(path, data=fields).status_code == 200, path
    assert admin.post(
        "/api/uploads", files=[("files", (name, texture(1))) for name in ("<u>.jpg", "=5.jpg")]
    ).is_success
    for path in (*PAGES.split(), f"/claims/{claim}"):
        page = admin.get(path)
        assert page.status_code == 200 and "<u>" not in page.text, path
    for path in FILES.split():
        file = admin.get(path)
        assert file.status_code == 200 and not re.search("(^|,)=", file.text, re.MULTILINE), path


@pytest.mark.parametrize(
    ("role", "refused"),
    [
        ("auditor", {"GET /upload", "GET /users", "POST /next", "POST /tau/recalibrate", "POST /payments"}),
        ("agronomist", {"GET /payments", "GET /activity", "GET /users", "POST /tau/recalibrate", "POST /payments"}),
        ("supervisor", {"GET /users"}),
        ("admin", set()),
    ],
)
def test_each_roles_refusals(client_of, role, refused):
    client = client_of(role)
    requests = [f"GET {path}" for path in ("/upload", "/payments", "/activity", "/users", "/dashboard")]
    requests += [f"POST {path}" for path in ("/next", "/tau/recalibrate", "/payments")]
    statuses = {request: client.request(*request.split()).status_code for request in requests}
    assert statuses == {request: 403 if request in refused else 200 for request in requests}


def test_an_auditor_downloads_an_evidence_pack_and_a_blind_supervisor_cannot(any_database, client_of):
    Desk(any_database).arrive({"c": ["drought"]}, audit=True)
    assert client_of("supervisor").get("/claims/1/evidence.zip").status_code == 403
    assert (
        "claim.json"
        in zipfile.ZipFile(BytesIO(client_of("auditor", "reader").get("/claims/1/evidence.zip").content)).namelist()
    )


def test_the_tau_page_counts_audits_as_they_come_and_lists_revocations(ledger, client_of):
    reader, user = client_of("auditor"), ledger.user("a")
    assert "a certificate needs damage found in 59 more blind audits" in reader.get("/tau").text
    ledger.certify(user)
    ledger.complete({"cleared": 0.01})
    ledger.policy(audit_share=1, least_audit_share=1)
    ledger.complete(missed := {f"m{i}": 0.05 for i in range(20)})
    assert re.search("maize claims are cleared without a review, 1 so far.*20 audits await", reader.get("/tau").text)
    for name in missed:
        heed_miss(ledger.db, ledger.answer(user, name, "damaged"))
    page = reader.get("/tau").text
    assert "Nothing is being cleared" in page and "Clearing, from version 1 on" in page and "100 answered" in page


def test_every_rule_has_a_field_and_an_untouched_form_changes_nothing():
    assert FIELDS.keys() == Policy.model_fields.keys()
    policy = Policy(recall_floor=0.975, audit_share=1e-9, least_audit_share=1e-9, far_km=0.07, refit_claims=None)
    numbers = {name: as_typed(name, value) for name, value in policy if FIELDS[name].kind in ("number", "share")}
    assert with_form(policy, FormData(numbers)) == policy


def test_the_log_has_old_and_new_values_until_the_claim_is_erased(ledger, client_of):
    ledger.manifest("claim,farmer,payee\nC-7,F1,0711\nother,F2,\n")
    admin = client_of("admin")
    admin.patch("/api/claims/1", json={"payee": "0722"})
    admin.patch("/api/claims/2", json={"region": "North"})
    admin.put("/api/terms", json={"season": "LR26", "terms": {"payout_cap": 80}})
    assert [row["changes"] for row in csv.DictReader(admin.get("/activity.csv?q=c-7").text.splitlines())] == [
        "Payee: from 0711 to 0722"
    ]
    assert "Most that is paid: from 100% to 80%" in admin.get("/activity.csv?topic=Policy+and+terms&who=admin").text
    assert len(admin.get("/activity.csv?until=2020-01-01").text.splitlines()) == 1
    admin.post("/erase", data={"farmer": "F1", "again": "F1"})
    assert not re.search("07(11|22)<|C-7", admin.get("/activity").text)
