import json
import shutil

import openpyxl
import pytest

from tests.support.pictures import texture, write
from tests.support.product import Product


@pytest.fixture(scope="module")
def scored(tmp_path_factory, cache):
    """A ZIP of four photos, with a manifest that lists two of them and one that is lost."""
    with Product(tmp_path_factory.mktemp("export"), cache) as product:
        files = {"c1/fine.jpg": texture(1), "c1/empty.jpg": b"", "c2/dry.jpg": texture(2), "c3/1.jpg": texture(3)}
        archive = shutil.make_archive(product.folder / "season", "zip", write(product.folder / "season", files))
        (product.folder / "claims.csv").write_text(
            "Ref;Photo;Region;Village\n007;fine.jpg;North;=1+1\n007;dry.jpg;North;x\n008;lost.jpg;;\n"
        )
        product.rows = product.score(archive, "--manifest", "claims.csv", "--column", "claim=Ref")
        yield product


def test_a_photos_row_has_its_claim_and_the_manifests_own_columns(scored):
    row = scored.rows["c1/fine.jpg"]
    assert (len(scored.rows), row["claim"], row["Village"]) == (4, "007", "'=1+1")


def test_what_the_manifest_does_not_match_is_reported(scored):
    mismatches = scored.summary["manifest"]
    assert (mismatches["rows_without_photo"], mismatches["photos_without_row"]) == (1, 2)
    assert "lost.jpg,008,not received" in scored.run("export", "--rows", "unmatched")


def test_photos_of_one_region_as_a_workbook(scored):
    scored.run("export", "north.xlsx", "--region", "north")
    assert [row[1].value for row in openpyxl.load_workbook(scored.folder / "north.xlsx").active] == [
        "claim",
        "007",
        "007",
    ]


def test_claims_with_an_outcome_as_json_lines(scored):
    scored.run("export", "claims.jsonl", "--rows", "claims", "--outcome", "unreadable")
    assert [json.loads(line)["claim"] for line in (scored.folder / "claims.jsonl").read_text().splitlines()] == ["c1"]


def test_status_accounts_for_every_file(scored):
    assert "Received 4 = decided 4 + waiting 0 + failed 0" in scored.run("status")
