import zipfile

import pytest
import sqlalchemy as sa

from schemas.tables import metadata
from tests.support.ledger import Ledger
from tests.support.pictures import plot, write
from tests.support.product import Product


def clear_a_claim(product, tiny):
    product.run("model", "promote", tiny)
    ledger = Ledger(product.db, product.settings)
    ledger.certify(ledger.user("a"))
    folder = write(product.folder / "in", {"Wanjiru/1.jpg": plot(1), "Wanjiru/2.jpg": plot(5), "other/3.jpg": plot(6)})
    product.run("import", folder)
    (product.folder / "m.csv").write_text("claim,farmer,complete,phone\nWanjiru,Wanjiru K,yes,Wanjiru's\n")
    assert product.score(folder, "--manifest", "m.csv")["Wanjiru/1.jpg"]["claim_status"] == "no_damage_found"


@pytest.fixture(scope="module")
def explained(tmp_path_factory, cache, tiny):
    with Product(tmp_path_factory.mktemp("trail"), cache) as product:
        clear_a_claim(product, tiny)
        product.told = product.run("explain", "wanjiru", "--replay", "--pack", "pack.zip")
        yield product


def test_explain_names_the_certificate_that_cleared_a_claim(explained):
    assert "no damage found" in explained.told and "80 blind audits" in explained.told


def test_replay_gives_the_same_decisions(explained):
    assert explained.told.count("the same: healthy") == 2


def test_a_pack_proves_its_certificate_and_is_in_the_log(explained):
    verified = explained.json("verify", "pack.zip")
    assert "70 damaged audits certify tau 0.4000" in verified["checks"][-1]
    assert explained.count(f"activity WHERE detail LIKE '%{verified['sha256']}'") == 1


def test_an_altered_pack_is_refused(explained):
    with (
        zipfile.ZipFile(explained.folder / "pack.zip") as pack,
        zipfile.ZipFile(explained.folder / "forged.zip", "w") as forged,
    ):
        for name in pack.namelist():
            forged.writestr(name, pack.read(name).replace(b"healthy", b"damaged"))
    assert "altered" in explained.refusal("verify", "forged.zip")


def test_erasing_a_farmer_leaves_decisions_and_no_name_or_file(product, tiny):
    clear_a_claim(product, tiny)
    decisions = product.count("decisions")
    product.run("erase", "--farmer", "Wanjiru K", "--yes")
    assert [path.name for path in (product.folder / "in").rglob("*.jpg")] == ["3.jpg"]
    with product.db.read() as connection:
        everything = str([connection.execute(sa.select(table)).all() for table in metadata.sorted_tables])
    assert "wanjiru" not in everything.lower() and product.count("decisions") == decisions
