from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas import limits
from tests.support import pictures
from tests.support.pictures import texture


@pytest.fixture
def upload(client_of):
    client = client_of("agronomist")

    def send(*files, **fields):
        return client.post("/api/uploads", files=[("files", file) for file in files], data=fields).json()

    return send


def zipped(*names):
    return "x.zip", pictures.zipped({name: texture(len(name)) for name in names})


def test_a_zips_folders_are_claims_and_sending_it_again_adds_nothing(upload):
    first, again = (upload(zipped("a/1.jpg", "b/22.jpg", "__MACOSX/._1.jpg")) for _ in range(2))
    assert ([claim["name"] for claim in first["claims"]], first["new"], again["new"]) == (["a", "b"], 2, 0)


def test_a_zip_cannot_write_outside_its_folder(ledger, upload):
    upload(zipped("../../b/2.jpg"))
    ((key,),) = ledger.sql("SELECT key FROM photos")
    assert key.endswith("/b/2.jpg") and ".." not in key


def test_two_photos_with_one_name_both_reach_their_claim(ledger, upload):
    receipt = upload(("image.jpg", texture(1)), ("image.jpg", texture(2)), claim="007", region="North")
    assert (receipt["photos"], len(receipt["claims"]), ledger.claim("007").region) == (2, 1, "North")


def test_an_upload_needs_a_photo_or_a_manifest(upload):
    assert upload(("a.txt", b"x")) == {"detail": "The upload holds no photo and no manifest."}


def test_an_auditor_may_not_upload(client_of):
    assert client_of("auditor").post("/api/uploads", files={"files": ("a.jpg", b"x")}).status_code == 403


def test_a_file_that_cannot_be_taken_is_named_and_the_rest_is_stored(upload, monkeypatch):
    monkeypatch.setattr(limits, "PHOTO_BYTES", 100_000)
    files = {"a.jpg": texture(1), "huge.jpg": bytes(100_001), "n" * 300 + ".jpg": texture(2), "cut.zip": b"PK"}
    receipt = upload(*files.items())
    assert receipt["new"] == 1 and sorted(item["name"][:4] for item in receipt["refused"]) == ["cut.", "huge", "nnnn"]


def test_the_same_upload_twice_at_once_stores_each_photo_once(ledger, upload):
    with ThreadPoolExecutor(2) as pool:
        receipts = list(pool.map(lambda _: upload(zipped("a/1.jpg", "a/22.jpg")), range(2)))
    assert sorted(receipt["new"] for receipt in receipts) == [0, 2]
    assert ledger.sql("SELECT state, count(*) FROM photos GROUP BY 1") == [("waiting", 2)]


def test_a_faulty_manifest_stores_nothing_and_names_every_fault(ledger, upload):
    problem = upload(("a.jpg", texture(1)), ("m.csv", b"claim,photo,date\nC1,a.jpg,soon\n,b.jpg,\n"))
    assert len(problem["problems"]) == 2 and problem["tables"] == ["m.csv"] and not ledger.sql("SELECT 1 FROM photos")


def test_an_upload_gives_its_photos_a_date(ledger, upload):
    upload(("a.jpg", texture(1)), claim="c", date="2026-04-14")
    assert [str(day) for (day,) in ledger.sql("SELECT date FROM manifest_rows")] == ["2026-04-14"]


def test_a_receipt_follows_its_photos_and_forgets_their_names_with_them(ledger, upload, client_of):
    files = {"wanjiru.jpg": texture(1), "wanjiru.txt": b"-"}
    for _ in range(2):
        receipt = upload(*files.items(), claim="c", farmer="F1")
    admin, path = client_of("admin"), f"/api/uploads/{receipt['id']}/items"
    assert [(item["fate"], item["claim"]) for item in admin.get(path).json()] == [("skipped", None), ("known", "c")]
    admin.post("/erase", data={"farmer": "F1", "again": "F1"})
    assert admin.get(path).json() == [] and admin.get("/api/uploads").json()[0]["fates"] == {"skipped": 1, "known": 1}


def test_photos_cannot_be_added_to_a_claim_that_is_not_there(upload):
    assert "no claim" in upload(("a.jpg", texture(1)), claim_id="7")["detail"]


def test_a_file_that_is_also_a_folders_name(upload):
    assert upload(zipped("a.jpg", "a.jpg/b.jpg"))["new"] == 2


def test_an_upload_gives_its_photos_a_date_and_can_correct_it(ledger, upload):
    upload(("a.jpg", texture(1)), claim="C1", date="2026-04-01")
    for day in ("2026-04-09", "2026-04-08"):
        upload(("b.jpg", texture(2)), claim_id=ledger.claim("C1").id, date=day)
    dates = ledger.sql("SELECT date FROM manifest_rows WHERE photo_id IS NOT NULL ORDER BY date")
    assert [str(day) for (day,) in dates] == ["2026-04-01", "2026-04-08"]


def test_a_field_that_is_not_known_is_refused(ledger, upload):
    assert "farmr" in str(upload(("a.jpg", texture(1)), claim="C1", farmr="F1"))
    assert ledger.sql("SELECT count(*) FROM photos") == [(0,)]


def test_an_unrelated_table_among_the_photos_is_skipped(upload):
    receipt = upload(("x.zip", pictures.zipped({"C1/a.jpg": texture(1), "rainfall.csv": "day,mm\n1,4\n"})))
    assert (receipt["new"], receipt["skipped"]) == (1, ["rainfall.csv"])
