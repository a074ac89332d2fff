import io
import zipfile

import pytest

from tests.support.pictures import texture


@pytest.fixture
def upload(client_of):
    client = client_of("agronomist")

    def send(*files, **fields):
        return client.post("/api/uploads", files=[("files", file) for file in files], data=fields).json()

    return send


def zipped(*names):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        for name in names:
            packed.writestr(name, texture(len(name)))
    return "x.zip", archive.getvalue()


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
