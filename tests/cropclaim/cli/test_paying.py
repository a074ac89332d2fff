import csv

import openpyxl
import pytest

from tests.support.office import Office
from tests.support.product import TRAPS


@pytest.fixture
def paying(product):
    """Two assessed claims, of which one has a cause that maps to no peril."""
    (product.folder / "m.csv").write_text(
        "claim,season,farmer_name,payee,sum insured (KES)\nA,LR26,Wanjirũ,+254700000001,1000\n"
    )
    product.run("import", "--manifest", "m.csv")
    product.run("claim", "enrol", "B", "season=LR26", "sum_insured=500", "currency=kes")
    office = Office(product)
    office.score({"A/1.jpg": "dry a", "B/1.jpg": "dry b"})
    office.assess("A")
    office.assess("B", cause="kiangazi")
    return product


def rows_of(product, name):
    return list(csv.DictReader((product.folder / name).read_text(encoding="utf-8").splitlines()))


def test_a_season_is_paid_with_a_hold_a_mapping_and_a_failed_transfer(paying):
    dry_run = paying.run("pay", "--dry-run")
    assert "400.00 KES to 1 claim" in dry_run and "'kiangazi' maps to no peril" in dry_run
    paying.run("terms", "map", "kiangazi", "Drought")
    assert "Held: Ask the agent" in paying.run("claim", "hold", "B", "--reason", "Ask the agent")
    paying.run("pay", "1.csv")
    (row,) = rows_of(paying, "1.csv")
    assert (row["amount"], row["currency"], row["payee"]) == ("400.00", "KES", "+254700000001")
    paying.run("claim", "release", "B")
    paying.run("returned", row["reference"])
    paying.run("claim", "correct", "A", "payee=0722")
    paying.run("pay", "2.xlsx")
    header, *rows = openpyxl.load_workbook(paying.folder / "2.xlsx").active.values
    assert [(row[header.index("payee")], row[header.index("amount")]) for row in rows] == [("0722", 400), (None, 200)]
    paying.run("pay", "again.csv", "--batch", 1)
    assert rows_of(paying, "again.csv") == [row]
    assert [(one["paid"], one["losses"]) for one in paying.json("report")] == [("600.00", {"drought": 2})]


def test_a_full_disk_uses_up_no_batch(paying):
    paying.env |= {"PYTHONPATH": TRAPS, "TRAP_FULL_DISK": "1"}
    assert "No space left" in paying.refusal("pay", "1.csv")
    del paying.env["TRAP_FULL_DISK"]
    assert not (paying.folder / "1.csv").exists() and paying.json("pay", "1.csv")["batch"] == 1


def test_batch_0_makes_none(paying):
    assert "no payment batch 0" in paying.refusal("pay", "0.csv", "--batch", 0)
    assert paying.json("batches") == []
