"""Each mistake gets one line that names its cause."""

import shutil

import pytest

from tests.support.pictures import texture, write
from tests.support.servers import free_port
from worker.inference.bundle import STARTER


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "in", {"c/1.jpg": texture(1)})


@pytest.fixture
def nobody():
    return f"127.0.0.1:{free_port()}"


def test_a_source_that_is_no_folder_or_zip(product, tmp_path):
    assert "There is no folder" in product.refusal("score", tmp_path / "nowhere")
    assert "not a ZIP" in product.refusal("score", write(tmp_path, {"bad.zip": b"PK"}) / "bad.zip")


def test_a_report_in_an_unknown_format(product, folder):
    assert ".csv, .jsonl or .xlsx" in product.refusal("score", folder, "--out", "x.txt")


def test_a_folder_that_is_no_bundle(product, folder):
    assert "no bundle" in product.refusal("score", folder, "--model", folder)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("manifest.json", b"}", b"", "not JSON"),
        ("manifest.json", b'"format": 3', b'"format": 4', "Upgrade"),
        ("manifest.json", b'"format": 3', b'"format": 1', "format"),
        ("manifest.json", b'"tau"', b'"tao"', "corrupt"),
        ("weights.safetensors", b"encoder", b"decoder", "checksum"),
    ],
)
def test_a_damaged_bundle_is_refused_before_any_photo_is_entered(product, folder, tmp_path, file, old, new, cause):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / file
    path.write_bytes(path.read_bytes().replace(old, new))
    assert cause in product.refusal("score", folder, "--model", path.parent)
    assert product.count("photos") == 0


def test_a_bucket_that_does_not_exist(product, s3):
    assert "no bucket named wrong" in product.configure(s3_endpoint_url=s3.url).refusal("score", "s3://wrong/in")


def test_a_store_that_is_down(product, nobody):
    assert "Cannot reach S3" in product.configure(s3_endpoint_url=f"http://{nobody}").refusal("score", "s3://bucket")


def test_a_broker_without_a_database(product, nobody):
    assert "needs CROPCLAIM_DATABASE_URL" in product.configure(broker_url=f"redis://{nobody}").refusal("status")


@pytest.mark.parametrize(
    ("command", "cause"),
    [("status", "Cannot use the database"), ("worker", "Cannot reach Redis"), ("beat", "Cannot reach Redis")],
)
def test_a_server_that_is_down_is_named_without_its_password(product, nobody, command, cause):
    product.configure(broker_url=f"redis://:hush@{nobody}", database_url=f"postgres://u:hush@{nobody}/d")
    line = product.refusal(command)
    assert cause in line and "hush" not in line
