from tests.support.pictures import texture
from tests.support.proxy import Relay
from worker.admin.erasure import erase_claims
from worker.intake.listing import list_source
from worker.storage.photos import stored_bytes
from worker.storage.sources import parse_source


def test_a_key_that_s3_denies_fails_alone_and_its_claim_goes_to_a_person(product, s3):
    bucket = s3.new_bucket()
    for key in ("c/1.jpg", "c/denied.jpg", "c/denied"):
        s3.put(bucket, key, texture(len(key)))
    with Relay(s3.port, denying=b"/denied") as relay:
        rows = product.configure(s3_endpoint_url=relay.url).score(f"s3://{bucket}")
    assert (rows["c/1.jpg"]["state"], rows["c/denied.jpg"]["state"]) == ("decided", "failed")
    assert "S3 denies access" in rows["c/denied.jpg"]["reason"] and product.count("review_queue WHERE ready") == 1


def test_a_versioned_bucket_needs_no_copy_and_erasure_spares_a_later_file(product, s3):
    bucket = s3.new_bucket()
    s3.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    settings = product.configure(s3_endpoint_url=s3.url).settings
    for content in (b"hers", b"his"):
        s3.put(bucket, "IMG_0001.jpg", content)
        list_source(product.db, settings, parse_source(f"s3://{bucket}"))
    assert [stored_bytes(product.db, settings, photo) for photo in (1, 2)] == [b"hers", b"his"]
    assert product.count("photos WHERE kept_in IS NULL") == 2
    erase_claims(product.db, settings, [1], "admin")
    assert len(s3.client.list_object_versions(Bucket=bucket)["Versions"]) == 1
    assert stored_bytes(product.db, settings, 2) == b"his"
